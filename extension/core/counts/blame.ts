// Picks the few lines whose counted waste costs the launch a real part of its time. They are shown unasked,
// so a doubtful line is left out.
import { sum } from '../aggregation';
import { volume } from '../launch/plan';
import {
  bySourceOrder,
  LEAST_SHARE,
  LEAST_TOLD_SHARE,
  LITTLE_TO_GAIN,
  wastedSectors,
  wastedWavefronts,
} from '../profile/lines';
import type { Result } from '../result/result';
import { PEAK_NAMES, usesTensorCores } from '../roofline/peaks';
import type { CountedLine, Counts } from './counts';
import { PASS_BYTES, SECTOR_BYTES, WARP_LANES } from './layout';

export type Fault = 'uncoalesced' | 'bank-conflicts' | 'idle-lanes' | 'local-memory';

export interface BlamedLine extends CountedLine {
  /** The costliest comes first. */
  readonly faults: readonly Fault[];
  /** The share of the launch's time that the faults are estimated to cost. It serves only to rank lines. */
  readonly cost: number;
}

const MAX_BLAMED_LINES = 4;
/** Below this share of all lanes, idle ones are the usual price of bounds checks and reductions. */
const LEAST_IDLE_SHARE = 1 / 3;
/** A line that fewer than two lanes run has elected one on purpose. */
const ELECTED_IDLE_SHARE = 1 - 2 / WARP_LANES;
/** A shorter launch is mostly latency, which busier lanes would not shorten. */
const LEAST_BUSY_US = 10;
/** A lane that spins runs many instructions, although it only waits. Inline assembly may hide such a loop. */
const MAY_WAIT = /\basm\b|__asm|barrier|mbar|wait|sync|sleep|atomic/i;

interface CountedLaunch {
  readonly result: Result;
  readonly counts: Counts;
  readonly timeUs: number;
  /** The cycles of all the SMs that had a block. */
  readonly smCycles: number;
}

/** Gives the share of the launch's time that a line's fault is estimated to cost, or 0 if it is not blamed. */
type Cost = (line: CountedLine) => number;
const NO_COST: Cost = () => 0;

const isAtLimit = ({ roofline }: Result): boolean => (roofline?.share ?? 0) >= LITTLE_TO_GAIN;

function uncoalescedCost({ result, counts, timeUs, smCycles }: CountedLaunch): Cost {
  const { sectors = 0, idealSectors = 0, readBytes = 0, writtenBytes = 0 } = counts;
  const { work, memoryUs = 0, computeUs = 0, peakGbps } = result.roofline ?? {};
  const wasted = sectors - idealSectors;
  if (wasted <= 0) return NO_COST;
  const unusedOf = (bytes: number): number =>
    Math.min(Math.max(bytes - idealSectors * SECTOR_BYTES, 0), wasted * SECTOR_BYTES);
  // A kernel that keeps the memory busy with bytes that no thread asked for is not at its limit.
  const usefulUs = work?.bytes ? memoryUs * (1 - unusedOf(work.bytes) / work.bytes) : memoryUs;
  if (isAtLimit(result) && Math.max(usefulUs, computeUs) >= LITTLE_TO_GAIN * timeUs) return NO_COST;
  // Those bytes take the memory's time, and so does waste that makes up most of the traffic. Any other wasted
  // sector is assumed to be in a cache, where it takes a cycle.
  const fetchedBytes = wasted > idealSectors ? wasted * SECTOR_BYTES : unusedOf(readBytes + writtenBytes);
  const fetchingUs = peakGbps ? fetchedBytes / peakGbps / 1e3 : 0;
  const costOfAll = Math.max(fetchingUs / timeUs, wasted / smCycles);
  return (line) =>
    wastedSectors(line) >= LEAST_SHARE * sectors ? (costOfAll * wastedSectors(line)) / wasted : 0;
}

function conflictCost({ result, counts: { wavefronts }, smCycles }: CountedLaunch): Cost {
  if (!wavefronts || isAtLimit(result)) return NO_COST;
  return (line) =>
    wastedWavefronts(line) >= LEAST_SHARE * wavefronts ? wastedWavefronts(line) / smCycles : 0;
}

