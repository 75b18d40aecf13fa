// Proposes what to tune for a Triton launch that has no axes.
import { caseOfText, settingsOf } from '../../../core/python/annotation';
import { problemOf } from '../../../core/result/failure';
import { axisText } from '../../../core/tuning/proposing/names';
import { tritonAxesFor, withAskedWarps, type TritonAxis } from '../../../core/tuning/proposing/tritonAxes';
import { META, readTritonSource, valuesOfConfig } from '../../../core/tuning/proposing/tritonSource';
import type { PrepareRequest } from '../prepared';
import type { PythonBenchmark } from './benchmark';
import { observeLaunch } from './observing';

/** An autotuner chooses the starting configuration from this many of its own. Each costs a compile. */
const START_CONFIGS = 6;

/** The annotation's variable that is passed for a constexpr, as in `BLOCK=block`. The grid can read that too. */
function variableFor(
  { name, current }: TritonAxis,
  { case: own, inference }: PythonBenchmark,
): string | undefined {
  const target = own.launch ? own : caseOfText(inference?.annotation ?? '');
  const launch = target.launch?.text ?? '';
  const passed =
    new RegExp(`\\b${name} *= *(\\w+) *[,)]`).exec(launch)?.[1] ??
    (new RegExp(`\\b${name}\\b`).test(launch) ? name : undefined);
  const isSet = settingsOf(target).some((each) => each.name === passed && each.text === String(current));
  const makesTensor = target.statements.some(
    ({ text, isLaunch }) => !isLaunch && text.includes('torch.') && text.split(/\W+/).includes(passed ?? ''),
  );
  return isSet && !makesTensor ? passed : undefined;
}

/** Launches the kernel with other values, to see whether its grid reads them. */
async function isGridFixed(
  axes: readonly TritonAxis[],
  benchmark: PythonBenchmark,
  request: PrepareRequest,
): Promise<boolean> {
  const nearest = ({ current, others }: TritonAxis): number =>
    others.findLast((value) => value < current) ?? others.at(-1) ?? current;
  const overrides = [
    ...(benchmark.overrides ?? []),
    ...axes.map((axis) => `${META}${axis.name} = ${nearest(axis)}`),
  ];
  try {
    // Smaller blocks on a grid that stays the same touch less memory, so they are safe to run.
    return (await observeLaunch({ ...benchmark, overrides }, request, 1)).fixedGrid.length > 0;
  } catch (error) {
    if (problemOf(error).kind === 'cancelled') throw error;
    return true;
  }
}

/** Overrides for `withOverrides`. Each axis has its current value first. Empty if nothing can be tuned. */
export async function proposePythonAxes(
  benchmark: PythonBenchmark,
  request: PrepareRequest,
): Promise<string[]> {
  const { source, kernel } = benchmark;
  if (kernel.language !== 'triton' || !benchmark.abilities().hasLaunch) return [];
  const {
    kernel: launched,
    launchesTarget,
    choices,
  } = await observeLaunch(benchmark, request, START_CONFIGS);
  if (!launched || !launchesTarget) return [];
  const chosen = valuesOfConfig(choices[kernel.name] ?? '');
  const axes = tritonAxesFor(
    readTritonSource(source.index, kernel),
    source.index.lines,
    withAskedWarps(launched.configuration, chosen, source.text),
    new Set(chosen.keys()),
  );
  const needingGrid = axes.filter((axis) => axis.needsGrid && variableFor(axis, benchmark) === undefined);
  const dropped =
    needingGrid.length > 0 && (await isGridFixed(needingGrid, benchmark, request)) ? needingGrid : [];
  const named = axes
    .filter((axis) => !dropped.includes(axis))
    .map((axis) => [variableFor(axis, benchmark) ?? META + axis.name, axis] as const);
  return [...new Map(named)].flatMap(([name, { current, others }]) => axisText(name, current, others) ?? []);
}
