// Times a Python call and its baseline by turns. A runner holds one version of a module at a time.
import type { CallFacts } from '../../../core/call/report';
import { keep, type CallPlan } from '../../../core/protocol/runner';
import { unchecked } from '../../../core/reference/judging';
import { withPrecision } from '../../../core/reference/precision';
import type { Timing } from '../../../core/result/result';
import type { Settings } from '../../../core/settings';
import { LEAST_CHANGE_APART_US, pooled } from '../../../core/statistics/comparison';
import { digestOf } from '../../store/cache';
import type { Child } from '../../system/child';
import { acquireGpu, releaseIn, type OpenWorker } from '../../gpu/worker';
import { spoilsProcess, unlessGpuIsFull } from '../../gpu/outputs';
import { compareCall } from './comparing';
import type { Runner } from './runners';
import { timeCall, type TimedCall } from './timing';
import { uncheckedNotes, type Alternation } from '../../pipeline/compare/comparing';

/** In this order, a steady drift adds the same to both. */
const TURNS = ['old', 'new', 'new', 'old'] as const;

export interface TurnsRequest {
  readonly own: CallPlan;
  readonly other: CallPlan;
  /** What the other must turn out to be. */
  readonly identity: string | undefined;
  readonly joinsStreams: boolean;
  readonly settings: Settings;
  readonly signal: AbortSignal;
  readonly onProgress: ((stage: string) => void) | undefined;
}

/** Only a call with one Triton kernel has one. */
export function identityOf({ observation: { kernel, regions } }: CallFacts): string | undefined {
  return (
    kernel &&
    digestOf([kernel.hash, kernel.grid, kernel.arguments, regions.map(({ name, shapes }) => [name, shapes])])
  );
}

/** While the baseline is prepared, and the newer call's outputs are kept. */
async function compareWithKept(
  child: Child,
  newer: TimedCall['verification'],
  older: TimedCall['verification'],
): Promise<Pick<Alternation, 'output' | 'notes'>> {
  if (newer.outcome.outputs.length + older.outcome.outputs.length === 0) return {};
  const [own, theirs] = [newer.comparing.peaks, older.comparing.peaks];
  const comparing = { ...newer.comparing, peaks: [...own, ...theirs] };
  const { output, warnings } = await unlessGpuIsFull(async () => {
    const found = await compareCall(
      child,
      { against: { kind: 'kept' }, variant: 0, sample: older.sample },
      comparing,
    );
    // Also under one annotation, since what a kernel leaves of an `empty` tensor may be anything.
    if (found.output.verdict === 'mismatch' && !found.collected.hasSameInputs)
      return unchecked('Their inputs hold other values.', '');
    return withPrecision(found, found.outcomes, {
      inputs: comparing.inputs,
      own,
      theirs,
    });
  });
  if (output.verdict === 'unchecked') return { notes: uncheckedNotes(warnings) };
  const isPartial = output.verdict === 'match' && warnings.some(({ kind }) => kind === 'output-unchecked');
  return { output, notes: isPartial ? ['Not every output was compared.'] : [] };
}

export async function alternateCalls(
  { runner, worker }: { runner: Runner; worker: OpenWorker },
  { own, other, identity, joinsStreams, settings, signal, onProgress }: TurnsRequest,
): Promise<Alternation | undefined> {
  const { child } = runner;
  const turns: Record<(typeof TURNS)[number], Timing[]> = { old: [], new: [] };
  const last: Partial<Record<(typeof TURNS)[number], TimedCall['verification']>> = {};
  try {
    await acquireGpu(child, { signal, clockMhz: settings.lockClockMhz, onWait: onProgress });
    for (const turn of TURNS) {
      const { facts, verification } = await timeCall(runner, worker, {
        plan: turn === 'old' ? other : own,
        settings: { ...settings, budgetSeconds: settings.budgetSeconds / 2 },
        ...{ signal, joinsStreams, origin: 'annotation', skipsReference: true, isBrief: true },
        onProgress: undefined,
        onPrepared: () => undefined,
      });
      if (!facts.timing || (turn === 'old' && identityOf(facts) !== identity)) return undefined;
      turns[turn].push(facts.timing);
      const { sample, comparing } = (last[turn] = verification);
      if (turn === 'new' && turns.new.length === 2)
        await child.call(keep, { variant: 0, sample }, comparing.options);
    }
    return {
      old: pooled(turns.old),
      new: pooled(turns.new),
      leastChangeUs: LEAST_CHANGE_APART_US,
      ...(last.new && last.old && (await compareWithKept(child, last.new, last.old))),
    };
  } catch (error) {
    if (spoilsProcess(error)) await child.kill();
    throw error;
  } finally {
    await releaseIn(child);
  }
}