function localCost({ result, counts, smCycles }: CountedLaunch): Cost {
  // The counts are of PTX. Without a stack, ptxas has moved the array into registers after all.
  if (result.resources?.stackBytes === 0 || isAtLimit(result)) return NO_COST;
  const { sectors = 0, wavefronts = 0, lines = [] } = counts;
  const allBytes =
    sectors * SECTOR_BYTES + wavefronts * PASS_BYTES + sum(lines.map(({ localBytes = 0 }) => localBytes));
  return ({ localBytes = 0 }) =>
    localBytes >= LEAST_SHARE * allBytes ? localBytes / PASS_BYTES / smCycles : 0;
}

function idleCost({ result, counts, timeUs }: CountedLaunch): Cost {
  const { roofline, launch, environment } = result;
  // Warps that feed tensor cores specialise by design, and Triton assigns its lanes itself.
  const isByDesign =
    environment.compiler?.name === 'Triton' ||
    PEAK_NAMES.some(
      (name) => usesTensorCores(name) && (counts.flopsByPeak?.[name] ?? roofline?.peaks?.includes(name)),
    );
  const waitsForMemory = (roofline?.memoryUs ?? 0) >= timeUs / 2;
  if (isByDesign || waitsForMemory || timeUs < LEAST_BUSY_US || isAtLimit(result)) return NO_COST;

  // The lanes that a block's last warp lacks are no line's fault.
  const threads = volume(launch?.block ?? [WARP_LANES, 1, 1]);
  const filledShare = threads / (WARP_LANES * Math.ceil(threads / WARP_LANES));
  const idleOf: Cost = ({ idleLaneShare, instructionShare, wavefronts, text }) => {
    // Ever fewer lanes on shared memory are the tail of a reduction or a scan.
    const isExpected = idleLaneShare > ELECTED_IDLE_SHARE || Boolean(wavefronts) || MAY_WAIT.test(text);
    return isExpected ? 0 : instructionShare * Math.max(1 - (1 - idleLaneShare) / filledShare, 0);
  };
  if (sum((counts.lines ?? []).map(idleOf)) < LEAST_IDLE_SHARE) return NO_COST;
  return (line) => (idleOf(line) >= LEAST_SHARE ? idleOf(line) : 0);
}

const COSTS: readonly (readonly [Fault, (launch: CountedLaunch) => Cost])[] = [
  ['uncoalesced', uncoalescedCost],
  ['bank-conflicts', conflictCost],
  ['idle-lanes', idleCost],
  ['local-memory', localCost],
];

/** In source order. Empty without counts, or without a time to weigh them against. */
export function blamedLines(result: Result): BlamedLine[] {
  const { counts, timing, launch } = result;
  if (!counts?.lines || !timing || timing.belowUs !== undefined) return [];
  const { gpu, smClockMhz } = result.environment;
  if (!gpu) return [];
  const busySms = Math.min(gpu.smCount, volume(launch?.grid ?? [gpu.smCount, 1, 1]));
  const timeUs = timing.medianUs;
  const smCycles = timeUs * (smClockMhz ?? gpu.smClockKhz / 1000) * busySms;
  if (!(smCycles > 0)) return [];

  const costs = COSTS.map(([fault, costIn]) => ({
    fault,
    costOf: costIn({ result, counts, timeUs, smCycles }),
  }));
  return counts.lines
    .map((line) => {
      const found = costs
        .map(({ fault, costOf }) => ({ fault, cost: costOf(line) }))
        .filter(({ cost }) => cost >= LEAST_TOLD_SHARE)
        .sort((a, b) => b.cost - a.cost);
      return { line, faults: found.map(({ fault }) => fault), cost: sum(found.map(({ cost }) => cost)) };
    })
    .filter(({ faults }) => faults.length > 0)
    .sort((a, b) => b.cost - a.cost)
    .slice(0, MAX_BLAMED_LINES)
    .map(({ line, faults, cost }) => ({ ...line, faults, cost }))
    .sort(bySourceOrder);
}
