// What the page of ranks and the editor tell each other.
import * as z from 'zod/mini';
import { rangeSchema } from '../../protocol/trace';
import type { Problem } from '../../result/failure';
import type { RanksReport } from './report';

export interface RanksProgress {
  readonly files: number;
  readonly filesRead: number;
  /** Of all the files' bytes. */
  readonly fraction: number;
}

/** What the page saves, from which it is made again after a reload. */
export const savedRanksSchema = z.object({
  paths: z.array(z.string()).check(z.minLength(1)),
  step: z.optional(z.string()),
});
export type SavedRanks = z.infer<typeof savedRanksSchema>;

export const ranksRequestSchema = z.discriminatedUnion('kind', [
  /** The page has loaded, and has nothing to show yet. */
  z.object({ kind: z.literal('ready') }),
  z.object({ kind: z.literal('cancel') }),
  z.object({ kind: z.literal('reread') }),
  z.object({ kind: z.literal('select'), step: z.optional(z.string()) }),
  z.object({
    kind: z.literal('open'),
    file: z.string(),
    device: z.string(),
    zoom: z.optional(rangeSchema),
    step: z.optional(z.string()),
  }),
]);
export type RanksRequest = z.infer<typeof ranksRequestSchema>;

export type RanksOutcome =
  | { readonly kind: 'reading'; readonly progress?: RanksProgress }
  | { readonly kind: 'report'; readonly report: RanksReport }
  | { readonly kind: 'problem'; readonly problem: Problem };

export interface RanksView {
  readonly saved: SavedRanks;
  readonly title: string;
  readonly outcome: RanksOutcome;
}
