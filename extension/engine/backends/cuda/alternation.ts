// Times a launch and its baseline in alternation, with the baseline in the place of a reference.
import { baselinePlan } from '../../../core/compare/baselinePlan';
import { planSchema } from '../../../core/launch/plan';
import { readArithmetic } from '../../../core/roofline/instructions';
import { judgeChange } from '../../../core/statistics/comparison';
import { LEAST_DETECTABLE_US } from '../../../core/statistics/summary';
import { onlyWaits } from '../../system/conditions';
import { isFile } from '../../system/files';
import { measureIn, reportOf, type MeasureRequest } from '../measure';
import { uncheckedNotes, type Alternation, type BaselineRun, type ComparedRun } from '../prepared';
import type { CompiledLaunch } from './prepared';
import { openSession } from './session';

/** The budget is the larger of these. A change of 1% stays unclear however long it is sampled. */
const BUDGET = { seconds: 0.25, launches: 30 };

export async function alternateBuilds(
  { benchmark, build }: CompiledLaunch,
  { code }: BaselineRun,
  { settings, onProgress, prepared, result, ...rest }: ComparedRun,
): Promise<Alternation | undefined> {
  const medianUs = result.timing?.medianUs ?? 0;
  const { binaryPath, ptx = '' } = code;
  const other = planSchema.safeParse(code.plan).data;
  if (!other || binaryPath === undefined) return undefined;
  // The history keeps a kernel's binary, but only the cache has a host function's library.
  const files = other.call
    ? [other.call.library, ...other.call.swaps.flatMap((swap) => swap.binaryPath ?? [])]
    : [];
  if (!files.every(isFile)) return undefined;
  const plan = baselinePlan({ ...build, target: benchmark.case }, { ...other, binaryPath });
  if (!plan) return undefined;

  const wantedSeconds = Math.max(BUDGET.seconds, (BUDGET.launches * medianUs) / 1e6);
  const request: MeasureRequest = {
    ...rest,
    settings: { ...settings, budgetSeconds: Math.min(settings.budgetSeconds, wantedSeconds) },
    onProgress: onlyWaits(onProgress),
    isBrief: true,
    isSettled: (newer, older) => judgeChange(older, newer, LEAST_DETECTABLE_US).verdict !== 'unclear',
  };
  const launched = {
    build: { ...build, replay: undefined },
    reference: { plan, ptx, call: '', mayUseDefaultStream: false, peaks: readArithmetic(ptx, other.symbol) },
  };
  const measurement = await measureIn(await openSession(prepared, launched, request), request);
  const { timing, reference, output, warnings = [] } = await reportOf(measurement);
  if (!timing || !reference?.timing) return undefined;
  const times = { old: reference.timing, new: timing, leastChangeUs: LEAST_DETECTABLE_US };
  if (build.replay) return times;
  if (output?.verdict === 'unchecked') return { ...times, notes: uncheckedNotes(warnings) };
  const compared = plan.outputs.map(({ allocation }) => build.plan.allocations[allocation]?.name);
  const isPartial = output?.verdict === 'match' && timing.restored.some((name) => !compared.includes(name));
  return { ...times, output, notes: isPartial ? ['Not every buffer that it writes was compared.'] : [] };
}
