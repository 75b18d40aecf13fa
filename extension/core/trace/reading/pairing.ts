import { indices, select, sortIndices } from '../model';
import { ASYNC_BEGIN, ASYNC_END, BEGIN, COMPLETE, END, type Collector } from './collector';

const PAIRED = new Set([BEGIN, END, ASYNC_BEGIN, ASYNC_END]);

/** Gives each begin event the duration up to its end event, or up to `lastUs` if it has none. */
export function pairBeginsWithEnds(collector: Collector, lastUs: number): void {
  const { slices, threads, hasPairs } = collector;
  if (!hasPairs) return;
  const { startUs, durationUs, phase, name, thread, category, id } = slices.view();
  const events = select(indices(phase.length), (i) => phase[i] !== COMPLETE && PAIRED.has(phase[i]!));
  const open = new Map<string | number, number[]>();

  for (const i of sortIndices(events, (a, b) => startUs[a]! - startUs[b]!)) {
    const isAsync = phase[i] === ASYNC_BEGIN || phase[i] === ASYNC_END;
    const key = isAsync ? `${threads[thread[i]!]?.process ?? 0} ${category[i]!} ${id[i]!}` : thread[i]!;
    const stack = open.get(key) ?? [];
    open.set(key, stack);
    if (phase[i] === BEGIN || phase[i] === ASYNC_BEGIN) {
      stack.push(i);
      continue;
    }
    // A named end may close an outer begin first. Only the nearest few are searched.
    const named = stack.slice(-32).findLastIndex((begin) => name[begin] === name[i]);
    const [begin] = stack.splice(named < 0 ? -1 : named - Math.min(stack.length, 32), 1);
    if (begin === undefined) collector.note('left out as an end without a beginning');
    else durationUs[begin] = startUs[i]! - startUs[begin]!;
    if (stack.length === 0) open.delete(key);
  }
  const unfinished = [...open.values()].flat();
  for (const begin of unfinished) durationUs[begin] = lastUs - startUs[begin]!;
  collector.note('drawn to the end of the trace for want of an end', unfinished.length);
}
