// Whether a kernel still takes the arguments that were captured.
import { builtinType, type Type } from '../compile/types';
import { Failure } from '../result/failure';
import { plural } from '../result/format';
import type { Kernel } from '../source/kernels';
import { spell } from '../source/tokens';
import type { CaptureRecord } from './capture';

export const QUALIFIERS = /^(?:const|volatile|__restrict(?:__)?|restrict|__grid_constant__)$/;

export function declaredParameters({ parameters }: Kernel): CaptureRecord['declared'] {
  return parameters.map(({ name, tokens, defaultValue }) => {
    const end = defaultValue ? tokens.findIndex(({ text }) => text === '=') : -1;
    const own = end < 0 ? tokens : tokens.slice(0, end);
    return {
      name,
      type: spell(own.filter(({ text }) => text !== name && !QUALIFIERS.test(text))).replaceAll(' ', ''),
    };
  });
}

/** Splits the bracketed list off the end of a text. `items` is empty if the text does not end in a list. */
function lastList(text: string, closer: string): { before: string; items: string[] } {
  const items: string[] = [];
  for (let [at, end, depth] = [text.length - 1, text.length - 1, 0]; text.endsWith(closer) && at >= 0; at--) {
    const character = text.charAt(at);
    depth += Number('>)]}'.includes(character)) - Number('<([{'.includes(character));
    if (depth > 1 || (depth === 1 && character !== ',')) continue;
    items.push(text.slice(at + 1, end).trim());
    end = at;
    if (depth === 0) return { before: text.slice(0, at), items: items.filter(Boolean).reverse() };
  }
  return { before: text, items: [] };
}

/** Reads `void k<float, 32>(float*)`. A kernel with C's linkage has only its name. */
export function readSignature(signature: string): { templateArguments: string[]; parameters: string[] } {
  const { before, items: parameters } = lastList(signature.replaceAll('(anonymous namespace)::', ''), ')');
  const templateArguments = lastList(before, '>').items.map((item) => {
    // A function is written as `&(float f<2>(float))`.
    const inner = /^&\((.*)\)$/.exec(item)?.[1];
    return inner === undefined ? item : lastList(inner, ')').before.replace(/^[^<]* /, '');
  });
  return { templateArguments, parameters };
}

export function outdated(why: string): Failure {
  return new Failure(
    'needs-launch',
    `${why} A new capture is needed.`,
    'Capture it again, or delete the capture to have a launch inferred.',
  );
}

/** The first entry of `now` that has moved or has another type. A rename does not count as a change. */
export function changeAmong(
  before: CaptureRecord['declared'],
  now: CaptureRecord['declared'],
): { name: string; hasMoved: boolean } | undefined {
  for (const [i, { name = `parameter ${i + 1}`, type }] of now.entries()) {
    const hasMoved = name !== before[i]?.name && before.some((earlier) => earlier.name === name);
    if (hasMoved || type !== before[i]?.type) return { name, hasMoved };
  }
  return undefined;
}

export function hasSameDeclaration({ declared }: CaptureRecord, kernel: Kernel): boolean {
  const now = declaredParameters(kernel);
  return now.length === declared.length && !changeAmong(declared, now);
}

/** A parameter may be renamed or made const, but not moved or given another type. */
export function requireSameDeclaration({ declared }: CaptureRecord, kernel: Kernel): void {
  const now = declaredParameters(kernel);
  if (now.length !== declared.length)
    throw outdated(
      `\`${kernel.name}\` has ${plural(now.length, 'parameter')}, and its capture ${declared.length}.`,
    );
  const change = changeAmong(declared, now);
  if (change)
    throw outdated(
      `\`${change.name}\` ${change.hasMoved ? 'has moved among the parameters' : 'has another type than it was captured with'}.`,
    );
}

/**
 * Checks the compiled types, to catch what the declaration does not show: a changed macro, alias or struct.
 */
export function requireSameTypes(
  { launch }: CaptureRecord,
  compiled: readonly { name: string; type: Type }[],
): void {
  if (compiled.length !== launch.parameters.length)
    throw outdated(
      `It takes ${plural(compiled.length, 'argument')}, and its program gave ${launch.parameters.length}.`,
    );
  const spelled = readSignature(launch.signature).parameters;
  for (const [i, { name, type }] of compiled.entries()) {
    const sizeBytes = (launch.parameters[i]?.length ?? 0) / 2;
    if (type.sizeBytes !== sizeBytes)
      throw outdated(
        `\`${name}\` has ${plural(type.sizeBytes, 'byte')}, and had ${sizeBytes} in its program.`,
      );
    const given = spelled.length === compiled.length ? (spelled[i] ?? '') : '';
    const theirs = builtinType(given.replaceAll(/\*|\b(?:const|volatile|restrict)\b/g, '').trim());
    let ours = type;
    while (ours.kind === 'pointer') ours = ours.pointee;
    const named = /(\w+)\s*(?:<.*)?$/.exec(ours.name)?.[1] ?? '';
    // A type that depends on the template's parameters is not spelled out.
    const isOther =
      ours.kind === 'scalar'
        ? theirs?.kind === 'scalar' && theirs.scalar !== ours.scalar
        : ours.sizeBytes > 0 && named !== '' && !/^$|>::|decltype/.test(given) && !given.includes(named);
    if (isOther)
      throw new Failure(
        'needs-launch',
        `\`${name}\` is \`${type.name}\` here, and was \`${given}\` in its program.`,
        'Compile with the macros of that program, or capture it again.',
      );
  }
}
