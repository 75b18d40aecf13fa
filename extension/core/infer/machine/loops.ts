// Interprets loops. A long loop is run twice, and then skips ahead to its last iteration.
import type { Syntax } from '../parsing/syntax';
import type { Jump, Machine } from './machine';
import { literal, type Term } from './terms';
import { truthOf, UNKNOWN, type Cell, type Value } from './values';

const MAX_ITERATIONS = 64;
/** Enough for a program that tries a few block sizes in turn. */
const MAX_LAUNCHING_ITERATIONS = 12;
const MAX_SKIP = 2 ** 44;

type Written = ReadonlyMap<Cell, Value>;

function positionOf(value: Value | undefined): number {
  if (value?.kind === 'number') return value.value;
  return value?.kind === 'pointer' ? (value.offset?.value ?? NaN) : value?.kind === 'cells' ? value.at : NaN;
}

function movedBy(value: Value, distance: number): Value {
  const moved = (term: Term): Term => ({
    ...literal(term.value + distance, term.isFloat),
    sources: term.sources,
  });
  if (value.kind === 'number') return moved(value);
  if (value.kind === 'cells') return { ...value, at: value.at + distance };
  return value.kind === 'pointer' ? { ...value, offset: value.offset && moved(value.offset) } : value;
}

export function forget(cell: Cell): void {
  cell.value =
    cell.value.kind === 'pointer'
      ? { ...cell.value, offset: undefined }
      : cell.value.kind === 'struct' || cell.value.kind === 'tensor'
        ? cell.value
        : UNKNOWN;
}

/**
 * Advances the variables that changed by the same step in two iterations to their values in the last
 * iteration, and forgets the other changed variables. Returns the number of iterations skipped, or undefined
 * if the condition depends on a variable without a constant step.
 */
function skipAhead(
  first: Written,
  second: Written,
  holds: () => boolean | undefined,
  least: number,
): number | undefined {
  const now = [...second].map(([cell, before]) => {
    const step = positionOf(cell.value) - positionOf(before);
    return {
      cell,
      value: cell.value,
      step: step === positionOf(before) - positionOf(first.get(cell)) ? step : undefined,
    };
  });
  const moveTo = (count: number): void => {
    for (const { cell, value, step } of now) {
      cell.value = step ? movedBy(value, count * step) : value;
      if (step === undefined) forget(cell);
    }
  };
  const holdsAt = (count: number): boolean | undefined => (moveTo(count), holds());
  const isEven = holdsAt(0) !== undefined && holdsAt(MAX_SKIP) === false;
  let low = 0;
  if (isEven && holdsAt(least)) {
    let high = least + 1;
    for (low = least; holdsAt(high); high *= 2) low = high;
    while (high - low > 1) {
      const middle = Math.floor((low + high) / 2);
      if (holdsAt(middle)) low = middle;
      else high = middle;
    }
  }
  if (low > 0) moveTo(low);
  else for (const { cell, value } of now) cell.value = value;
  return isEven ? low : undefined;
}

export function runLoop(machine: Machine, node: Syntax, condition: () => Value, iteration: () => Jump): Jump {
  const launches = machine.leadsToKernel(node);
  return machine.inLoop(node, () => {
    let previous: Written = new Map();
    let isIrregular = false;
    for (let i = 0; i < (launches ? MAX_LAUNCHING_ITERATIONS : MAX_ITERATIONS); i++) {
      const isRepeat = machine.watchIteration?.();
      const stepsBefore = machine.steps + machine.skippedSteps;
      const [{ truth, jump }, written] = machine.watching(() => {
        const value = i === 0 && node.type === 'do_statement' ? literal(1) : condition();
        machine.noteLoopCondition(value, isIrregular);
        const holds = truthOf(value);
        return {
          truth: holds,
          jump: holds === false || (holds === undefined && i > 0) ? undefined : iteration(),
        };
      });
      if (truth === false) return undefined;
      if (truth === undefined) {
        for (const cell of [...previous.keys(), ...written.keys()]) forget(cell);
        return undefined;
      }
      if (jump && jump !== 'continue') return jump === 'break' ? undefined : jump;
      if (isRepeat?.()) return undefined;
      if (i === 1 && !launches) {
        const cost = machine.steps + machine.skippedSteps - stepsBefore;
        const skipped = skipAhead(previous, written, () => truthOf(condition()), machine.shortLoop);
        machine.skippedSteps += cost * (skipped ?? 0);
        // A loop of launches computes nothing that a later launch uses.
        isIrregular = skipped === undefined && !node.text.includes('<<<');
      }
      previous = written;
    }
    for (const cell of previous.keys()) forget(cell);
    return undefined;
  });
}
