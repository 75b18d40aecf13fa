// The counters and flags that native/kernels/counting.cu uses, in the same order.

/** The variable with the counters. It has this many rows, and a counter's value is the sum of its column. */
export const SUMS = { symbol: 'kl_count_sums', rowCount: 64 } as const;

export const SECTOR_BYTES = 32;
export const PAGE_BYTES = 1 << 21;
export const WARP_LANES = 32;
export const WARPS_IN_GROUP = 4;
/** What one pass through L1 or shared memory can carry. */
export const PASS_BYTES = 128;
export const MATRIX_ROW_BYTES = 16;

export const READS = 1;
export const WRITES = 2;
/** For `ldmatrix` and `stmatrix`, whose lanes each give the address of a row. */
export const IS_MATRIX = 4;

/** The counters of the whole launch, which come first. */
export const TOTALS = ['readSectors', 'writtenSectors', 'overflows', 'unreadableMaps'] as const;

/** How often warps came to a place in the code, and how many of their lanes did not take part. */
export const RUN = ['warps', 'absentLanes'] as const;

/** The counters of one access to memory, which only the sampled blocks raise. */
export const PATTERN = [
  'samples',
  'requests',
  'sectors',
  'idealSectors',
  'wavefronts',
  'idealWavefronts',
  'localBytes',
] as const;

/** Names the counters that start at `first`. */
export function countersAt<Name extends string>(
  sums: readonly number[],
  first: number,
  names: readonly Name[],
): Record<Name, number> {
  return Object.fromEntries(names.map((name, i) => [name, sums[first + i] ?? 0])) as Record<Name, number>;
}
