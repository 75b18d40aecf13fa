// Splits a host function's time among the kernels, copies and memsets that it queues.
import { groupBy } from '../../../../core/aggregation';
import type { Call, ProfiledKernel } from '../../../../core/call/call';
import type { Step } from '../../../../core/hostFunction/outcome';
import * as protocol from '../../../../core/protocol/worker';
import { Failure, problemOf } from '../../../../core/result/failure';
import type { Timing } from '../../../../core/result/result';
import { median } from '../../../../core/statistics/quantiles';
import { distinctNames } from '../../../../core/trace/shownNames';
import { DRIVER_LIMIT, launchLimits } from '../../../gpu/limits';
import type { StageRequest } from '../../../gpu/services';
import { holdingGpu } from '../../../gpu/worker';
import type { Build } from '../build';
import { failureOf, recordingOptions } from './observing';

const BUDGET_US = 150_000;
const LONGEST_US = 5e6;
/** What a sample costs besides the work, mostly for emptying the cache. */
const OVERHEAD_US = 150;
const SAMPLES = { least: 3, most: 25 };

/** `addedUs` has the time that each step adds to the steps before it. */
export function rowsOf(steps: readonly Step[], addedUs: readonly number[]): ProfiledKernel[] {
  const groups = [...groupBy(steps.keys(), (i) => steps[i]?.name ?? '')];
  const names = distinctNames(groups.map(([fullName]) => fullName));
  const totals = groups.map(([, own]) =>
    Math.max(
      own.reduce((sum, i) => sum + (addedUs[i] ?? 0), 0),
      0,
    ),
  );
  const wholeUs = totals.reduce((a, b) => a + b, 0);
  return groups.map(([fullName, own], i) => {
    const totalUs = totals[i] ?? 0;
    return {
      name: names[i] ?? fullName,
      fullName,
      count: own.length,
      totalUs,
      share: wholeUs > 0 ? totalUs / wholeUs : 0,
    };
  });
}

/**
 * Times ever longer beginnings of the function's work with the usual timer, so that each step finds the cache
 * as it does in the whole. It never throws.
 */
export async function measureRows(
  { plan }: Build,
  { medianUs, mode }: Timing,
  request: StageRequest,
): Promise<Pick<Call, 'kernels' | 'profileProblem'>> {
  const { services, settings, signal } = request;
  const { forLaunches } = launchLimits(settings, signal);
  try {
    const { child } = await services.worker.openFor(plan, settings.gpu, signal);
    return await holdingGpu(child, request, settings.lockClockMhz, async () => {
      const startMs = performance.now();
      await child.call(
        protocol.prepare,
        { plan, leaveEmptyUnwritten: false },
        { signal, limit: DRIVER_LIMIT },
      );
      const options = recordingOptions(request, performance.now() - startMs);
      await child.call(protocol.check, { survey: 'once' }, options);
      const { steps, error } = await child.call(protocol.recordCall, {}, options);
      if (error) throw failureOf(error);
      // Launches of one kernel in a row are timed together.
      const ends = steps.flatMap(({ name }, i) => (steps[i + 1]?.name === name ? [] : i + 1));
      const roundUs = ends.length * (medianUs + OVERHEAD_US);
      if (roundUs * SAMPLES.least > LONGEST_US)
        throw new Failure(
          'timeout',
          `Timing its ${steps.length} steps one by one would take too long.`,
          'Use a smaller problem.',
        );
      const sampleCount = Math.min(Math.max(Math.floor(BUDGET_US / roundUs), SAMPLES.least), SAMPLES.most);
      const round = {
        of: 'kernel',
        mode: mode === 'cold' ? mode : 'hot',
        launchesPerSample: 1,
        samplesPerFloor: 1,
        gated: true,
      } as const;
      const addedUs = steps.map(() => 0);
      let beforeUs = 0;
      for (const end of ends) {
        const samples = await child.call(
          protocol.sample,
          { ...round, sampleCount, steps: end },
          forLaunches(sampleCount),
        );
        if (samples.length === 0)
          throw new Failure('launch', 'Its work could not be queued in time.', 'Run it again.');
        const untilUs =
          median(samples.map(({ deviceUs }) => deviceUs)) -
          median(samples.flatMap(({ floorUs }) => floorUs ?? []));
        addedUs[end - 1] = untilUs - beforeUs;
        beforeUs = untilUs;
      }
      return { kernels: rowsOf(steps, addedUs) };
    });
  } catch (error) {
    return { profileProblem: problemOf(error) };
  }
}
