// Finds a run's baseline, and says what has changed since.
import { changesBetween, diffOf } from '../../../core/compare/differences';
import type { Code } from '../../../core/history/record';
import { problemOf } from '../../../core/result/failure';
import type { Output } from '../../../core/result/output';
import type { Baseline, Distribution, Result, Warning } from '../../../core/result/result';
import type { Benchmark } from '../../backends/anySubject';
import type { Services } from '../../backends/cuda/buildContext';
import { judge } from './judging';
import { findKeptRun, readKeptRun } from './keptBaselines';
import { prepareKernel, prepareRevision } from './liveBaselines';

/** `latest` is the pinned run, or else the previous one, or else nothing. */
export type BaselineChoice =
  | { readonly kind: 'latest' | 'previous' | 'pinned' }
  | { readonly kind: 'run'; readonly id: string }
  /** For a file in a submodule, `from` is the folder whose repository has the revision. */
  | { readonly kind: 'revision'; readonly revision: string; readonly from?: string }
  | { readonly kind: 'kernel'; readonly benchmark: Benchmark };

/** A baseline that has been found. */
export interface BaselineRun {
  readonly result: Result;
  readonly code: Code;
  /** From the history, and not made just now. */
  readonly isKept: boolean;
  readonly notes: readonly string[];
  /** As clauses, the ways in which it is known to be today's code and not the revision's. */
  readonly gaps?: readonly string[];
}

export interface Alternation {
  readonly old: Distribution;
  readonly new: Distribution;
  /** A smaller change may be the method's doing. */
  readonly leastChangeUs: number;
  readonly output?: Output | undefined;
  readonly notes?: readonly string[];
}

/** Says why the outputs of the two gave no verdict. */
export const uncheckedNotes = (warnings: readonly Warning[]): string[] =>
  warnings.flatMap(({ kind, message }) =>
    kind === 'output-unchecked'
      ? `The outputs were not compared. ${message.replace(/\b(?:reference|other side)\b/g, 'baseline')}`
      : [],
  );

/** A run, as far as comparing needs it. */
export interface Contender {
  readonly benchmark: Benchmark;
  readonly result: Result;
  code(): Code;
  /** The files that gave its compiler flags. */
  flagFiles(): readonly string[];
  /** Undefined if the other cannot be run as it was. */
  alternateWith(baseline: BaselineRun, signal: AbortSignal): Promise<Alternation | undefined>;
  /** Another subject, as far as it must get to be alternated with. */
  contenderOf(benchmark: Benchmark, signal: AbortSignal): Promise<Contender>;
}

const textOf = ({ source, kernel }: Benchmark): string => `${source.text.slice(kernel.start, kernel.end)}\n`;

/** It never throws. Undefined when `latest` finds no earlier run. */
export async function compareWithBaseline(
  services: Services,
  run: Contender,
  choice: BaselineChoice,
  signal: AbortSignal,
): Promise<Baseline | undefined> {
  let known: Omit<Baseline, 'verdict'> = {
    kind: choice.kind === 'latest' ? 'previous' : choice.kind,
    name: nameOf(choice),
    ...{ changes: [], diff: [], notes: [] },
  };
  try {
    let baseline: BaselineRun;
    if (choice.kind === 'revision') baseline = await prepareRevision(services, run, choice, signal);
    else if (choice.kind === 'kernel') baseline = await prepareKernel(run, choice.benchmark, signal);
    else {
      const found = await findKeptRun(services, run, choice);
      if (!found) return undefined;
      known = { ...known, kind: found.kind, name: found.id, notes: found.notices };
      baseline = await readKeptRun(services, run, found.id);
      known.createdAt = baseline.result.createdAt;
    }
    const { file } = run.benchmark.source;
    known = {
      ...known,
      changes: changesBetween(baseline.result, run.result).filter(
        ({ name }) => baseline.isKept || name !== 'output',
      ),
      diff:
        choice.kind === 'kernel'
          ? diffOf({ [file]: textOf(choice.benchmark) }, { [file]: textOf(run.benchmark) })
          : diffOf(baseline.code.sources, run.code().sources),
      notes: [...known.notes, ...baseline.notes],
    };
    const outcome = await judge(run, baseline, signal);
    return { ...known, ...outcome, notes: [...known.notes, ...outcome.notes] };
  } catch (error) {
    return { ...known, verdict: 'unclear', problem: problemOf(error) };
  }
}

function nameOf(choice: BaselineChoice): string {
  if (choice.kind === 'revision') return choice.revision;
  if (choice.kind !== 'kernel') return choice.kind === 'run' ? choice.id : '';
  const { kernel, case: target } = choice.benchmark;
  return kernel.name + (target.name === undefined ? '' : ` [${target.name}]`);
}
