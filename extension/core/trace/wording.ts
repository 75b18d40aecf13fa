import { formatBytes, formatCount, formatPercent, formatTime } from '../result/format';
import type { Cause } from './analysis/idle';
import type { MemoryPeak } from './analysis/memoryPeak';
import type { DeviceSummary, StepsSummary } from './analysis/summary';
import { cutText } from './viewing/labels';

const MAX_NAME_LENGTH = 160;

export const CAUSE_MEANINGS: Record<Cause, string> = {
  'launch-bound': 'The host had not launched the next work yet.',
  'host synchronisation': 'The host waited for the GPU, so its next steps were no longer hidden.',
  'data loading': 'The host was waiting for a batch.',
  'waiting on a stream': 'The work was queued, but held back by an event or another stream.',
  'between queued kernels': "The GPU's own pause between one queued kernel and the next.",
  'missing records': 'Work had been launched whose kernel the trace lacks, so the GPU may have been busy.',
  unknown: 'The trace shows no launch, or no reason for queued work to wait.',
};

export function shareOf(us: number, wholeUs: number): string {
  return formatPercent(wholeUs > 0 ? us / wholeUs : 0);
}

/** Idle time before a step's first work is mentioned if it is at least this share of all idle time. */
const LEADING_SHARE = 0.25;
/** Other steps' work is mentioned if it is at least this share of the step. */
const OTHER_WORK_SHARE = 0.001;

/**
 * The idle time that the headline and the lists explain. If there are steps, it is the idle time in the
 * steps.
 */
export function shownIdle(device: DeviceSummary): Pick<DeviceSummary, 'idle' | 'idleUs'> & { title: string } {
  const { idle, idleUs } = device.inSteps ?? device;
  return { idle, idleUs, title: device.inSteps ? 'Idle in steps' : 'Idle' };
}

function stepsSentence(
  name: string,
  { count, medianUs, utilization, idleUs, leadingIdleUs }: StepsSummary,
): string {
  const steps =
    count === 1
      ? `its step of ${formatTime(medianUs)}`
      : `its ${formatCount(count)} steps, of typically ${formatTime(medianUs)}`;
  const leading =
    leadingIdleUs > LEADING_SHARE * idleUs
      ? `, ${formatTime(leadingIdleUs)} of it before ${count === 1 ? 'the' : "a step's"} first work`
      : '';
  return `${name} was busy for ${formatPercent(utilization)} of ${steps}. It was idle for ${formatTime(idleUs)}${leading}.`;
}

function causeSentence({ idle, idleUs }: Pick<DeviceSummary, 'idle' | 'idleUs'>): string | undefined {
  const [main] = idle.causes;
  if (!main || main.cause === 'unknown') return undefined;
  const what =
    main.cause === 'missing records' ? 'may be work whose records are missing' : `is ${main.cause}`;
  return `Of the idle time, ${shareOf(main.us, idleUs)} ${what}.`;
}

/** Where a device's time went, in a few sentences. The panel and the terminal both show this. */
export function deviceHeadline(device: DeviceSummary): string {
  const { name, busyUs, startUs, endUs, denominator, inSteps, unprofiled, matmulConvUs } = device;
  if (denominator === 'step' && device.events === 0) return `The step launched no work on ${name}.`;
  const hasCommunication = device.classes.some((part) => part.class === 'communication');
  const busy = `was busy for ${formatTime(busyUs)}, ${formatPercent(device.utilization)} of the ${formatTime(endUs - startUs)}`;
  return [
    ...(inSteps
      ? [stepsSentence(name, inSteps), causeSentence(inSteps), `It ${busy} from its first work to its last.`]
      : [`${name} ${busy} ${denominator}.`]),
    device.otherWorkUs > OTHER_WORK_SHARE * (endUs - startUs) &&
      `For another ${formatTime(device.otherWorkUs)} it ran only the work of other steps.`,
    unprofiled &&
      `That is ${formatPercent(unprofiled.utilization)} of the ${formatTime(unprofiled.wallUs)} that this takes without a profiler${unprofiled.utilization > 1.005 ? ', because profiling slows kernels' : ''}.`,
    matmulConvUs > 0 &&
      `Matmul/conv is ${shareOf(matmulConvUs, busyUs)} of the busy time${unprofiled ? `, and ${shareOf(matmulConvUs, unprofiled.wallUs)} of the time without a profiler` : ''}.`,
    hasCommunication &&
      `${formatTime(device.exposedCommunicationUs)} of communication is not hidden by compute.`,
    !inSteps && causeSentence(device),
  ]
    .filter(Boolean)
    .join(' ');
}

/** When PyTorch's memory was at its peak, and what the host was doing. */
export function memorySentence({
  allocatedBytes,
  isGrowth,
  reservedBytes,
  atUs,
  process,
  during,
}: MemoryPeak): string {
  const whose = process === undefined ? 'PyTorch' : `PyTorch in ${process}`;
  const bytes = formatBytes(allocatedBytes);
  const reserved = reservedBytes === undefined ? '' : `, of ${formatBytes(reservedBytes)} reserved`;
  const amount = isGrowth ? `${bytes} more than at the start of the recording` : `${bytes}${reserved}`;
  const place = during === undefined ? '' : `, in ${cutText(during, MAX_NAME_LENGTH)}`;
  return `${whose} had allocated at most ${amount}. That was ${formatTime(atUs)} into the trace${place}.`;
}
