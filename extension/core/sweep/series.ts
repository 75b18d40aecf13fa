// Sorts the points of a sweep into the lines of a chart.
import { groupBy } from '../aggregation';
import type { Result, Variable } from '../result/result';
import { givenFlops } from '../roofline/limit';
import { problemKey, valueTexts, type Dimension } from './dimensions';

/** A result and its index in the sweep. */
export type Entry = readonly [index: number, result: Result];

export interface Line {
  /** Unique among the lines. */
  readonly label: string;
  /** The values of the other dimensions, which the label is made of. */
  readonly parts: readonly string[];
  /** The parts of the label that say how the problem is solved. */
  readonly configuration: string;
  readonly problem: string;
  /** A reference's line shows the reference of each of its results. */
  readonly isReference: boolean;
  readonly first: Result;
  readonly byX: ReadonlyMap<Variable, Entry>;
}

/** The x value of every point when there is no x axis. */
export const NO_X = '';

/**
 * One line for each kernel and combination of the other axes. A kernel without a value of `x` gets a level
 * line.
 */
export function linesOf(results: readonly Result[], dimensions: readonly Dimension[], x?: Dimension): Line[] {
  const others = dimensions.filter((dimension) => dimension !== x);
  const sweptBy = (result: Result): Dimension[] => others.filter(({ isSwept }) => isSwept(result));
  const groups = groupBy<Entry, string>(results.entries(), ([, result]) =>
    valueTexts(result, sweptBy(result)).join(', '),
  );
  return [...groups].flatMap(([label, entries]): Line[] => {
    const first = entries[0]?.[1];
    if (!first) return [];
    const byX = new Map<Variable, Entry>();
    for (const entry of entries) {
      const value = x ? x.of(entry[1]) : NO_X;
      for (const at of value === undefined ? (x?.values ?? []) : [value]) byX.set(at, entry);
    }
    const solving = sweptBy(first).filter(({ setsProblem }) => !setsProblem);
    return [
      {
        label: label || first.kernel,
        parts: valueTexts(first, sweptBy(first)),
        configuration: valueTexts(first, solving).join(', '),
        problem: problemKey(first, others),
        isReference: false,
        first,
        byX,
      },
    ];
  });
}

/**
 * Whether two points ran the same reference. A reference kernel is launched with the point's variables, so an
 * axis may change it too.
 */
function isSameRun(a: Result, b: Result): boolean {
  const agree = (one?: number, other?: number): boolean =>
    one === undefined || other === undefined || one === other;
  return (
    a.reference?.call === b.reference?.call &&
    agree(a.point?.group, b.point?.group) &&
    agree(givenFlops(a.roofline), givenFlops(b.roofline))
  );
}

interface SharedReference {
  readonly name: string;
  readonly line: Line;
  parts: readonly string[];
  readonly runs: Map<Variable, Entry[]>;
}

const referenceUs = ([, { reference }]: Entry): number => reference?.timing?.medianUs ?? 0;

/** One line for each distinct reference. If several points timed it, the middle time is shown. */
export function referenceLinesOf(lines: readonly Line[]): Line[] {
  const byProblem = new Map<string, SharedReference[]>();
  for (const line of lines) {
    const timed = [...line.byX].filter(([, [, { reference }]]) => reference?.timing);
    const name = timed[0]?.[1][1].reference?.name;
    if (name === undefined) continue;
    const candidates = byProblem.get(name + line.problem) ?? [];
    byProblem.set(name + line.problem, candidates);
    let shared = candidates.find(({ runs }) =>
      timed.every(([at, [, result]]) => isSameRun(result, runs.get(at)?.[0]?.[1] ?? result)),
    );
    if (!shared) candidates.push((shared = { name, line, parts: line.parts, runs: new Map() }));
    shared.parts = shared.parts.filter((part) => line.parts.includes(part));
    for (const [at, entry] of timed) {
      if (!shared.runs.has(at)) shared.runs.set(at, []);
      shared.runs.get(at)?.push(entry);
    }
  }
  return [...groupBy([...byProblem.values()].flat(), ({ name }) => name).values()].flatMap((sameNamed) => {
    const isTold = new Set(sameNamed.map(({ parts }) => parts.join())).size === sameNamed.length;
    return sameNamed.map(({ name, line, parts, runs }): Line => {
      const told = sameNamed.length === 1 ? [] : isTold ? parts : line.parts;
      const middles = [...runs].flatMap(([at, entries]) => {
        const middle = entries.sort((a, b) => referenceUs(a) - referenceUs(b))[(entries.length - 1) >> 1];
        return middle ? [[at, middle] as const] : [];
      });
      const label = `${name} (${['reference', ...told].join(', ')})`;
      return { ...line, label, parts, isReference: true, byX: new Map(middles) };
    });
  });
}
