// The least time that an operator's work can take on the GPU that a trace was recorded on.
import { knownGpu } from '../../gpu/catalogue';
import { peakBandwidthGbps, productPeakTflops, type Hardware } from '../../roofline/peaks';
import type { Gpu } from '../model';
import type { Cost } from './cost';
import type { NoWork } from './operatorCall';

export type NoLimit = NoWork | 'unknown-gpu' | 'unknown-peak' | 'cached' | 'beaten';

export type Limit =
  | { readonly limitUs: number; readonly bound: 'memory' | 'compute'; readonly noLimit?: undefined }
  | { readonly limitUs?: undefined; readonly noLimit: NoLimit };

const MAX_NAME_LENGTH = 200;

/** A part of a GPU, or another product of the same name, has other SMs than the catalogue's. */
export function hardwareOf(gpu: Gpu | undefined): Hardware | undefined {
  const known = gpu && knownGpu(gpu.name.slice(0, MAX_NAME_LENGTH));
  return known && (gpu.smCount ?? known.smCount) === known.smCount ? known : undefined;
}

/** The limit of one call, which took `tracedUs`. A limit that the call beat does not hold, and is not given. */
export function limitOf(
  { work, peak, noWork }: Cost,
  hardware: Hardware | undefined,
  tracedUs: number,
): Limit {
  if (!work) return { noLimit: noWork ?? 'no-formula' };
  if (!hardware) return { noLimit: 'unknown-gpu' };
  const tflops = peak && productPeakTflops(hardware, peak);
  if (work.flops && !tflops) return { noLimit: 'unknown-peak' };
  const computeUs = work.flops && tflops ? work.flops / (tflops * 1e6) : 0;
  const bytesPerUs = peakBandwidthGbps(hardware) * 1e3;
  const memoryUs = work.bytes / bytesPerUs;
  // At most, L2 has its size of the input when a call starts, and keeps its size of the output.
  const cachedUs = (work.bytes - 2 * hardware.l2Bytes) / bytesPerUs;
  if (Math.max(computeUs, cachedUs) > tracedUs) return { noLimit: 'beaten' };
  if (memoryUs > tracedUs) return { noLimit: 'cached' };
  return { limitUs: Math.max(computeUs, memoryUs), bound: computeUs > memoryUs ? 'compute' : 'memory' };
}
