// The comparison is written out in both loops, and always reads both columns. A call would be slow until V8 has
// compiled the loop, and a first tie would make V8 compile it again.

function endOfRun(list: Uint32Array, start: number, rising: Float64Array, falling: Float64Array): number {
  for (let end = start + 1; end < list.length; end++) {
    const earlier = list[end - 1]!;
    const later = list[end]!;
    const laterWinsTie = falling[later]! > falling[earlier]!;
    const rise = rising[later]! - rising[earlier]!;
    if (rise === 0 ? laterWinsTie : rise < 0) return end;
  }
  return list.length;
}

/** Merges the two runs of a list in place. `left` is a copy of the first. */
function merge(list: Uint32Array, left: Uint32Array, rising: Float64Array, falling: Float64Array): void {
  for (let to = 0, taken = 0, right = left.length; to < right; to++) {
    const earlier = left[taken]!;
    const later = right < list.length ? list[right]! : earlier;
    const laterWinsTie = falling[later]! > falling[earlier]!;
    const rise = rising[later]! - rising[earlier]!;
    const takesLater = rise === 0 ? laterWinsTie : rise < 0;
    list[to] = takesLater ? later : earlier;
    if (takesLater) right++;
    else taken++;
  }
}

/**
 * Sorts indices in place and stably, by merging the runs that are in order already. A track is mostly a few long
 * runs, and the language's own sort spends most of its time on calling a comparison.
 */
export function sortByColumns(list: Uint32Array, rising: Float64Array, falling = rising): Uint32Array {
  // Each waiting run is more than twice as long as the next, so an index is moved only a few times.
  const starts: number[] = [];
  for (let end = 0; end < list.length;) {
    let start = end;
    end = endOfRun(list, start, rising, falling);
    while (starts.length > 0 && (end === list.length || start - starts.at(-1)! <= 2 * (end - start))) {
      const earlier = starts.pop()!;
      merge(list.subarray(earlier, end), list.slice(earlier, start), rising, falling);
      start = earlier;
    }
    starts.push(start);
  }
  return list;
}
