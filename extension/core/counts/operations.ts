// How many operations a PTX instruction executes.
import { classify } from '../roofline/instructions';
import { usesTensorCores, type PeakName } from '../roofline/peaks';
import type { Instruction } from '../roofline/routines';
import { WARP_LANES, WARPS_IN_GROUP } from './layout';

export interface Operations {
  readonly peak: PeakName;
  /** For each thread that executes the instruction. Undefined if the instruction's text does not tell. */
  readonly flops: number | undefined;
}

/** The `m`, `n` and `k` of a matrix instruction. */
export function shapeOf({ parts }: Instruction): number[] | undefined {
  return parts
    .map((part) => /^m(\d+)n(\d+)k(\d+)$/.exec(part))
    .find(Boolean)
    ?.slice(1)
    .map(Number);
}

export const vectorLength = ({ parts }: Instruction): number =>
  Number(parts.find((part) => /^v\d+$/.test(part))?.slice(1) ?? 1);

function matrixFlops(instruction: Instruction): number | undefined {
  const { parts } = instruction;
  const [m, n = 0, k = 0] = shapeOf(instruction) ?? [];
  if (m === undefined) return undefined;
  // This shape has four products in a warp, one for each eight lanes.
  const products = parts.includes('m8n8k4') && parts.includes('f16') ? 4 : 1;
  // A sparse instruction skips half of its products.
  const density = parts.some((part) => /^sp(?:::|$)/.test(part)) ? 0.5 : 1;
  return (2 * m * n * k * products * density) / WARP_LANES / (parts[0] === 'wgmma' ? WARPS_IN_GROUP : 1);
}

/** Comparisons, conversions and ordinary integer instructions are no operations. */
export function operationsOf(instruction: Instruction): Operations | undefined {
  const [peak, values = 1] = classify(instruction) ?? [];
  const { parts } = instruction;
  if (!peak || parts.includes('min') || parts.includes('max')) return undefined;
  if (usesTensorCores(peak)) return { peak, flops: matrixFlops(instruction) };
  const perValue = /^(?:fma|mad|dp[24]a)$/.test(parts[0] ?? '') ? 2 : 1;
  return { peak, flops: perValue * values * vectorLength(instruction) };
}
