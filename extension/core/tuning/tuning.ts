// What a tuning adds to the sweep of the points that it has tried.
import * as z from 'zod/mini';
import { variableSchema } from '../result/result';

const effectSchema = z.object({
  name: z.string(),
  /** The best time with any other value of the axis, over the best time of all. */
  slowdown: z.number(),
});
export type Effect = z.infer<typeof effectSchema>;

const leadSchema = z.object({
  /** The values of the axes that set the problem. */
  problem: z.record(z.string(), variableSchema),
  /** Indices into the results. The leader is the fastest point whose output was found right, if there is one. */
  start: z.number(),
  leader: z.optional(z.number()),
  /** Whether the leader has been measured again and checked, which makes it the winner. */
  isFinal: z.boolean(),
  /** Whether the start was the only candidate, as when the budget ran out. */
  isUnsearched: z.optional(z.boolean()),
  /** How many faster points were passed over, since their output was wrong or could not be compared. */
  rejectedCount: z.number(),
  /** Largest first. */
  effects: z.array(effectSchema),
});
export type Lead = z.infer<typeof leadSchema>;

export const tuningSchema = z.object({
  /** The number of combinations of the axes, before `where` drops any. */
  combinations: z.number(),
  /** How many points an earlier tuning of the same code had tried, which this one went on from. */
  earlierCount: z.number(),
  /** The axes that Kernel Lens proposed, as assignments. */
  proposed: z.array(z.string()),
  /** One for each problem that has been begun. */
  leads: z.array(leadSchema),
  /** How many further problems were never begun, since the budget ran out. */
  unreachedCount: z.optional(z.number()),
});
export type Tuning = z.infer<typeof tuningSchema>;
