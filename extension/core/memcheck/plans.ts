// Variants of a launch that make a check quicker, or that show what its findings depend on.
import { volume, type Dim3, type Plan } from '../launch/plan';

const FEW_BLOCKS = 16;

/** Cuts the grid to its first blocks, unless the kernel could notice that the others are missing. */
export function withFewBlocks(plan: Plan, ptx: string, mostBlocks = FEW_BLOCKS): Plan {
  if (plan.cooperative || /%n(?:ctaid|clusterid)|\.reqnctapercluster/.test(ptx)) return plan;
  const grid: Dim3 = [...plan.grid];
  const least = plan.cluster ?? [1, 1, 1];
  const clustersAlong = (axis: 0 | 1 | 2): number => grid[axis] / least[axis];
  while (volume(grid) > Math.max(mostBlocks, volume(least))) {
    const longest = ([1, 2] as const).reduce<0 | 1 | 2>(
      (best, axis) => (clustersAlong(axis) > clustersAlong(best) ? axis : best),
      0,
    );
    grid[longest] = Math.ceil(clustersAlong(longest) / 2) * least[longest];
  }
  const { call, symbol } = plan;
  // A host function's later kernels would find the output of the missing blocks unwritten.
  return { ...plan, grid, ...(call && { call: { ...call, endsAt: call.swaps[0]?.replaces ?? symbol } }) };
}

export function withoutRandomValues(plan: Plan): Plan {
  const allocations = plan.allocations.map((allocation) => {
    const { fill } = allocation;
    const isRandom =
      fill.kind === 'generated' &&
      fill.runs.some(
        ({ pattern }) => pattern === 'uniform' || pattern === 'normal' || pattern === 'integers',
      );
    return isRandom ? { ...allocation, fill: { kind: 'zeros' as const } } : allocation;
  });
  return { ...plan, allocations };
}
