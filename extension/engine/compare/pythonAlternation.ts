// Times a Python call and its baseline by turns. A runner holds one version of a module at a time.
import type { CallFacts } from '../../core/call/report';
import type { CallOutcome, CallPlan, Prepared } from '../../core/protocol/runner';
import type { Timing } from '../../core/result/result';
import type { Settings } from '../../core/settings';
import { LEAST_CHANGE_APART_US, pooled } from '../../core/statistics/comparison';
import { digestOf } from '../cache';
import { acquireGpu, releaseIn, type OpenWorker } from '../gpuWorker';
import type { Runner } from '../python/runners';
import { spoilsRunner, timeCall } from '../python/timing';
import { launchLimits } from '../timing';
import type { Alternation } from './comparing';
import { compareWithFirst, judgeOutputs, type Turn } from './pythonOutputs';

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

export async function alternateCalls(
  { runner, worker }: { runner: Runner; worker: OpenWorker },
  { own, other, identity, joinsStreams, settings, signal, onProgress }: TurnsRequest,
): Promise<Alternation | undefined> {
  const { child } = runner;
  const turns: Record<(typeof TURNS)[number], Timing[]> = { old: [], new: [] };
  const options = launchLimits(settings, signal)(1);
  const later: Partial<Record<(typeof TURNS)[number], Turn>> = {};
  let first: CallOutcome | undefined;
  try {
    await acquireGpu(child, { signal, clockMhz: settings.lockClockMhz, onWait: onProgress });
    for (const turn of TURNS) {
      const onChecked = async (outcome: CallOutcome, prepared: Prepared): Promise<void> => {
        if (first)
          later[turn] ??= {
            outcome,
            output: await compareWithFirst(child, first, { outcome, prepared, options }),
          };
        first ??= outcome;
      };
      const { facts } = await timeCall(runner, worker, {
        plan: turn === 'old' ? other : own,
        turn: { place: first ? 'later' : 'first', onChecked },
        settings: { ...settings, budgetSeconds: settings.budgetSeconds / 2 },
        ...{ signal, joinsStreams, origin: 'annotation', skipsReference: true, isBrief: true },
        onProgress: undefined,
        onPrepared: () => undefined,
      });
      if (!facts.timing || (turn === 'old' && identityOf(facts) !== identity)) return undefined;
      turns[turn].push(facts.timing);
    }
    return {
      old: pooled(turns.old),
      new: pooled(turns.new),
      leastChangeUs: LEAST_CHANGE_APART_US,
      ...(later.new && later.old && judgeOutputs(later.new, later.old)),
    };
  } catch (error) {
    if (spoilsRunner(error)) await child.kill();
    throw error;
  } finally {
    await releaseIn(child);
  }
}
