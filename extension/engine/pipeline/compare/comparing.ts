// Finds a run's baseline, and says what has changed since.
import { changesBetween, diffOf } from '../../../core/compare/differences';
import { problemOf } from '../../../core/result/failure';
import type { Baseline, Result } from '../../../core/result/result';
import type { Benchmark } from '../../backends/backend';
import type { BaselineRun, Prepared } from '../../backends/prepared';
import type { StageRequest } from '../../gpu/services';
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

export interface ComparedRun extends StageRequest {
  readonly prepared: Prepared;
  readonly result: Result;
}

const textOf = ({ source, kernel }: Benchmark): string => `${source.text.slice(kernel.start, kernel.end)}\n`;

/** It never throws. Undefined when `latest` finds no earlier run. */
export async function compareWithBaseline(
  run: ComparedRun,
  choice: BaselineChoice,
): Promise<Baseline | undefined> {
  let known: Omit<Baseline, 'verdict'> = {
    kind: choice.kind === 'latest' ? 'previous' : choice.kind,
    name: nameOf(choice),
    ...{ changes: [], diff: [], notes: [] },
  };
  try {
    let baseline: BaselineRun;
    if (choice.kind === 'revision') baseline = await prepareRevision(run, choice);
    else if (choice.kind === 'kernel') baseline = await prepareKernel(run, choice.benchmark);
    else {
      const found = await findKeptRun(run, choice);
      if (!found) return undefined;
      known = { ...known, kind: found.kind, name: found.id, notes: found.notices };
      baseline = await readKeptRun(run, found.id);
      known.createdAt = baseline.result.createdAt;
    }
    const { file } = run.prepared.benchmark.source;
    known = {
      ...known,
      changes: changesBetween(baseline.result, run.result).filter(
        ({ name }) => baseline.isKept || name !== 'output',
      ),
      diff:
        choice.kind === 'kernel'
          ? diffOf({ [file]: textOf(choice.benchmark) }, { [file]: textOf(run.prepared.benchmark) })
          : diffOf(baseline.code.sources, run.prepared.code().sources),
      notes: [...known.notes, ...baseline.notes],
    };
    const outcome = await judge(run, baseline);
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
