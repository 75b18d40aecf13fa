// What the page of a comparison and the editor tell each other.
import * as z from 'zod/mini';
import type { Problem } from '../../result/failure';
import type { Difference, Pair, Row } from './difference';

const index = z.int().check(z.gte(0));
const side = z.enum(['old', 'new']);

const choiceSchema = z.object({
  /** The label of the only step to compare in each trace. */
  steps: z.partialRecord(side, z.optional(z.string())),
  /** The name of the new trace's device. Without it, the device that best explains the change is shown. */
  device: z.optional(z.string()),
});
export type Choice = z.infer<typeof choiceSchema>;

/** The page keeps this, and the editor gets it back after a reload. */
export const savedComparisonSchema = z.object({ uris: z.record(side, z.string()), choice: choiceSchema });
export type SavedComparison = z.infer<typeof savedComparisonSchema>;

export const differenceRequestSchema = z.discriminatedUnion('kind', [
  z.object({ kind: z.enum(['ready', 'swap', 'cancel', 'reread']) }),
  z.object({ kind: z.literal('choose'), choice: choiceSchema }),
  z.object({ kind: z.literal('openRow'), row: index }),
  z.object({ kind: z.literal('openFile'), side }),
]);
export type DifferenceRequest = z.infer<typeof differenceRequestSchema>;

export interface Answer {
  /** Its lists are cut to what a page can show. */
  readonly difference: Difference;
  readonly rowCount: number;
  readonly warnings: readonly string[];
  /** The names of the new trace's devices that were compared. */
  readonly devices: readonly string[];
}

export type Outcome =
  | { readonly kind: 'reading'; readonly fraction: number }
  | { readonly kind: 'problem'; readonly problem: Problem }
  | { readonly kind: 'answer'; readonly answer: Answer };

export interface DifferenceView {
  readonly saved: SavedComparison;
  readonly files: Pair<string>;
  /** The labels of each trace's steps, once the traces are read. */
  readonly steps: Pair<readonly string[]>;
  /** Whether a file has changed since it was read. */
  readonly isStale: boolean;
  readonly outcome: Outcome;
}

const MAX_ROWS = 2000;
const MAX_PARTS = 200;
const MAX_FULL_NAME_LENGTH = 2000;

export function differenceForPage(difference: Difference): Difference {
  const cut = (row: Row): Row => ({
    ...row,
    fullName: row.fullName?.slice(0, MAX_FULL_NAME_LENGTH),
    parts: row.parts.slice(0, MAX_PARTS),
  });
  const { rows, idleSources } = difference;
  return {
    ...difference,
    rows: rows.slice(0, MAX_ROWS).map(cut),
    idleSources: idleSources.slice(0, MAX_PARTS),
  };
}
