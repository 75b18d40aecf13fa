// Times a launch and its baseline in alternation, with the baseline in the place of a reference.
import { baselinePlan } from '../../../core/compare/baselinePlan';
import type { Code } from '../../../core/history/record';
import type { Case } from '../../../core/launch/annotation';
import { planSchema } from '../../../core/launch/plan';
import { Failure } from '../../../core/result/failure';
import { readArithmetic } from '../../../core/roofline/instructions';
import { judgeChange } from '../../../core/statistics/comparison';
import { LEAST_DETECTABLE_US } from '../../../core/statistics/summary';
import type { Settings } from '../../../core/settings';
import type { Build } from './build';
import { acquireGpu, type GpuWorker } from '../../gpu/worker';
import { ReferenceFailure, timeBuild } from './timing';
import { uncheckedNotes, type Alternation } from '../../pipeline/compare/comparing';

/** A change of just 1% stays unclear however long it is sampled, and memcheck is waiting. */
const PATIENCE = { seconds: 0.25, launches: 30 };

export interface AlternationRequest {
  readonly build: Build;
  readonly target: Case;
  /** The baseline's. */
  readonly code: Code;
  readonly medianUs: number;
  readonly settings: Settings;
  readonly signal: AbortSignal;
  readonly onProgress: ((stage: string) => void) | undefined;
}

export async function alternateBuilds(
  workers: GpuWorker,
  request: AlternationRequest,
): Promise<Alternation | undefined> {
  const { build, target, code, medianUs, settings, signal, onProgress } = request;
  const { binaryPath, ptx = '' } = code;
  const other = planSchema.safeParse(code.plan).data;
  if (!other || binaryPath === undefined) return undefined;
  const peaks = readArithmetic(ptx, other.symbol);
  const plan = baselinePlan({ ...build, target }, { ...other, binaryPath });
  if (!plan) return undefined;

  const cooperative = build.plan.cooperative || other.cooperative;
  const worker = await workers.openFor({ cooperative }, settings.gpu, signal);
  await acquireGpu(worker.child, { signal, clockMhz: settings.lockClockMhz, onWait: onProgress });
  const patientSeconds = Math.max(PATIENCE.seconds, (PATIENCE.launches * medianUs) / 1e6);
  const { timing, reference, output, warnings } = await timeBuild(worker, {
    build: { ...build, replay: undefined },
    reference: { plan, call: '', mayUseDefaultStream: false, peaks },
    settings: { ...settings, budgetSeconds: Math.min(settings.budgetSeconds, patientSeconds) },
    signal,
    isBrief: true,
    isSettled: (newer, older) => judgeChange(older, newer, LEAST_DETECTABLE_US).verdict !== 'unclear',
  }).catch((error: unknown) => {
    if (!(error instanceof ReferenceFailure)) throw error;
    throw new Failure(error.problem.kind, error.problem.cause, error.problem.remedy);
  });
  if (!reference?.timing) return undefined;
  const times = { old: reference.timing, new: timing, leastChangeUs: LEAST_DETECTABLE_US };
  if (build.replay) return times;
  if (output.verdict === 'unchecked') return { ...times, notes: uncheckedNotes(warnings) };
  const compared = plan.outputs.map(({ allocation }) => build.plan.allocations[allocation]?.name);
  const isPartial = output.verdict === 'match' && timing.restored.some((name) => !compared.includes(name));
  return {
    ...times,
    output,
    notes: isPartial ? ['Not every buffer that it writes was compared.'] : [],
  };
}
