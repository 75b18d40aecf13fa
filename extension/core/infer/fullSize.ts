// Finds values that make a launch fill the GPU, when the program's own size is a toy.
import type { Buffers, Recipe } from './buffers';
import { MAX_WORK, type Shaped } from './device/footprint';
import type { Goal } from './host/site';
import { choicesIn, valueWith, type Term } from './machine/terms';
import { sizeOf, type Buffer } from './machine/values';

/** With several waves of blocks, the start and the tail of the launch matter little. */
const WAVES = 4;
const MAX_BUFFER_BYTES = 1 << 30;
const MAX_DOUBLINGS = 24;
const MAX_GRID_HEIGHT = 65535;

export interface FullSize {
  readonly values: ReadonlyMap<Term, number>;
  readonly blocks: number;
}

type Changed = ReadonlyMap<string, number>;

const volumeWith = (sizes: readonly Term[], changed: Changed = new Map()): number =>
  sizes.reduce((product, size) => product * valueWith(size, changed), 1);

const scaled = (variables: readonly Term[], factor: number): Changed =>
  new Map(variables.map(({ choice, value }) => [choice?.key ?? '', factor * value]));

/**
 * Doubles the variables that the grid grows with. There is no answer unless the host code's conditions still
 * hold, and the threads touch more memory and stay inside their buffers.
 */
export function fullSizeOf(
  { limits }: Goal,
  site: Shaped,
  buffers: Buffers,
  recipes: ReadonlyMap<Buffer, Recipe>,
): FullSize | undefined {
  const { grid, block, sharedBytes, templateArguments, decisions } = site;
  if (!limits || volumeWith(grid) >= limits.smCount) return undefined;
  const shape = [...block, sharedBytes, ...templateArguments].flatMap((value) =>
    value?.kind === 'number' ? choicesIn(value) : [],
  );
  const variables = [...new Set(grid.flatMap(choicesIn))].filter(
    (variable) =>
      !variable.isFloat &&
      !shape.includes(variable) &&
      !buffers.pinned.has(variable) &&
      volumeWith(grid, scaled([variable], 2 ** 12)) > volumeWith(grid),
  );
  const blocksPerSm = Math.min(Math.floor(limits.maxThreadsPerSm / volumeWith(block)), limits.maxBlocksPerSm);
  const factor = Array.from({ length: MAX_DOUBLINGS }, (_, i) => 2 << i).find(
    (each) => volumeWith(grid, scaled(variables, each)) >= WAVES * limits.smCount * blocksPerSm,
  );
  if (factor === undefined) return undefined;

  const changed = scaled(variables, factor);
  const isAllowed =
    decisions.every(({ condition }) => (valueWith(condition, changed) !== 0) === (condition.value !== 0)) &&
    grid.slice(1).every((size) => valueWith(size, changed) <= MAX_GRID_HEIGHT) &&
    [...recipes.values()].every(
      ({ count, element }) => valueWith(count, changed) * sizeOf(element).value <= MAX_BUFFER_BYTES,
    );
  const findings = isAllowed ? buffers.findingsWith(changed, recipes) : undefined;
  if (!findings || findings.failsAssertion || findings.isCutShort) return undefined;
  const blocks = volumeWith(grid, changed);
  const touchesMore = [...findings.uses].some(
    ([buffer, { endBytes }]) =>
      endBytes > (factor / 2) * (buffers.findings.uses.get(buffer)?.endBytes ?? Infinity),
  );
  if (!touchesMore || findings.steps * blocks * volumeWith(block) > MAX_WORK) return undefined;
  return { values: new Map(variables.map((variable) => [variable, factor * variable.value])), blocks };
}
