// Whether other work ran on the GPU among the samples.
//
// NVML's utilization cannot tell. It covers the last 1/6 to 1 s, which is longer than most measurements
// and includes whoever had the GPU's lock before. It is also missing under MIG.
import { formatCount, formatTime } from '../result/format';
import type { Warning } from '../result/result';
import { median } from '../statistics/quantiles';
import type { Health } from './gpu';
import type { Probed } from './probes';

/** A probe runs for 20 µs, and its launch adds a few more. */
const LONG_WAIT_US = 100;
/**
 * The higher limit for when NVML lists no other compute process, since a slow launch path could then be the
 * cause too. Graphics and the processes of another container may be missing from its list.
 */
const LONG_UNEXPLAINED_WAIT_US = 500;
/** A desktop that redraws now and then delays fewer probes than this, and leaves the median alone. */
const DELAYED_SHARE = 0.2;
const LEAST_DELAYED = 2;

export function sharingWarnings(
  { processCount = 1, mpsClientCount = 1 }: Health,
  { waitsUs }: Probed,
): Warning[] {
  const longUs = processCount > 1 ? LONG_WAIT_US : LONG_UNEXPLAINED_WAIT_US;
  const delaysUs = waitsUs.filter((us) => us > longUs);
  if (delaysUs.length >= Math.max(LEAST_DELAYED, DELAYED_SHARE * waitsUs.length)) {
    const probes = `${formatCount(delaysUs.length)} of ${formatCount(waitsUs.length)} probes`;
    return [
      {
        kind: 'shared-gpu',
        message: `Other work ran on this GPU: ${probes} among the samples waited for it, typically ${formatTime(median(delaysUs))}.`,
        remedy: 'Stop the process that `nvidia-smi pmon` shows busy, or pick another GPU.',
      },
    ];
  }
  // The clients of MPS run side by side, so none of them makes a probe wait.
  const others = mpsClientCount - 1;
  if (others <= 0) return [];
  return [
    {
      kind: 'shared-gpu',
      message: `${others} other process${others === 1 ? ' shares' : 'es share'} this GPU through MPS, which hides whether ${others === 1 ? 'it' : 'they'} ran.`,
      remedy: 'If `nvidia-smi` shows the GPU busy, stop its other processes or pick another GPU.',
    },
  ];
}
