// Has the compiler name the instances that a program makes of its kernel templates.
import type { Kernel } from '../source/kernels';
import { spell, splitAtCommas, tokenize, type Token } from '../source/tokens';
import { builtinType } from './types';

const INSTANCE_MARK = 'kernel-lens instance of kernel';
const END_MARK = 'kernel-lens read to the end';

/** Ends a translation unit. It fails, so the compiler stops after its front end even if there is no instance. */
export const END_OF_UNIT = `\nstatic_assert(false, "${END_MARK}");\n`;

/**
 * Starts a translation unit. Where a template argument is itself an instance of a function template, the
 * compiler prints only that function's name. It prints all of it when a constant expression calls it.
 */
export const START_OF_UNIT = `template <class kl_T> struct kl_argument { static constexpr kl_T kl_get() { return {}; } };
template <class kl_T> struct kl_argument<kl_T&> { static kl_T kl_object; static constexpr kl_T& kl_get() { return kl_object; } };
template <class kl_R, class... kl_A> constexpr bool kl_call(kl_R (*kl_f)(kl_A...), int) { return kl_f(kl_argument<kl_A>::kl_get()...), true; }
template <class kl_T> constexpr bool kl_call(const kl_T&, long) { return true; }
`;

function marksOf({ templateParameters }: Kernel, index: number): string {
  if (templateParameters.length === 0) return '';
  const calls = templateParameters.flatMap(({ tokens }) => {
    const text = spell(tokens);
    const name = /\(\s*[*&]\s*(\w+)\s*\)\s*\(/.exec(text)?.[1] ?? /(\w+)\s*(?:\(.*\))?$/s.exec(text)?.[1];
    const isValue = !/^(?:class|typename|template|int|bool)\b(?!.*[(:])|\.\.\./s.test(text.trim());
    return isValue && name !== undefined ? [` static_assert(::kl_call(${name}, 0), "");`] : [];
  });
  // A template's local class is dependent, so its size is asked for only in an instance.
  return ` struct kl_local {}; static_assert(sizeof(kl_local) == 0, "${INSTANCE_MARK} ${index}");${calls.join('')}`;
}

/** Whether every `#if` among the directives is closed among them, and nothing else is. */
function isBalanced(directives: readonly Token[]): boolean {
  let depth = 0;
  for (const { text } of directives) {
    if (depth === 0 && /^#\s*(?:el|endif)/.test(text)) return false;
    depth += /^#\s*if/.test(text) ? 1 : /^#\s*endif/.test(text) ? -1 : 0;
  }
  return depth === 0;
}

/**
 * Replaces each template's body with an assertion that fails once for each instance, so that the compiler's
 * errors spell out the instances. A mangled name would need a demangler, and the code would have to be
 * generated. The other statements go, so the text stays the same while a kernel is edited.
 */
export function withInstanceMarks(text: string, kernels: readonly Kernel[]): string {
  let [marked, copied] = ['', 0];
  for (const [i, kernel] of kernels.entries()) {
    const { parameterSpan, end } = kernel;
    const tokens = tokenize(text.slice(parameterSpan.end, end));
    const open = tokens.find((token) => token.text === '{');
    if (!open || tokens.at(-1)?.text !== '}' || parameterSpan.end < copied) continue;
    const directives = tokens.filter(
      ({ kind, start, text: own }) => kind === 'directive' && start > open.start && !/^#\s*pragma/.test(own),
    );
    const bodyStart = parameterSpan.end + open.end;
    marked += text.slice(copied, bodyStart);
    marked += marksOf(kernel, i);
    const canEmpty = isBalanced(directives);
    if (canEmpty) marked += directives.map((directive) => `\n${directive.text}\n`).join('');
    copied = canEmpty ? end - 1 : bodyStart;
  }
  return marked + text.slice(copied);
}

/** Turns `T=half, Rest=<int, float>` into `<half, int, float>`. `complete` may add to each argument. */
function argumentsIn(bindings: string, complete = (value: string): string => value): string {
  const values = bindings
    .split(/(?:^|, )(?:[\p{L}\p{N}_$]+|<unnamed>)=/u)
    .slice(1)
    .map((value) => complete(value.replaceAll('<unnamed>::', '')));
  // The parameters behind a pack cannot be given.
  const pack = values.findIndex((value) => value.startsWith('<'));
  const given = pack < 0 ? values : [...values.slice(0, pack), values[pack]?.slice(1, -1)];
  return `<${given.filter(Boolean).join(', ')}>`;
}

/**
 * Gives the template arguments of each kernel's instances, angles included, by the kernel's index. It is
 * undefined if the compiler gave up early, as it does on a missing header.
 */
export function readInstances(log: string, kernelCount: number): string[][] | undefined {
  if (!log.includes(`failed with "${END_MARK}"`)) return undefined;
  const found = Array.from({ length: kernelCount }, () => new Set<string>());
  for (const message of log.split(`failed with "${INSTANCE_MARK} `).slice(1)) {
    const bindings = /instantiation of ".*? \[with (.*)\]"/.exec(message)?.[1];
    const called = [
      ...message.matchAll(/non-constexpr function "([^"]*?)(?:<[^"(]*>)?\([^"]*? \[with (.*)\]"/g),
    ];
    const complete = (value: string): string => {
      const at = called.findIndex(
        ([, name = '']) => name.replaceAll('<unnamed>::', '') === value.replace(/^&/, ''),
      );
      const own = at < 0 ? undefined : called.splice(at, 1)[0]?.[2];
      return own === undefined ? value : value + argumentsIn(own);
    };
    if (bindings !== undefined && !bindings.includes('<error'))
      found[parseInt(message)]?.add(argumentsIn(bindings, complete));
  }
  return found.map((instances) => [...instances]);
}

/** Whether an argument is a lambda or a class without a name, which no other code can write. */
export const hasNamelessType = (instance: string): boolean => /\blambda \[|<unnamed>/.test(instance);

/** A form of an argument in which the usual spellings of one type or number are the same. */
function canonical(tokens: readonly Token[]): string {
  const own = tokens.filter(({ text }, i) => text !== '::' && text !== '&' && tokens[i + 1]?.text !== '::');
  const open = own.findIndex(({ text }) => text === '<');
  if (open > 0 && own.at(-1)?.text === '>')
    return `${spell(own.slice(0, open))}<${splitAtCommas(own.slice(open + 1, -1))
      .map(canonical)
      .join()}>`;
  const text = spell(own).trim();
  const type = builtinType(text);
  if (type?.kind === 'scalar') return type.scalar;
  return { true: '1', false: '0' }[text] ?? text.replace(/^(-?\d+)[ul]+$/i, '$1');
}

const argumentsOf = (instance: string): string[] =>
  splitAtCommas(tokenize(instance.slice(1, -1))).map(canonical);

/** How many of two instances' arguments are the same. */
export function sharedArgumentCount(instance: string, other: string): number {
  const theirs = argumentsOf(other);
  return argumentsOf(instance).filter((argument, i) => argument === theirs[i]).length;
}

/** Whether `written` names the instance. It may leave out the last arguments, as it would their defaults. */
export const namesInstance = (written: string, instance: string): boolean =>
  sharedArgumentCount(written, instance) === argumentsOf(written).length;

/** Whether all the arguments are numbers or built-in types, which mean the same anywhere in a program. */
export const isPlainInstance = (instance: string): boolean =>
  !instance.includes('::') &&
  splitAtCommas(tokenize(instance.slice(1, -1))).every(
    (tokens) => builtinType(spell(tokens).trim()) !== undefined || /^-?\d+$/.test(canonical(tokens)),
  );
