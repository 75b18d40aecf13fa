import * as z from 'zod/mini';
import { problemSchema } from '../result/failure';
import { resultSchema, variableSchema, withoutPending } from '../result/result';
import { tuningSchema } from '../tuning/tuning';

export const MAX_POINTS = 10_000;

const axisSchema = z.object({
  name: z.string(),
  /** In the order written. */
  values: z.array(variableSchema),
  /** Whether the axis changes the problem, like a size or a type, and not only how it is solved. */
  setsProblem: z.boolean(),
});
export type Axis = z.infer<typeof axisSchema>;

/** All of a sweep but its results. */
export const sweepHeadSchema = z.object({
  /** Empty for a single point. With several kernels, a kernel may lack some of the axes. */
  axes: z.array(axisSchema),
  /** How many points the finished sweep has. */
  planned: z.number(),
  /** In `checking`, each problem's fastest point is measured again and checked. */
  state: z.enum(['measuring', 'checking', 'finished', 'cancelled']),
  /** Why the sweep was `cancelled`, if the user did not ask for that. */
  problem: z.optional(problemSchema),
  /** Notes about the GPUs that the sweep was spread over. */
  notes: z.optional(z.array(z.string())),
  /** Present if a search chose the points. */
  tuning: z.optional(tuningSchema),
});
export type SweepHead = z.infer<typeof sweepHeadSchema>;

/** A result for each point that is done, in the order measured. Each has a `point`. */
export const sweepSchema = z.extend(sweepHeadSchema, { results: z.array(resultSchema) });
export type Sweep = z.infer<typeof sweepSchema>;

/** Marks an unfinished sweep as cancelled, for one that outlives its run, as in a file or after a reload. */
export function withoutRunning(sweep: Sweep): Sweep {
  const state = sweep.state === 'finished' ? 'finished' : 'cancelled';
  return { ...sweep, state, results: sweep.results.map(withoutPending) };
}

export const EXPORT_FORMATS = ['csv', 'json', 'markdown', 'html'] as const;
export type ExportFormat = (typeof EXPORT_FORMATS)[number];
