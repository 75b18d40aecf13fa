import { diffLines } from 'diff';

/** Texts that differ in more lines than this count as rewritten, since a diff would take long. */
const MAX_CHANGED_LINES = 1000;

/** An edit that replaced lines `first` to `last` by `last - first + 1 + added` lines. */
export interface LineEdit {
  readonly first: number;
  /** `first - 1` when whole lines were only inserted. */
  readonly last: number;
  readonly added: number;
}

/** Where a line is after the edits, and whether they touched it. */
export function followLine(line: number, edits: readonly LineEdit[]): { line: number; touched: boolean } {
  let touched = false;
  let current = line;
  for (const { first, last, added } of edits) {
    if (current > last) current += added;
    else if (current >= first) touched = true;
  }
  return { line: Math.max(current, 1), touched };
}

/** The edits that turn one text into another, in the order in which `followLine` takes them. */
export function editsBetween(older: string, newer: string): LineEdit[] {
  const changes = diffLines(older, newer, { maxEditLength: MAX_CHANGED_LINES });
  if (!changes) return [{ first: 1, last: Infinity, added: 0 }];
  const edits: LineEdit[] = [];
  let line = 1;
  for (const [i, { added, removed, count }] of changes.entries()) {
    if (removed) edits.push({ first: line, last: line + count - 1, added: -count });
    if (added) {
      // An insertion right after a removal replaces those lines.
      const replaced = changes[i - 1]?.removed ? edits.pop() : undefined;
      edits.push({ first: line, last: replaced?.last ?? line - 1, added: count + (replaced?.added ?? 0) });
    }
    if (!removed) line += count;
  }
  return edits;
}
