// What the panel and the extension say to each other.
import * as z from 'zod/mini';
import { FORMS } from '../assembly/listing';
import { historyChartSchema } from '../history/chart';
import { MODES, resultSchema, TOOLS, type Result } from '../result/result';
import { setupItemSchema } from '../result/setup';
import { EXPORT_FORMATS, sweepSchema, type SweepHead } from '../sweep/sweep';

/** Identifies a kernel and its case, even after edits. `nth` tells overloads apart. */
export const addressSchema = z.object({
  uri: z.string(),
  kernel: z.string(),
  nth: z.number(),
  case: z.optional(z.string()),
});
export type Address = z.infer<typeof addressSchema>;

/** A kernel, and the fingerprint of its code when it was run. */
export const runKernelSchema = z.object({ address: addressSchema, fingerprint: z.string() });
export type RunKernel = z.infer<typeof runKernelSchema>;

/** A kernel of a sweep, with what it takes to run one of its points alone. */
const sweptKernelSchema = z.extend(runKernelSchema, {
  /** The place that the kernel's results have. */
  file: z.string(),
  line: z.number(),
  instance: z.optional(z.string()),
  /** Its axes, and any other values that were typed, as `name = value`. Absent if it was only benchmarked. */
  assignments: z.optional(z.array(z.string())),
});
export type SweptKernel = z.infer<typeof sweptKernelSchema>;

/** All that the panel shows. The page also keeps it, for after a reload. */
export const viewSchema = z.object({
  result: z.optional(resultSchema),
  sweep: z.optional(sweepSchema),
  /** Changes with each sweep, so that a new sweep gets a new chart. */
  sweepId: z.optional(z.string()),
  /** Absent for a saved sweep, whose points cannot be run again. */
  sweptKernels: z.optional(z.array(sweptKernelSchema)),
  /** Present if the result is of a sweep's point: its values as `name = value`, and its template instance. */
  point: z.optional(z.object({ values: z.array(z.string()), instance: z.optional(z.string()) })),
  /** Where the result's kernel is. Absent for a saved result, which cannot be run again. */
  address: z.optional(addressSchema),
  /** The fingerprint of the result's code. The result is stale while the current code has another. */
  fingerprint: z.optional(z.string()),
  stale: z.optional(z.boolean()),
  /** The mode that the kernel was last run in. A result without a time does not record it. */
  mode: z.optional(z.enum(MODES)),
  /** The kernel's runs in the history. */
  historyChart: z.optional(historyChartSchema),
  /** Whether the result was read from the history. */
  isFromHistory: z.optional(z.boolean()),
  /** Whether the result's kernel has a sweep to go back to. */
  hasSweep: z.optional(z.boolean()),
  runsOnSave: z.optional(z.boolean()),
  /** The name of the file that a saved result came from. */
  savedIn: z.optional(z.string()),
  setup: z.optional(z.array(setupItemSchema)),
  /** The progress text of the current run, which can be cancelled. */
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

const actionSchema = z.discriminatedUnion('kind', [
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
      'chooseLaunch',
      'compare',
      'toggleOnSave',
      'unpin',
      'useValues',
      'showSweep',
      'tune',
      'applyTuning',
    ]),
  }),
  /** Takes one of the result's offers, with its program's first launch or with one that the user chooses. */
  z.object({ kind: z.literal('offer'), index: z.int(), choosesLaunch: z.boolean() }),
  /** Actions on a run of the history. `diffSource` compares its source with the files as they are now. */
  z.object({ kind: z.enum(['openRun', 'pin', 'diffSource']), id: z.string() }),
  /** Shows the current result's assembly. With `id`, it is shown as a diff from that run's. */
  z.object({ kind: z.literal('assembly'), form: z.enum(FORMS), id: z.optional(z.string()) }),
  z.object({ kind: z.literal('export'), format: z.enum(EXPORT_FORMATS) }),
  z.object({
    kind: z.literal('rerun'),
    mode: z.optional(z.enum(MODES)),
    tools: z.array(z.enum(TOOLS)),
    profile: z.optional(z.boolean()),
    /** Overrides for an inferred launch, as `name=value`. */
    set: z.array(z.string()),
    /** The template instance to infer a launch for. Without one, the last choice stands. */
    instance: z.optional(z.string()),
  }),
  z.object({
    kind: z.literal('reveal'),
    file: z.string(),
    line: z.int().check(z.gte(1)),
    column: z.optional(z.int().check(z.gte(1))),
  }),
]);

/** With `pointIndex`, the request is about that result of the panel's sweep. */
export const requestSchema = z.intersection(actionSchema, z.object({ pointIndex: z.optional(z.int()) }));
export type PanelRequest = z.infer<typeof requestSchema>;
