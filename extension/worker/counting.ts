// What the worker reads after a kernel and its instrumented copy have run.
import { isFloat, readScalar, scalarBytes } from '../core/compile/scalars';
import type { Plan } from '../core/launch/plan';
import type { Copy, OutputSample } from '../core/protocol/counting';
import { addon, type GpuHandle, type KernelHandle, type Region } from './addon';
import type { LiveBuffer } from './buffers';

/** An output is sampled in this many pieces, which are spread evenly over it. */
const PIECES = { count: 8, values: 128 };

function read(gpu: GpuHandle, region: Region): DataView {
  const bytes = new Uint8Array(region.sizeBytes);
  addon.read(gpu, region, bytes);
  return new DataView(bytes.buffer);
}

export function sampleOf(
  gpu: GpuHandle,
  { allocation: { scalar }, region }: LiveBuffer,
  digest: bigint,
): OutputSample {
  if (!scalar || !isFloat(scalar)) return { digest: String(digest), values: [] };
  const bytes = scalarBytes(scalar);
  const step = Math.ceil(region.sizeBytes / bytes / PIECES.count);
  const values: OutputSample['values'] = [];
  for (let startBytes = 0; startBytes < region.sizeBytes; startBytes += step * bytes) {
    const sizeBytes = Math.min(Math.min(step, PIECES.values) * bytes, region.sizeBytes - startBytes);
    const piece = read(gpu, { address: region.address + BigInt(startBytes), sizeBytes });
    for (let at = 0; at + bytes <= sizeBytes; at += bytes) {
      const value = Number(readScalar(piece, at, scalar));
      values.push(Number.isFinite(value) ? value : null);
    }
  }
  return { digest: String(digest), scalar, values };
}

export function readSums(gpu: GpuHandle, kernel: KernelHandle, { symbol, rowCount }: Copy['sums']): number[] {
  const halves = new Uint32Array(read(gpu, addon.findVariable(kernel, symbol)).buffer);
  const sums = new Array<number>(halves.length / 2 / rowCount).fill(0);
  for (let i = 0; i < halves.length / 2; i++)
    sums[i % sums.length] =
      (sums[i % sums.length] ?? 0) + (halves[2 * i] ?? 0) + (halves[2 * i + 1] ?? 0) * 2 ** 32;
  return sums;
}

/** The same launch with the copy as its kernel. The copy is the first of a host function's swaps. */
export function withCopy(plan: Plan, { path }: Copy, replaces = plan.symbol): Plan {
  const { call, symbol } = plan;
  const others = call?.swaps.filter((swap) => swap.replaces !== replaces) ?? [];
  return { ...plan, binaryPath: path, call: call && { ...call, swaps: [{ replaces, symbol }, ...others] } };
}
