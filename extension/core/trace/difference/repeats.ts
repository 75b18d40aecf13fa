// Finds the passes of a loop in a trace that has no steps.
import { sortIndices, type Trace } from '../model';

/** Streams may interleave differently in each pass, while the host launches in one order. */
function inLaunchOrder({ launch, startUs }: Trace, work: Uint32Array): Uint32Array {
  if (work.some((slice) => launch[slice]! < 0)) return work;
  return sortIndices(work.slice(), (a, b) => startUs[launch[a]!]! - startUs[launch[b]!]!);
}

/** The length of the shortest list that gives all the names when repeated, by the Knuth-Morris-Pratt table. */
function repeatLength(names: Uint32Array): number {
  const borders = new Uint32Array(names.length);
  for (let i = 1, border = 0; i < names.length; i++) {
    while (border > 0 && names[i] !== names[border]) border = borders[border - 1]!;
    if (names[i] === names[border]) border++;
    borders[i] = border;
  }
  const length = names.length - (borders.at(-1) ?? 0);
  return names.length % length === 0 ? length : names.length;
}

/** Splits work into as many parts as launch exactly the same kernels in the same order. Each is by start. */
export function repeatsOf(trace: Trace, work: Uint32Array): Uint32Array[] {
  const ordered = inLaunchOrder(trace, work);
  const length = repeatLength(ordered.map((slice) => trace.name[slice]!));
  return Array.from({ length: work.length / length }, (_, i) =>
    sortIndices(ordered.slice(i * length, (i + 1) * length), (a, b) => trace.startUs[a]! - trace.startUs[b]!),
  );
}
