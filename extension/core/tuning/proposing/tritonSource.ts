// What the source of a Triton kernel says about its constexprs and its autotuner.
import { argumentFor, bracketedAt, type Argument, type Bracketed } from '../../python/calls';
import type { PythonIndex, PythonKernel } from '../../python/kernels';
import type { Line } from '../../python/lines';

export const LAUNCH_OPTIONS = ['num_warps', 'num_stages', 'num_ctas', 'maxnreg'];
export const META = 'meta.';

export interface Autotuner {
  readonly line: Line;
  readonly call: Bracketed;
  readonly configs: Argument;
  readonly key: Argument | undefined;
}

export interface TritonSource {
  readonly decorators: readonly Line[];
  readonly body: readonly Line[];
  readonly autotuner: Autotuner | undefined;
  /** The names that `triton.heuristics` computes. */
  readonly computed: ReadonlySet<string>;
}

function autotunerIn(line: Line): Autotuner | undefined {
  const open = line.tokens.findIndex(({ text }) => text === '(');
  const call = line.tokens[open - 1]?.text.endsWith('autotune') ? bracketedAt(line.tokens, open) : undefined;
  const configs = call && argumentFor(call, 'configs', 0);
  return configs && { line, call, configs, key: argumentFor(call, 'key', 1) };
}

export const stringValue = (text: string): string | undefined => /^["'](\w+)["']$/.exec(text)?.[1];

export function readTritonSource({ lines }: PythonIndex, kernel: PythonKernel): TritonSource {
  const own = lines.filter(({ start }) => kernel.start <= start && start < kernel.end);
  const decorators = own.filter(({ end }) => end < kernel.nameSpan.start);
  const computed = decorators
    .filter(({ code }) => /^@[\w. ]*heuristics \(/.test(code))
    .flatMap(({ tokens }) =>
      tokens.flatMap(({ text }, i) => (tokens[i + 1]?.text === ':' ? (stringValue(text) ?? []) : [])),
    );
  return {
    decorators,
    body: own.slice(decorators.length + 1),
    autotuner: decorators.map(autotunerIn).find(Boolean),
    computed: new Set(computed),
  };
}

/** The values of a configuration as Triton prints it, such as `BLOCK: 64, num_warps: 4, maxnreg: None`. */
export function valuesOfConfig(printed: string): Map<string, string> {
  return new Map(
    Array.from(printed.matchAll(/(\w+): (.*?)(?=, \w+: |$)/g), ([, name = '', value = '']) => [name, value]),
  );
}

export const wordsIn = ({ code }: Pick<Line, 'code'>): string[] => code.split(' ');

/** The given names, and those that the lines compute from them. `passesOn` chooses the lines that count. */
export function namesComputedFrom(
  lines: readonly Line[],
  given: readonly string[],
  passesOn: (value: string) => boolean = () => true,
): Set<string> {
  const names = new Set(given);
  for (const { code } of lines) {
    const [, targets = '', value = ''] = /^([\w ,]+?) (?::[^=]*)?[-+*]?= (.*)/.exec(code) ?? [];
    if (passesOn(value) && value.split(' ').some((word) => names.has(word)))
      for (const name of targets.match(/\w+/g) ?? []) names.add(name);
  }
  return names;
}
