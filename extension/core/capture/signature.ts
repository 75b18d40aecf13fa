// Whether a kernel still takes the arguments that were captured.
import { builtinType, type Type } from '../compile/types';
import { Failure } from '../result/failure';
import { plural } from '../result/format';
import type { Kernel } from '../source/kernels';
import { spell } from '../source/tokens';
import type { CaptureRecord } from './capture';

const QUALIFIERS = /^(?:const|volatile|__restrict(?:__)?|restrict|__grid_constant__)$/;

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

/** The items between the bracket at `open` and its partner. */
function listAt(text: string, open: number): { items: string[]; end: number } {
  const items = [''];
  let [depth, at] = [1, open + 1];
  for (; at < text.length; at++) {
    const character = text.charAt(at);
    depth += Number('<([{'.includes(character)) - Number('>)]}'.includes(character));
    if (depth === 0) break;
    items.push(...(character === ',' && depth === 1 ? [''] : [`${items.pop() ?? ''}${character}`]));
  }
  return { items: items.map((item) => item.trim()).filter(Boolean), end: at + 1 };
}

/** Reads `void k<float, 32>(float*)`. A kernel with C's linkage has only its name. */
export function readSignature(signature: string): { templateArguments: string[]; parameters: string[] } {
  const text = signature.replaceAll('(anonymous namespace)::', '');
  const open = text.search(/[<(]/);
  const template = text[open] === '<' ? listAt(text, open) : { items: [], end: open };
  return { templateArguments: template.items, parameters: open < 0 ? [] : listAt(text, template.end).items };
}

export function outdated(why: string): Failure {
  return new Failure(
    'needs-launch',
    `${why} A new capture is needed.`,
    'Capture it again, or delete the capture to have a launch inferred.',
  );
}

/** A parameter may be renamed or made const, but not moved or given another type. */
export function requireSameDeclaration({ declared }: CaptureRecord, kernel: Kernel): void {
  const now = declaredParameters(kernel);
  if (now.length !== declared.length)
    throw outdated(
      `\`${kernel.name}\` has ${plural(now.length, 'parameter')}, and its capture ${declared.length}.`,
    );
  for (const [i, { name = `parameter ${i + 1}`, type }] of now.entries()) {
    if (name !== declared[i]?.name && declared.some((earlier) => earlier.name === name))
      throw outdated(`\`${name}\` has moved among the parameters.`);
    if (type !== declared[i]?.type) throw outdated(`\`${name}\` has another type than it was captured with.`);
  }
}

/** For what the declaration does not show: a macro, an alias or a struct that has changed. */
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
    if (theirs?.kind === 'scalar' && ours.kind === 'scalar' && theirs.scalar !== ours.scalar)
      throw new Failure(
        'needs-launch',
        `\`${name}\` is \`${type.name}\` here, and was \`${given}\` in its program.`,
        'Compile with the macros of that program, or capture it again.',
      );
  }
}
