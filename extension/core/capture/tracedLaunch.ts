// Finds a trace's launch among those of a new run. Its number may differ, since a trace can start at any time.
import * as z from 'zod/mini';
import { instanceIn, type LaunchGroup } from './launches';

export const tracedLaunchSchema = z.object({
  signature: z.string(),
  /** The three sizes, joined by commas. It is empty if the trace lacks them. */
  grid: z.string(),
  block: z.string(),
  durationUs: z.number(),
});
export type TracedLaunch = z.infer<typeof tracedLaunchSchema>;

/** `shown` has the event's arguments, as the viewer shows them. */
export function tracedLaunchOf(
  signature: string,
  durationUs: number,
  shown: readonly (readonly [string, string])[],
): TracedLaunch {
  const sizesOf = (key: string): string =>
    shown
      .find(([own]) => own === key)?.[1]
      .match(/\d+/g)
      ?.join() ?? '';
  return { signature, grid: sizesOf('grid'), block: sizesOf('block'), durationUs };
}

/** The launches of the same instance, grid and block. Of several such groups, that with the nearest time. */
export function groupLike(traced: TracedLaunch, groups: readonly LaunchGroup[]): LaunchGroup | undefined {
  const wanted = [instanceIn(traced.signature), traced.grid, traced.block].join(' ');
  const distance = ({ medianUs }: LaunchGroup): number => Math.abs(Math.log(medianUs / traced.durationUs));
  return groups
    .filter(({ instance, grid, block }) => [instance, grid, block].join(' ') === wanted)
    .sort((a, b) => distance(a) - distance(b))[0];
}
