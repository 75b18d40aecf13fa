// What a launch touches, as far as the threads at the corners of its grid show.
import type { Goal, Site } from '../host/site';
import { callFunction, givenOf } from '../machine/calls';
import { Exit, OutOfSteps } from '../machine/machine';
import { construct } from '../machine/objects';
import { literal, valueWith, variable, type Term } from '../machine/terms';
import { DIM3 } from '../machine/types';
import { type Buffer, type Type, type Value } from '../machine/values';
import { Findings, Thread } from './thread';

export const AXES = ['x', 'y', 'z'] as const;

/** The most work for a launch whose sizes are chosen here, in interpreter steps: about a naive matmul of 4096³. */
export const MAX_WORK = 1e13;

export type Largest = (buffer: Buffer, element: Type) => number;
export type Shaped = Site & { readonly grid: readonly Term[]; readonly block: readonly Term[] };

type Corner = readonly [block: readonly number[], thread: readonly number[]];

/** The last block may be partly outside the data, so the one before it counts too. */
function cornersOf({ grid, block }: Shaped): Corner[] {
  const last = (sizes: readonly Term[], back = 1): number[] =>
    sizes.map(({ value }) => Math.max(value - back, 0));
  const origin = [0, 0, 0];
  const corners: Corner[] = [
    [last(grid), last(block)],
    [last(grid, 2), last(block)],
    [last(grid), origin],
    [origin, origin],
    [origin, last(block)],
  ];
  return [...new Map(corners.map((corner) => [corner.join(), corner])).values()];
}

/** Interprets one thread, and returns how many places it touched. */
function follow(
  { kernel, modules }: Goal,
  site: Shaped,
  [block, own]: Corner,
  largest: Largest,
  findings: Findings,
): number {
  const indices = (name: string, at: readonly number[]): Term[] =>
    AXES.map((axis, i) =>
      variable(`${name}.${axis}`, literal(at[i] ?? 0), { key: `${name}.${axis}`, kind: 'fixed' }),
    );
  const plain = (sizes: readonly Term[]): Term[] => sizes.map(({ value }) => literal(value));
  const place = {
    blockIdx: indices('blockIdx', block),
    threadIdx: indices('threadIdx', own),
    gridDim: plain(site.grid),
    blockDim: plain(site.block),
  };
  const thread = new Thread(modules, findings, largest, site.symbols, place);
  for (const [name, sizes] of Object.entries(place))
    thread.builtIns.set(name, { value: construct(thread, DIM3, sizes), type: DIM3 });
  const templateArguments = givenOf(site.templateArguments);
  try {
    callFunction(
      thread,
      {
        kind: 'function',
        name: kernel.name,
        overloads: [kernel],
        templateArguments,
      },
      site.args,
    );
  } catch (error) {
    if (!(error instanceof OutOfSteps || error instanceof Exit)) throw error;
    findings.isComplete = false;
    findings.isCutShort ||= error instanceof OutOfSteps;
    findings.failsAssertion ||= error instanceof Exit;
  }
  findings.steps = Math.max(findings.steps, thread.steps + thread.skippedSteps);
  return thread.touches;
}

export function footprintOf(goal: Goal, site: Shaped, largest: Largest): Findings {
  const findings = new Findings();
  const touches = (corner: Corner): number =>
    findings.isCutShort ? 0 : follow(goal, site, corner, largest, findings);
  const corners = cornersOf(site);
  const [atEnd] = corners.map(touches);
  if (atEnd !== 0) return findings;

  // A bounds check stopped the last thread, so search for the last thread that passes it, one axis at a time.
  const at = [0, 0, 0];
  const cornerAt = (): Corner => {
    const sizes = site.block.map(({ value }) => value);
    return [
      at.map((index, i) => Math.floor(index / (sizes[i] ?? 1))),
      at.map((index, i) => index % (sizes[i] ?? 1)),
    ];
  };
  for (const i of touches(cornerAt()) > 0 ? at.keys() : []) {
    let [low, high] = [0, (site.grid[i]?.value ?? 1) * (site.block[i]?.value ?? 1)];
    while (high - low > 1) {
      at[i] = Math.floor((low + high) / 2);
      if (touches(cornerAt()) > 0) low = at[i];
      else high = at[i];
    }
    at[i] = low;
  }
  return findings;
}

/** The same launch with one of its variables doubled. */
export function withDoubled(site: Shaped, { choice, value }: Term): Shaped {
  return withValues(site, new Map(choice ? [[choice.key, 2 * value]] : []));
}

/** The same launch with other values for some choices. */
export function withValues(site: Shaped, changed: ReadonlyMap<string, number>): Shaped {
  const again = (term: Term): Term => literal(valueWith(term, changed), term.isFloat);
  const inValue = (own: Value): Value => {
    if (own.kind === 'number') return again(own);
    if (own.kind === 'pointer') return { ...own, offset: own.offset && again(own.offset) };
    if (own.kind !== 'struct') return own;
    return {
      ...own,
      fields: new Map([...own.fields].map(([name, cell]) => [name, { ...cell, value: inValue(cell.value) }])),
    };
  };
  return {
    ...site,
    grid: site.grid.map(again),
    block: site.block.map(again),
    args: site.args.map(inValue),
    templateArguments: site.templateArguments.map((own) => own && inValue(own)),
  };
}
