// Judges the timer by waits whose true time is known.
import { formatCount, listWords } from '../result/format';
import type { Result } from '../result/result';
import type { SetupItem } from '../result/setup';

/** These durations fall at different places between two steps of a coarse timer. */
export const WAITS_US = [2, 3.5, 5.8, 10, 20, 100] as const;

/** A kernel that waits by counting SM cycles, since the GPU's own timer may step by a whole microsecond. */
export const waitSource = (cycles: number): string => `// @bench wait_cycles<<<1, 1>>>(${cycles})
__global__ void wait_cycles(long long cycles) {
  const long long end = clock64() + cycles;
  while (clock64() < end) {}
}
`;

const LIMIT = { us: 0.1, share: 0.005 };

/** The warnings that can explain a timing error. Others, such as `small-grid`, are expected of a wait. */
const CAUSES = ['shared-gpu', 'throttled', 'ungated', 'noisy', 'two-peaked', 'uneven-work', 'unsteady'];

/** The true time follows from the SM clock that was measured among the samples. */
export function judgeWait(wantedUs: number, cycles: number, result: Result): SetupItem {
  const { timing, environment, problem, warnings } = result;
  const name = `Wait of ${wantedUs} µs`;
  if (!timing || !environment.smClockMhz)
    return { name, status: 'missing', detail: problem?.cause ?? result.message, remedy: problem?.remedy };
  const trueUs = cycles / environment.smClockMhz;
  const [errorUs, limitUs] = [timing.medianUs - trueUs, LIMIT.us + LIMIT.share * trueUs];
  const isRight = Math.abs(errorUs) <= limitUs;
  const [truth, reading, error, limit] = [trueUs, timing.medianUs, Math.abs(errorUs), limitUs].map((us) =>
    us.toFixed(2),
  );
  const detail = `${truth ?? ''} µs at ${formatCount(environment.smClockMhz)} MHz reads ${reading ?? ''}: off by ${error ?? ''}, ${isRight ? 'within' : 'beyond'} ${limit ?? ''}. The timer steps by ${timing.resolutionUs.toFixed(3)} µs.`;
  if (isRight) return { name, status: 'found', detail };
  const causes = warnings.flatMap(({ kind }) => (CAUSES.includes(kind) ? `\`${kind}\`` : []));
  const remedy =
    causes.length > 0
      ? `The run had the warning${causes.length > 1 ? 's' : ''} ${listWords(causes)}. Measure again on an idle GPU.`
      : 'Allow for this error in short times on this GPU, or time a larger problem.';
  return { name, status: 'missing', detail, remedy };
}
