// What the panel and the extension say to each other.
import * as z from 'zod/mini';
import { FORMS } from '../assembly/listing';
import { historyChartSchema } from '../history/chart';
import { MODES, resultSchema, TOOLS, type Result } from '../result/result';
import { setupItemSchema } from '../result/setup';
import { EXPORT_FORMATS, sweepSchema, type SweepHead } from '../sweep/sweep';

/** Finds a kernel and its case again after edits. `nth` tells overloads apart. */
export const addressSchema = z.object({
  uri: z.string(),
  kernel: z.string(),
  nth: z.number(),
  case: z.optional(z.string()),
});
export type Address = z.infer<typeof addressSchema>;

/** All that the panel shows. The page also keeps it, for after a reload. */
export const viewSchema = z.object({
  result: z.optional(resultSchema),
  sweep: z.optional(sweepSchema),
  /** Tells one sweep from the next, whose chart starts afresh. */
  sweepId: z.optional(z.string()),
  /** Where the result's kernel is. Absent for a saved result, which cannot be run again. */
  address: z.optional(addressSchema),
  /** Of the code that the result is about. It is stale while the present code's differs. */
  fingerprint: z.optional(z.string()),
  stale: z.optional(z.boolean()),
  /** That the kernel was last run in, which a result without a time does not say. */
  mode: z.optional(z.enum(MODES)),
  /** The kernel's runs in the history. */
  historyChart: z.optional(historyChartSchema),
  /** Whether the result was read from there. */
  isFromHistory: z.optional(z.boolean()),
  runsOnSave: z.optional(z.boolean()),
  /** The name of the file that a saved result came from. */
  savedIn: z.optional(z.string()),
  setup: z.optional(z.array(setupItemSchema)),
  /** What is going on now, which can be cancelled. */
  progress: z.optional(z.string()),
});
export type View = z.infer<typeof viewSchema>;

/** Brings the shown sweep up to date, without sending every result again. */
export interface SweepChanges {
  readonly kind: 'sweepChanges';
  readonly head: SweepHead;
  readonly results: readonly (readonly [index: number, result: Result])[];
  readonly progress: string | undefined;
}

export const requestSchema = z.discriminatedUnion('kind', [
  z.object({
    kind: z.enum([
      'ready',
      'cancel',
      'save',
      'saveTrace',
      'saveReport',
      'showLog',
      'checkSetup',
      'editLaunch',
      'capture',
      'captureOther',
      'compare',
      'toggleOnSave',
      'unpin',
    ]),
  }),
  /** About a run of the history. Its source is diffed with the files as they are now. */
  z.object({ kind: z.enum(['openRun', 'pin', 'diffSource']), id: z.string() }),
  /** Of the result that is shown. With `id`, as a diff from that run's. */
  z.object({ kind: z.literal('assembly'), form: z.enum(FORMS), id: z.optional(z.string()) }),
  z.object({ kind: z.literal('export'), format: z.enum(EXPORT_FORMATS) }),
  z.object({
    kind: z.literal('rerun'),
    mode: z.optional(z.enum(MODES)),
    tools: z.array(z.enum(TOOLS)),
    profile: z.optional(z.boolean()),
    /** For an inferred launch, as `name=value`. */
    set: z.array(z.string()),
  }),
  z.object({
    kind: z.literal('reveal'),
    file: z.string(),
    line: z.int().check(z.gte(1)),
    column: z.optional(z.int().check(z.gte(1))),
  }),
]);
export type PanelRequest = z.infer<typeof requestSchema>;
