// Adds up what was counted for each instruction by the user's source lines, and picks the costliest.
import { ownPlaces, type Instruction } from '../assembly/listing';
import type { Place } from '../result/failure';
import { opcodeOf, topStalls, type CountedInstruction } from './pages';
import type { Accesses, CostlyLine } from './profile';

const MAX_LINES = 8;
const MAX_TEXT_CHARACTERS = 200;
/** With fewer samples, a line's share of them would be mostly noise. */
const LEAST_SAMPLES = 100;
/** A line matters from this share of the kernel's samples, accesses or instructions. */
export const LEAST_SHARE = 0.1;
/** A launch that reaches this share of the hardware's limit cannot get much faster. */
export const LITTLE_TO_GAIN = 0.8;
/**
 * The least waste that is reported. A row that starts between two sectors takes a quarter more, which is too
 * little to act on.
 */
const WASTEFUL = 1.3;

const overIdeal = (actual = 0, ideal = 0): number | undefined =>
  ideal > 0 && actual / ideal >= WASTEFUL ? actual / ideal : undefined;

/** The sectors used over the ideal number, if that ratio is large enough to matter. */
export const sectorWaste = (of: Accesses): number | undefined => overIdeal(of.sectors, of.idealSectors);
export const bankWaste = (of: Accesses): number | undefined => overIdeal(of.wavefronts, of.idealWavefronts);

/** The sectors beyond the ideal number, or 0 if they are too few to matter. */
export const wastedSectors = (of: Accesses): number =>
  sectorWaste(of) ? (of.sectors ?? 0) - (of.idealSectors ?? 0) : 0;
export const wastedWavefronts = (of: Accesses): number =>
  bankWaste(of) ? (of.wavefronts ?? 0) - (of.idealWavefronts ?? 0) : 0;

/** A smaller share of the samples or of the time is not mentioned. */
export const LEAST_TOLD_SHARE = 0.05;

export const bySourceOrder = (a: Place, b: Place): number => a.file.localeCompare(b.file) || a.line - b.line;

const isTelling = (line: CostlyLine): boolean =>
  (sectorWaste(line) ?? bankWaste(line)) !== undefined || (line.share ?? 0) >= LEAST_TOLD_SHARE;

function totalOf(instructions: readonly CountedInstruction[]): Record<keyof Accesses | 'samples', number> {
  const sum = (count: (instruction: CountedInstruction) => number): number =>
    instructions.reduce((total, instruction) => total + count(instruction), 0);
  return {
    sectors: sum((each) => each.sectors),
    idealSectors: sum((each) => each.idealSectors),
    wavefronts: sum((each) => each.wavefronts),
    idealWavefronts: sum((each) => each.idealWavefronts),
    samples: sum(({ stalls }) => [...stalls.values()].reduce((a, b) => a + b, 0)),
  };
}

function commonestStall(instructions: readonly CountedInstruction[]): string | undefined {
  const weights = new Map<string, number>();
  for (const [reason, samples] of instructions.flatMap(({ stalls }) => [...stalls]))
    weights.set(reason, (weights.get(reason) ?? 0) + samples);
  return topStalls(weights)[0]?.reason;
}

/** The lines with a large share of the samples, or that waste one of `all` accesses, in source order. */
export function costliestOf(lines: readonly CostlyLine[], all: Accesses): CostlyLine[] {
  const weightOf = (line: CostlyLine): number =>
    Math.max(
      line.share ?? 0,
      all.sectors ? wastedSectors(line) / all.sectors : 0,
      all.wavefronts ? wastedWavefronts(line) / all.wavefronts : 0,
    );
  return lines
    .toSorted((a, b) => weightOf(b) - weightOf(a))
    .filter((line, i) => weightOf(line) >= LEAST_SHARE || (i === 0 && isTelling(line)))
    .slice(0, MAX_LINES)
    .sort(bySourceOrder);
}

/**
 * The costliest lines of a profile. An inlined instruction counts for the innermost line that is the user's.
 * Undefined if the disassembled code is not the code that was profiled.
 */
export function costlyLines(
  counted: readonly CountedInstruction[],
  disassembled: readonly Instruction[],
  sources: Record<string, string>,
): CostlyLine[] | undefined {
  const byOffset = new Map(disassembled.map((instruction) => [instruction.offset, instruction]));
  const own = ownPlaces(sources);
  const byLine = new Map<string, { place: Place; instructions: CountedInstruction[] }>();
  for (const instruction of counted) {
    const known = instruction.offset === undefined ? undefined : byOffset.get(instruction.offset);
    if (!known) continue;
    if (opcodeOf(known.text) !== opcodeOf(instruction.text)) return undefined;
    const [place] = own(known.places);
    if (!place) continue;
    const key = `${place.line} ${place.file}`;
    const line = byLine.get(key) ?? { place, instructions: [] };
    byLine.set(key, line);
    line.instructions.push(instruction);
  }
  if (byLine.size === 0) return undefined;

  const all = totalOf(counted);
  const lines = [...byLine.values()].map(({ place: { file, line }, instructions }) => {
    const { samples, ...accesses } = totalOf(instructions);
    const share = all.samples >= LEAST_SAMPLES ? samples / all.samples : undefined;
    const stall = share ? commonestStall(instructions) : undefined;
    return { file, line, text: '', share, stall, ...accesses };
  });
  const textAt = ({ file, line }: Place): string =>
    (sources[file]?.split('\n', line)[line - 1] ?? '').trim().slice(0, MAX_TEXT_CHARACTERS);
  return costliestOf(lines, all).map((found) => ({ ...found, text: textAt(found) }));
}
