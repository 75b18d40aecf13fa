// What is said about the costliest lines, from the counts and from a profile. The editor's marks, the panel
// and the terminal all show these.
import { bankWaste, bySourceOrder, sectorWaste } from '../profile/lines';
import type { CostlyLine } from '../profile/profile';
import { lineText } from '../profile/wording';
import { formatBytes, formatCount, formatPercent, formatTimes } from '../result/format';
import type { Result } from '../result/result';
import { blamedLines, type Fault } from './blame';
import type { CountedLine } from './counts';

/** What happens, and what usually helps. */
interface Advice {
  readonly sentence: string;
  readonly remedy: string;
}

export interface LineNote {
  readonly file: string;
  readonly line: number;
  /** The line's source text. */
  readonly text: string;
  /** The few words that stand beside the line. */
  readonly brief: string;
  /** One for each of the line's faults. */
  readonly advice: readonly Advice[];
}

const REMEDIES: Record<Fault, string> = {
  uncoalesced: 'Give neighbouring threads neighbouring addresses, or pass the data through shared memory.',
  'bank-conflicts': 'Pad the rows, or swizzle the index.',
  'idle-lanes': "Give a warp's threads work that takes the same branches and as many steps.",
  'local-memory':
    'Index the array only by constants, as in a fully unrolled loop, or put it in shared memory.',
};

/** Triton gives its user no threads and no shared memory to arrange. */
const TRITON_REMEDIES: Partial<Record<Fault, string>> = {
  uncoalesced: 'Make the block contiguous in memory along one of its axes.',
  'bank-conflicts': "Try other block shapes or `num_warps`, from which Triton chooses the data's layout.",
  'local-memory': 'Try smaller blocks, or more warps.',
};

function sentenceOf(fault: Fault, line: Partial<CountedLine>): string {
  const { sectors = 0, idealSectors = 0, requests, idleLaneShare = 0, instructionShare = 0 } = line;
  const each = (total: number): string => formatCount(Number((total / (requests ?? 1)).toFixed(1)));
  switch (fault) {
    case 'uncoalesced':
      return requests
        ? `A warp's access touches ${each(sectors)} sectors of 32 bytes, where ${each(idealSectors)} would do.`
        : "A warp's addresses are not adjacent, so it uses only part of each 32-byte sector.";
    case 'bank-conflicts':
      return `A warp's threads meet in the same bank of shared memory, which takes ${formatTimes(bankWaste(line) ?? 1)} the passes.`;
    case 'idle-lanes':
      return `The line has ${formatPercent(instructionShare)} of the instructions, and ${formatPercent(idleLaneShare)} of the lanes have branched away from it.`;
    case 'local-memory':
      return 'An array on this line is in local memory instead of registers.';
  }
}

function briefOf(fault: Fault, line: CountedLine): string {
  const { sectors, idealSectors, wavefronts, idealWavefronts, idleLaneShare, localBytes = 0 } = line;
  switch (fault) {
    case 'uncoalesced':
      return lineText({ sectors, idealSectors });
    case 'bank-conflicts':
      return lineText({ wavefronts, idealWavefronts });
    case 'idle-lanes':
      return `divergent: ${formatPercent(idleLaneShare)} of the lanes idle`;
    case 'local-memory':
      return `local memory: ${formatBytes(localBytes)} moved`;
  }
}

const accessFaultsOf = (line: CostlyLine): Fault[] => [
  ...(sectorWaste(line) ? ['uncoalesced' as const] : []),
  ...(bankWaste(line) ? ['bank-conflicts' as const] : []),
];

/** In source order. Where a profile has lines, they alone speak for sectors and banks. */
export function lineNotes(result: Result): LineNote[] {
  const { profile, timing } = result;
  if (!timing) return [];
  const isTriton = result.environment.compiler?.name === 'Triton';
  const adviceOn = (fault: Fault, line: Partial<CountedLine>): Advice => ({
    sentence: sentenceOf(fault, line),
    remedy: (isTriton ? TRITON_REMEDIES[fault] : undefined) ?? REMEDIES[fault],
  });
  const notes: LineNote[] = [];
  const add = ({ file, line, text }: CostlyLine, brief: string, advice: readonly Advice[]): void => {
    const index = notes.findIndex((note) => note.file === file && note.line === line);
    const [earlier] = index < 0 ? [] : notes.splice(index, 1);
    notes.push({
      ...{ file, line, text },
      brief: earlier ? `${earlier.brief} · ${brief}` : brief,
      advice: [...(earlier?.advice ?? []), ...advice],
    });
  };

  for (const line of profile?.lines ?? []) {
    const advice = accessFaultsOf(line).map((fault) => adviceOn(fault, line));
    add(line, lineText(line, profile?.counters), advice);
  }
  for (const line of blamedLines(result)) {
    const faults = line.faults.filter((fault) => !(profile?.lines && accessFaultsOf(line).includes(fault)));
    for (const fault of faults) add(line, briefOf(fault, line), [adviceOn(fault, line)]);
  }
  return notes.sort(bySourceOrder);
}

/** The note with a remedy whose line costs most: by its counted waste, or else by its share of the samples. */
export function costliestNote(result: Result): LineNote | undefined {
  const [blamed, sampled] = [blamedLines(result), result.profile?.lines ?? []];
  const isAt = (note: LineNote) => (each: CostlyLine) => each.file === note.file && each.line === note.line;
  const costOf = (note: LineNote): number => blamed.find(isAt(note))?.cost ?? 0;
  const shareOf = (note: LineNote): number => sampled.find(isAt(note))?.share ?? 0;
  return lineNotes(result)
    .filter(({ advice }) => advice.length > 0)
    .sort((a, b) => costOf(b) - costOf(a) || shareOf(b) - shareOf(a))[0];
}
