// Finds a run's baseline, and says what has changed since.
import { changesBetween, conditionsOf, differencesOf, diffOf } from '../../../core/compare/differences';
import { isSound, type Kept } from '../../../core/history/record';
import { Failure, problemOf } from '../../../core/result/failure';
import type { Baseline } from '../../../core/result/result';
import { ownerOf, type Benchmark } from '../../backends/backend';
import type { BaselineRun, ComparedRun } from '../../backends/prepared';
import { judge } from './judging';
import { prepareKernel, prepareRevision } from './liveBaselines';

/** `latest` is the pinned run, or else the previous one, or else nothing. */
export type BaselineChoice =
  | { readonly kind: 'latest' | 'previous' | 'pinned' }
  | { readonly kind: 'run'; readonly id: string }
  /** For a file in a submodule, `from` is the folder whose repository has the revision. */
  | { readonly kind: 'revision'; readonly revision: string; readonly from?: string }
  | { readonly kind: 'kernel'; readonly benchmark: Benchmark };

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

/** The previous run is the latest whose time counts, under the same conditions if there is one. */
async function findKeptRun(
  { services, prepared: { benchmark }, result }: ComparedRun,
  choice: Exclude<BaselineChoice, { kind: 'revision' | 'kernel' }>,
): Promise<{ kind: 'previous' | 'pinned' | 'run'; id: string; notices: string[] } | undefined> {
  if (choice.kind === 'run') return { ...choice, notices: [] };
  const conditions = conditionsOf(result);
  const isWanted = (run: Kept): boolean =>
    isSound(run) && differencesOf(run.conditions, conditions).length === 0;
  const { runs, notices } = await services.shared.history.list(ownerOf(benchmark), { isWanted });
  const pinned = choice.kind === 'previous' ? undefined : runs.find(({ isPinned }) => isPinned);
  const previous = choice.kind === 'pinned' ? undefined : (runs.find(isWanted) ?? runs.find(isSound));
  const found = pinned ?? previous;
  if (found) return { kind: pinned ? 'pinned' : 'previous', id: found.id, notices };
  if (choice.kind === 'latest') return undefined;
  throw choice.kind === 'pinned'
    ? new Failure('input', ['No run is pinned.', ...notices].join(' '), 'Pin one first.')
    : new Failure('input', ['No earlier run has a time that counts.', ...notices].join(' '), 'Run it again.');
}

async function readKeptRun({ services, prepared }: ComparedRun, id: string): Promise<BaselineRun> {
  const { history } = services.shared;
  const owner = ownerOf(prepared.benchmark);
  const { run, result } = await history.read(owner, id);
  if (!isSound(run)) throw new Failure('input', 'That run has no time that counts.', 'Choose another.');
  try {
    return { result, code: await history.readCode(owner, id), isKept: true, notes: [] };
  } catch (error) {
    return { result, code: { sources: {} }, isKept: true, notes: [(error as Failure).message] };
  }
}
