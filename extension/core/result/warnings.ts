import type { Gpu, Health, Limits } from '../gpu/gpu';
import type { Probed } from '../gpu/probes';
import { sharingWarnings } from '../gpu/sharing';
import { throttleWarnings } from '../gpu/throttling';
import { volume, type Allocation, type Geometry } from '../launch/plan';
import type { Outcome } from '../protocol/worker';
import { findTwoPeaks, unevennessOf } from '../statistics/shape';
import { formatPercent, formatTime, listWords, plural } from './format';
import type { Inference, Result, Timing, Warning } from './result';

const NOISY_SPREAD = 0.05;
/** Launch jitter alone spreads samples by less than this. */
const JITTER_US = 0.5;
const IMPRECISE_SHARE = 0.02;

/** Collects the warnings whose conditions hold. */
export function warnings(
  ...candidates: [applies: unknown, kind: Warning['kind'], message: string, remedy: string][]
): Warning[] {
  return candidates
    .filter(([applies]) => applies)
    .map(([, kind, message, remedy]) => ({ kind, message, remedy }));
}

export const quoted = (names: readonly string[]): string => listWords(names.map((name) => `\`${name}\``));

export function launchWarnings(facts: {
  geometry: Pick<Geometry, 'grid'>;
  limits: Limits | undefined;
  fullSize?: Inference['fullSize'];
  unsetConstants: readonly string[];
  unusedMacros: readonly string[];
}): Warning[] {
  const { fullSize, unsetConstants, unusedMacros } = facts;
  const blocks = volume(facts.geometry.grid);
  const smCount = facts.limits?.smCount ?? 0;
  return warnings(
    [
      blocks < smCount,
      'small-grid',
      `The grid has ${plural(blocks, 'block')} for ${smCount} SMs, so part of the GPU is idle.`,
      fullSize
        ? `Set ${quoted(fullSize.set)} for ${plural(fullSize.blocks, 'block')}, unless latency is what you measure.`
        : 'Use a larger problem or smaller blocks, unless latency is what you measure.',
    ],
    [
      unsetConstants.length,
      'constant-unset',
      `Nothing fills the constant memory ${quoted(unsetConstants)}, so it is all zero.`,
      `Fill it with \`global.${unsetConstants[0] ?? ''} = ...\`.`,
    ],
    [
      unusedMacros.length,
      'macro-unused',
      `The source and its own headers never mention ${quoted(unusedMacros)}.`,
      'Check the name after `define.`.',
    ],
  );
}

export function outputWarnings(allocations: readonly Allocation[], outcome: Outcome): Warning[] {
  const buffers = allocations.map((allocation, i) => ({ ...allocation, ...outcome.buffers[i] }));
  const withNan = buffers.filter(({ newNanCount }) => newNanCount);
  const partial = buffers.filter(
    ({ written, poisonCount, fill }) => written && poisonCount && fill.kind === 'poison',
  );
  const counts = (list: typeof buffers, key: 'newNanCount' | 'poisonCount'): string =>
    listWords(list.map((buffer) => `${plural(buffer[key] ?? 0, 'value')} of \`${buffer.name}\``));
  return warnings(
    [
      buffers.some(({ symbol }) => !symbol) && !buffers.some(({ written }) => written),
      'wrote-nothing',
      'The launch changed none of its buffers.',
      'Check the sizes and guards, and that the inputs do not give zeros into zeros. `empty(n)` shows every write.',
    ],
    [
      withNan.length,
      'nan-output',
      `The launch wrote NaN to ${counts(withNan, 'newNanCount')}.`,
      'Check the range of the inputs, and use `zeros` for a buffer that the kernel adds to.',
    ],
    [
      partial.length,
      'partly-written',
      `The launch left ${counts(partial, 'poisonCount')} unwritten.`,
      'Check that the grid covers the output.',
    ],
    [
      outcome.repeatChanges,
      'batch-changes-result',
      'A second launch on the same buffers gives another result, and a batch restores them only once.',
      'Use the cold or hot mode if the time depends on the data.',
    ],
  );
}

/** Warns only if the kernel did print, since a `printf` that is never reached costs little. */
export function printingWarnings(ptx: string, hasLogged: boolean): Warning[] {
  return warnings([
    hasLogged && /\bvprintf\b/.test(ptx),
    'prints',
    'The kernel prints, which is part of its time. The log has the start of what it printed.',
    'Take the printing out, or put it behind a condition that is false while you time.',
  ]);
}

export function timingWarnings(timing: Timing): Warning[] {
  const { medianUs, medianIntervalUs, belowUs, resolutionUs, samplesUs } = timing;
  const resolved = belowUs === undefined;
  const leastUs = Math.max(JITTER_US, 2 * resolutionUs);
  const peaks = resolved ? findTwoPeaks(samplesUs, Math.max(leastUs, 0.02 * medianUs)) : undefined;
  const spreadUs = timing.p80Us - timing.p20Us;
  const noisy = resolved && !peaks && spreadUs > Math.max(leastUs, NOISY_SPREAD * medianUs);
  const [lowUs, highUs] = medianIntervalUs ?? [-Infinity, Infinity];
  const imprecise =
    resolved &&
    timing.stoppedBy === 'budget' &&
    highUs - lowUs > Math.max(leastUs, IMPRECISE_SHARE * medianUs);
  const uneven = unevennessOf(timing);
  return warnings(
    [
      uneven,
      'uneven-work',
      `${formatPercent(uneven?.share ?? 0)} of the samples take far longer than the rest, so the mean is ${formatTime(uneven?.meanUs ?? 0)}. The median leaves that work out, and earns no speed-up.`,
      'Make every call do the same work, or time a whole cycle of calls as one. Another process on the GPU can cause this too.',
    ],
    [
      !resolved,
      'below-resolution',
      'The kernel cannot be told from an empty one.',
      'Use a larger problem, or the graph mode.',
    ],
    [
      !timing.gated,
      'ungated',
      "The launches could not be queued ahead, so the host's delays may be in the samples.",
      'Run it again when the machine is less busy.',
    ],
    [
      peaks,
      'two-peaked',
      `The samples gather around ${listWords(peaks?.map(formatTime) ?? [])}, so the median hides one of them.`,
      'Look at the samples in order: a step means a clock change or another process.',
    ],
    [
      noisy,
      'noisy',
      `p20 and p80 are ${formatPercent(spreadUs / medianUs)} of the median apart.`,
      'Check for other work on the GPU, and treat smaller differences as noise.',
    ],
    [
      imprecise,
      'imprecise',
      `The time budget ran out after ${plural(samplesUs.length, 'sample')}, with the median still uncertain.`,
      'Raise the time budget.',
    ],
    [
      !timing.steady && !noisy && !imprecise,
      'unsteady',
      'The time or the clock was still changing when the warm-up ended.',
      'Set a minimum time to get a sustained figure.',
    ],
  );
}

export function gpuWarnings(
  gpu: Gpu,
  health: Health,
  state: Result['environment'],
  probed: Probed,
): Warning[] {
  return [...throttleWarnings(gpu, health, state, probed), ...sharingWarnings(health, probed)];
}
