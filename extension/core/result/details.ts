import { captureText } from '../capture/wording';
import { stateTexts } from '../gpu/clocks';
import { driverCudaText } from '../gpu/gpu';
import { volume } from '../launch/plan';
import {
  formatBytes,
  formatCount,
  formatDim3,
  formatPercent,
  formatPreciseTime,
  formatTime,
  listWords,
  plural,
} from './format';
import type { Mode, Result, Timing } from './result';
import { precisionText } from './output';
import { flawOf, ratioText, timeText } from './wording';

/** A label and its value, for a table in the panel or the terminal. */
export type Row = readonly [label: string, value: string];

function rows(candidates: Record<string, string | false | undefined>): Row[] {
  return Object.entries(candidates).flatMap(([label, value]): Row[] => (value ? [[label, value]] : []));
}

export function quantileRows(timing: Timing): Row[] {
  const { minUs, p20Us, medianUs, p80Us, p95Us, p99Us, maxUs, meanUs } = timing;
  const times = {
    min: minUs,
    p20: p20Us,
    p50: medianUs,
    p80: p80Us,
    p95: p95Us,
    p99: p99Us,
    max: maxUs,
    mean: meanUs,
  };
  return Object.entries(times).map(([label, us]) => [label, formatPreciseTime(us, medianUs)]);
}

export function intervalText({ medianIntervalUs, medianUs }: Timing): string {
  return medianIntervalUs?.map((us) => formatPreciseTime(us, medianUs)).join(' to ') ?? 'too few samples';
}

const MODE_TEXTS: Record<Mode, string> = {
  cold: 'L2 is evicted before each launch',
  hot: 'the buffers are read into L2 before each launch',
  batch: 'launches run back to back',
  graph: 'launches are replayed from a CUDA graph',
};

export function timingRows(timing: Timing): Row[] {
  const { mode, launchesPerSample, samplesUs, stoppedBy, discardedSamples, restored } = timing;
  const stop = stoppedBy === 'precision' ? 'until the median was precise' : 'until the time budget ran out';
  return rows({
    Mode: `${mode}: ${MODE_TEXTS[mode]}${launchesPerSample > 1 ? `, ${launchesPerSample} to a sample` : ''}`,
    Samples: `${formatCount(samplesUs.length)}, ${stop}${discardedSamples > 0 ? `; ${discardedSamples} discarded` : ''}`,
    'Warm-up': formatTime(timing.warmUpMs * 1000) + (timing.steady ? '' : ', not yet steady'),
    Floor: `${formatTime(timing.floorUs)} for an empty kernel, subtracted`,
    'Host time': `${formatTime(timing.hostUs)} to queue a launch, ${timing.gated ? 'not' : 'may be'} included`,
    Restored: restored.length > 0 && `${listWords(restored)}, before each sample`,
  });
}

export function referenceRows(result: Result): Row[] {
  const { reference } = result;
  if (!reference) return [];
  const { name, call, timing } = reference;
  const spread = timing?.belowUs === undefined && timing?.medianIntervalUs && ` (${intervalText(timing)})`;
  return rows({
    Reference: call ?? name,
    'Its time': timing && `${timeText(timing)}${spread || ''}, in alternation with the kernel`,
    'The kernel':
      !flawOf(result) && [ratioText(reference), precisionText(result.output)].filter(Boolean).join(' '),
  });
}

export function launchText({ launch, call }: Pick<Result, 'launch' | 'call'>): string {
  if (!launch) return '';
  const { instance, grid = [], block = [], sharedBytes, arguments: args } = launch;
  const values = args.map(({ value }) => value).join(', ');
  const used = (size: readonly number[]): number[] =>
    size.slice(
      0,
      Math.max(
        size.findLastIndex((each) => each > 1),
        0,
      ) + 1,
    );
  if (call?.hostFunction !== undefined) return `${call.hostFunction}(${values})`;
  if (call) return call.isLaunch ? `${instance}[${used(grid).join(', ')}](${values})` : instance;
  const sizes = [grid, block]
    .map(used)
    .map((size) => (size.length === 1 ? size[0] : `dim3(${size.join(', ')})`));
  return `${instance}<<<${[...sizes, ...(sharedBytes > 0 ? [sharedBytes] : [])].join(', ')}>>>(${values})`;
}

export function launchRows({ launch, variables, capture }: Result): Row[] {
  if (!launch) return [];
  return rows({
    Origin: launch.origin,
    Capture: capture && captureText(capture),
    Addresses: capture?.isMoved && 'moved, since those of the capture were in use',
    Variables: Object.entries(variables)
      .map(([name, value]) => `${name} = ${String(value)}`)
      .join(', '),
    Grid:
      launch.grid &&
      `${formatDim3(launch.grid)} block${volume(launch.grid) === 1 ? '' : 's'}${launch.cooperative ? ', cooperative' : ''}`,
    Block: launch.block && `${formatDim3(launch.block)} thread${volume(launch.block) === 1 ? '' : 's'}`,
    Cluster: launch.cluster && `${formatDim3(launch.cluster)} blocks`,
  });
}

export function resourceRows({ resources, launch }: Result): Row[] {
  if (!resources) return [];
  const { registers, staticSharedBytes, spillStoreBytes, occupancy } = resources;
  const { spillLoadBytes = 0, stackBytes = 0 } = resources;
  const launchShared = formatBytes(launch?.sharedBytes ?? 0);
  const limits = occupancy?.limitedBy.map((limit) =>
    limit === 'blocks' || limit === 'threads' ? `the ${limit} an SM can hold` : limit,
  );
  return rows({
    Registers: `${registers} per thread`,
    'Shared memory':
      staticSharedBytes === undefined
        ? `${launchShared} per block`
        : `${formatBytes(staticSharedBytes)} static${launch?.grid ? `, ${launchShared} dynamic` : ''}`,
    Spills:
      spillStoreBytes !== undefined &&
      (spillStoreBytes + spillLoadBytes > 0
        ? `${formatBytes(spillStoreBytes)} stored, ${formatBytes(spillLoadBytes)} loaded`
        : 'none'),
    Stack: stackBytes > 0 && `${formatBytes(stackBytes)} per thread`,
    Occupancy:
      occupancy &&
      `${formatPercent(occupancy.fraction)} at most, with ${plural(occupancy.blocksPerSm, 'block')} per SM`,
    'Limited by': limits && listWords(limits),
  });
}

export function environmentRows({ environment }: Result): Row[] {
  const { gpu, assumedGpu, driverVersion, compiler, python, node } = environment;
  return rows({
    GPU: gpu
      ? `${gpu.name}, ${gpu.smCount} SMs, ${formatBytes(gpu.l2Bytes)} L2`
      : assumedGpu && `none used; sizes are those of ${assumedGpu}`,
    Driver: gpu && `${driverVersion ? `${driverVersion}, ` : ''}for CUDA ${driverCudaText(gpu)}`,
    Node: node,
    ...stateTexts(environment),
    Compiler: compiler && `${compiler.name} ${compiler.version} for ${compiler.arch}`,
    Python: python && `${python.version} at ${python.executable}, with PyTorch ${python.torch}`,
    Flags: compiler?.flags.join(' '),
  });
}
