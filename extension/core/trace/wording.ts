import { formatPercent, formatTime } from '../result/format';
import type { Cause } from './analysis/idle';
import type { DeviceSummary } from './analysis/summary';

export const NO_GPU_WORK =
  'The trace holds no GPU work: no kernel, copy or memset. Record it with GPU activity switched on.';

export const CAUSE_MEANINGS: Record<Cause, string> = {
  'launch-bound': 'The host had not launched the next work yet.',
  'host synchronisation': 'The host waited for the GPU, so its next steps were no longer hidden.',
  'data loading': 'The host was waiting for a batch.',
  'waiting on a stream': 'The work was queued, but held back by an event or another stream.',
  'between queued kernels': "The GPU's own pause between one queued kernel and the next.",
  unknown: 'The trace shows no launch, or no reason for queued work to wait.',
};

export function shareOf(us: number, wholeUs: number): string {
  return formatPercent(wholeUs > 0 ? us / wholeUs : 0);
}

/** Where a device's time went, in a few sentences. The panel and the terminal both show this. */
export function deviceHeadline(device: DeviceSummary): string {
  const {
    name,
    busyUs,
    idleUs,
    startUs,
    endUs,
    denominator,
    unprofiled,
    matmulConvUs,
    exposedCommunicationUs,
    idle,
  } = device;
  const [main] = idle.causes;
  const hasCommunication = device.classes.some((part) => part.class === 'communication');
  return [
    `${name} was busy for ${formatTime(busyUs)}, ${formatPercent(device.utilization)} of the ${formatTime(endUs - startUs)} ${denominator}.`,
    unprofiled &&
      `That is ${formatPercent(unprofiled.utilization)} of the ${formatTime(unprofiled.wallUs)} that this takes without a profiler${unprofiled.utilization > 1.005 ? ', because profiling slows kernels' : ''}.`,
    matmulConvUs > 0 &&
      `Matmul/conv is ${shareOf(matmulConvUs, busyUs)} of the busy time${unprofiled ? `, and ${shareOf(matmulConvUs, unprofiled.wallUs)} of the time without a profiler` : ''}.`,
    hasCommunication && `${formatTime(exposedCommunicationUs)} of communication is not hidden by compute.`,
    main && main.cause !== 'unknown' && `Of the idle time, ${shareOf(main.us, idleUs)} is ${main.cause}.`,
  ]
    .filter(Boolean)
    .join(' ');
}
