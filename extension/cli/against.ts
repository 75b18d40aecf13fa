import { resolve } from 'node:path';
import { Failure } from '../core/result/failure';
import { readSource, type BaselineChoice, type Benchmark } from '../engine';
import { selectBenchmarks } from './selection';

export const revisionIn = (text: string): string | undefined => /^git:(.+)$/s.exec(text)?.[1];

/** Gives each benchmark its baseline. Another kernel is looked for in the same file, unless one is named. */
export function readAgainst(
  text: string,
  set: readonly string[] = [],
): (benchmark: Benchmark) => BaselineChoice {
  if (text === 'previous' || text === 'pinned') return () => ({ kind: text });
  const revision = revisionIn(text);
  if (revision !== undefined) return () => ({ kind: 'revision', revision, from: process.cwd() });
  const [, kind, rest = ''] = /^(run|kernel):(.+)$/s.exec(text) ?? [];
  if (kind === 'run') return () => ({ kind: 'run', id: rest });
  if (kind === undefined)
    throw new Failure(
      'input',
      `Cannot read --against ${text}.`,
      'Give previous, pinned, run:ID, git:REVISION, kernel:NAME or kernel:FILE:NAME.',
    );
  const [, file, name = rest] = /^(.*?\.\w+):(?!:)(.+)$/s.exec(rest) ?? [];
  return (own) => {
    const source = file === undefined ? own.source : readSource(resolve(file));
    const cases = selectBenchmarks([source], { kernel: [name] });
    const benchmark = cases.find((each) => each.case.name === own.case.name) ?? cases[0] ?? own;
    const given = set.filter((each) => benchmark.takesOverride(own.source.backend.overriddenName(each)));
    return { kind: 'kernel', benchmark: benchmark.withOverrides(given) };
  };
}
