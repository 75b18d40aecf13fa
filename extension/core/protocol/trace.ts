// What a page asks about a trace. It gets what its viewport needs, and never the model.
import * as z from 'zod/mini';
import type { Problem } from '../result/failure';
import type { DeviceSummary } from '../trace/analysis/summary';
import type { TimeRange, Trace, Track } from '../trace/model';
import type { PageTable } from '../trace/operators/pageTable';
import type { RowAddress } from '../trace/operators/table';

const index = z.int().check(z.gte(0));
export const rangeSchema = z.object({ startUs: z.number(), endUs: z.number() });

const selection = z.extend(rangeSchema, { step: z.optional(index) });

export const chartKindSchema = z.enum(['timeline', 'gpu', 'host']);

/** The timeline, or a merged view of the selection whose widths are GPU time or host time. */
const chart = z.object({ kind: chartKindSchema, selection: z.optional(selection) });
export type Chart = z.infer<typeof chart>;

/** With `device`, the shown name of GPU work on that device. Without it, the full name of any other event. */
export const exactSchema = z.object({ name: z.string(), device: z.optional(index) });

const searchTerms = z.object({
  /** Empty while there is no search. */
  search: z.string().check(z.maxLength(5000)),
  /** An exact name to look for, instead of the text. */
  exact: z.optional(exactSchema),
  /** The part of the timeline to look in. */
  within: z.optional(selection),
});
export type SearchTerms = z.infer<typeof searchTerms>;

export const traceQuerySchema = z.discriminatedUnion('kind', [
  /** Answered once the trace has been read. */
  z.object({ kind: z.literal('open') }),
  z.object({ kind: z.literal('cancel') }),
  /** Takes the file's newer version although it is cut short. */
  z.object({ kind: z.literal('showIncomplete') }),
  z.object({ kind: z.literal('summary'), selection: z.optional(selection) }),
  z.object({ kind: z.literal('tracks'), chart }),
  z.extend(searchTerms, {
    kind: z.literal('slices'),
    chart,
    range: rangeSchema,
    buckets: index.check(z.gte(1), z.lte(20_000)),
    rows: z.array(z.tuple([index, index])).check(z.maxLength(1000)),
    selected: z.optional(index),
  }),
  z.extend(searchTerms, { kind: z.literal('find'), chart, after: z.optional(index), backwards: z.boolean() }),
  z.object({
    kind: z.literal('details'),
    chart,
    slice: index,
    move: z.optional(z.enum(['left', 'right', 'up', 'down'])),
  }),
  z.object({ kind: z.literal('arguments'), slice: index }),
  /** Which of these kernels have their source in the workspace. */
  z.object({ kind: z.literal('locate'), names: z.array(z.string()) }),
  z.object({ kind: z.literal('reveal'), name: z.string() }),
  /** Captures a launch of a kernel that has its source in the workspace, like `slice` if that is given. */
  z.object({ kind: z.literal('capture'), name: z.string(), slice: z.optional(index) }),
  /** Opens a benchmark of an operator's row. The editor takes the thread's answer, and the page gets none of it. */
  z.object({ kind: z.literal('benchmark'), device: index, group: index }),
]);
export type TraceQuery = z.infer<typeof traceQuerySchema>;
export type QueryOf<Kind> = Extract<TraceQuery, { kind: Kind }>;

export const traceRequestSchema = z.object({
  kind: z.literal('trace'),
  id: z.number(),
  query: traceQuerySchema,
});

export interface Outline extends Pick<Trace, 'events' | 'warnings' | 'steps' | 'endUs' | 'whyNoWork'> {
  /** The busy share of equal parts of the whole trace: of the GPUs, or without any, of the host. */
  readonly overview: number[];
  /** How many of the host's threads the overview leaves out. */
  readonly moreThreads: number;
  readonly hasGpu: boolean;
}

export interface TrackHead extends Pick<Track, 'group' | 'label' | 'kind'> {
  readonly rows: number;
}

export interface Anchor {
  readonly timeUs: number;
  readonly track: number;
  readonly depth: number;
}

/**
 * Boxes to draw, as columns. A box covers all the slices of a bucket, and takes the class with the most time.
 */
export interface Boxes {
  /** Where each requested row's boxes end. */
  readonly rowEnds: Uint32Array;
  readonly startUs: Float64Array;
  readonly endUs: Float64Array;
  readonly slice: Uint32Array;
  /** An index into `labels`. */
  readonly label: Uint32Array;
  /**
   * Values below `HOST_COLOUR` are classes of GPU work. `DIMMED` is added if the box does not match the
   * search.
   */
  readonly colour: Uint8Array;
  /** From 0 to 1: the share of the box that its slices fill, or a counter's height. */
  readonly level: Float32Array;
  readonly labels: string[];
  readonly arrows: { from: Anchor; to: Anchor; isSelected: boolean }[];
  /** How many of the selected slice's arrows are left out. */
  readonly moreArrows: number;
}

export const HOST_COLOUR = 5;
export const HOST_COLOURS = 5;
export const DIMMED = 16;

export interface Details extends TimeRange {
  readonly slice: number;
  readonly name: string;
  readonly fullName: string;
  readonly isWork: boolean;
  readonly track: number;
  readonly depth: number;
  readonly facts: (readonly [string, string])[];
  readonly related: { relation: string; slice: number; name: string }[];
  /** How many related slices are left out. */
  readonly moreRelated: number;
  /** The row of the operator that GPU work counts towards, if it can be benchmarked. */
  readonly benchmark?: RowAddress | undefined;
}

export interface TraceAnswers {
  open: Outline;
  cancel: null;
  showIncomplete: null;
  summary: (DeviceSummary & { readonly operators: PageTable })[];
  tracks: { tracks: TrackHead[]; endUs: number; sliceCount: number };
  slices: Boxes;
  find: { count: number; position: number; slice: number | undefined };
  details: Details;
  arguments: [string, string][];
  locate: boolean[];
  reveal: null;
  capture: null;
  benchmark: null;
}

/** How the file on disk compares with the trace that is shown. */
export type FileState =
  | { readonly kind: 'current' | 'changing' | 'incomplete' | 'deleted' }
  | { readonly kind: 'unreadable'; readonly problem: Problem };

export type TraceMessage =
  | { readonly kind: 'trace-file'; readonly state: FileState }
  /** From here on, every answer is about the file's newer version. */
  | { readonly kind: 'trace-reread'; readonly outline: Outline }
  | {
      readonly kind: 'trace-answer';
      readonly id: number;
      readonly answer?: unknown;
      readonly problem?: Problem;
    }
  | { readonly kind: 'trace-progress'; readonly fraction: number };
