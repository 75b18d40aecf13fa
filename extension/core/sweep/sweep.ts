import * as z from 'zod/mini';
import { problemSchema } from '../result/failure';
import { resultSchema, variableSchema, withoutPending } from '../result/result';

export const MAX_POINTS = 10_000;

const axisSchema = z.object({
  name: z.string(),
  /** In the order written. */
  values: z.array(variableSchema),
  /** Whether it changes the problem, like a size or a type, and not only how that is solved. */
  setsProblem: z.boolean(),
});
export type Axis = z.infer<typeof axisSchema>;

/** All of a sweep but its results. */
export const sweepHeadSchema = z.object({
  /** None for the one-point case. A kernel of several may lack some of them. */
  axes: z.array(axisSchema),
  /** How many points there are when it is finished. */
  planned: z.number(),
  /** `checking` is the second look at each problem's fastest point. */
  state: z.enum(['measuring', 'checking', 'finished', 'cancelled']),
  /** Why it is `cancelled`, if the user did not ask for that. */
  problem: z.optional(problemSchema),
  /** About the GPUs that it was spread over. */
  notes: z.optional(z.array(z.string())),
});
export type SweepHead = z.infer<typeof sweepHeadSchema>;

/** A result for each point that is done, in the order measured. Each has a `point`. */
export const sweepSchema = z.extend(sweepHeadSchema, { results: z.array(resultSchema) });
export type Sweep = z.infer<typeof sweepSchema>;

/** For a sweep that outlives its run, as in a file or after a reload. */
export function withoutRunning(sweep: Sweep): Sweep {
  const state = sweep.state === 'finished' ? 'finished' : 'cancelled';
  return { ...sweep, state, results: sweep.results.map(withoutPending) };
}

export const EXPORT_FORMATS = ['csv', 'json', 'markdown', 'html'] as const;
export type ExportFormat = (typeof EXPORT_FORMATS)[number];
