import type { PtxEntry } from '../compile/ptx';
import { volume, type Geometry } from '../launch/plan';
import type { Resources } from '../result/result';
import type { Limits } from './gpu';
import { computeOccupancy } from './occupancy';

export interface LimitViolation {
  readonly part: keyof Geometry;
  readonly cause: string;
  readonly remedy: string;
}

/** Says why the driver would refuse a launch, which it would only call "invalid argument". */
export function findLimitViolation(
  launch: Geometry,
  entry: PtxEntry,
  resources: Resources,
  limits: Limits | undefined,
): LimitViolation | undefined {
  const { grid, block, cluster, sharedBytes } = launch;
  const threads = volume(block);
  const violation = (part: keyof Geometry, cause: string, remedy: string): LimitViolation => ({
    part,
    cause,
    remedy,
  });

  if (threads > 1024 || block[2] > 64) {
    return violation(
      'block',
      `A block of ${block.join(' × ')} threads is too large.`,
      'Use at most 1,024 threads, and at most 64 along z.',
    );
  }
  if (grid[0] >= 2 ** 31 || grid[1] > 65535 || grid[2] > 65535) {
    return violation(
      'grid',
      `A grid of ${grid.join(' × ')} blocks is too large.`,
      'Stay below 2^31 along x, and 65,536 along y and z.',
    );
  }
  if (threads > (entry.maxThreads ?? Infinity)) {
    return violation(
      'block',
      `The block has ${threads} threads, but __launch_bounds__ allows ${entry.maxThreads ?? 0}.`,
      'Make the two agree.',
    );
  }
  const required = entry.requiredCluster;
  if (cluster && required?.some((size, axis) => size !== cluster[axis])) {
    return violation(
      'cluster',
      `The kernel's __cluster_dims__ are ${required.join(' × ')}.`,
      'Remove `cluster`, or make the two agree.',
    );
  }
  const clusterSize = cluster ?? required;
  if (clusterSize?.some((size, axis) => (grid[axis] ?? 1) % size !== 0)) {
    return violation(
      'grid',
      `A grid of ${grid.join(' × ')} is not made of whole ${clusterSize.join(' × ')} clusters.`,
      'Round the grid up to a multiple of the cluster.',
    );
  }
  if (!limits) return undefined;

  if (cluster && limits.major < 9) {
    return violation('cluster', 'Clusters need compute capability 9.0 or later.', 'Remove `cluster`.');
  }
  const allSharedBytes = sharedBytes + resources.staticSharedBytes;
  if (allSharedBytes > limits.maxSharedBytesPerBlock) {
    return violation(
      'sharedBytes',
      `A block needs ${allSharedBytes} bytes of shared memory, and this GPU allows ${limits.maxSharedBytesPerBlock}.`,
      'Use smaller tiles.',
    );
  }
  const { blocksPerSm } = computeOccupancy(limits, resources, threads, sharedBytes);
  if (blocksPerSm === 0) {
    return violation(
      'block',
      `${threads} threads of ${resources.registers} registers each do not fit on an SM.`,
      `Use a smaller block, or add __launch_bounds__(${threads}).`,
    );
  }
  if (launch.cooperative && volume(grid) > blocksPerSm * limits.smCount) {
    return violation(
      'grid',
      `A cooperative launch must be resident at once, and only ${blocksPerSm * limits.smCount} of its ${volume(grid)} blocks fit.`,
      `Use a grid of at most \`${blocksPerSm} * SM_COUNT\`.`,
    );
  }
  return undefined;
}
