// A kernel's time across its runs.
import * as z from 'zod/mini';
import { differencesOf, type RunConditions } from '../compare/differences';
import { keptSchema, type Kept } from './record';

export const historyChartSchema = z.object({
  /** Oldest first. All have a time, and ran under the same conditions. */
  runs: z.array(keptSchema),
  /** How many of the runs that were read are left out for having another launch, mode or GPU. */
  otherCount: z.number(),
  /** The pinned run, if it is one of the runs that were left out. */
  otherPinned: z.optional(keptSchema),
  /** Messages about records that were skipped. */
  notices: z.array(z.string()),
});
export type HistoryChart = z.infer<typeof historyChartSchema>;

/** `latest` is newest first. Without `conditions`, the conditions of the newest timed run are used. */
export function historyChartOf(
  { runs: latest, notices }: { runs: readonly Kept[]; notices: string[] },
  conditions: RunConditions | undefined,
): HistoryChart {
  const timed = latest.filter(({ medianUs }) => medianUs !== undefined);
  const wanted = conditions ?? timed[0]?.conditions ?? {};
  const runs = timed.filter((run) => differencesOf(run.conditions, wanted).length === 0).reverse();
  const otherPinned = timed.find((run) => run.isPinned && !runs.includes(run));
  return { runs, otherCount: timed.length - runs.length, otherPinned, notices };
}
