// Where the user is in a trace. It outlives a reload of the page, and a rerun that rewrites the file.
import * as z from 'zod/mini';
import { chartKindSchema, exactSchema, rangeSchema, type Outline } from '../../protocol/trace';
import { selectionOfStep, type Selection, type TimeRange } from '../model';

const index = z.int().check(z.gte(0));

/** The name is checked, because a rerun gives the same index to another event. */
const eventSchema = z.object({ slice: index, fullName: z.string() });

const chartPlaceSchema = z.object({
  /** Absent while the whole chart is in view. */
  zoom: z.optional(rangeSchema),
  scrollPx: z.number().check(z.gte(0)),
  /** The index and the label of each folded track. */
  folded: z.array(z.tuple([index, z.string()])),
  selected: z.optional(eventSchema),
});
export type ChartPlace = z.infer<typeof chartPlaceSchema>;

export const placeSchema = z.object({
  /** How many events the trace had. */
  events: index,
  chart: chartKindSchema,
  charts: z.partialRecord(chartKindSchema, chartPlaceSchema),
  range: z.optional(rangeSchema),
  /** The label of the selected step, if `range` is a step. A rerun moves a step and may change its index. */
  step: z.optional(z.string()),
  /** The chosen device, and the label of the step that was selected when it was chosen. */
  device: z.optional(z.object({ name: z.string(), step: z.optional(z.string()) })),
  search: z.string().check(z.maxLength(5000)),
  exact: z.optional(exactSchema),
});
export type Place = z.infer<typeof placeSchema>;

/** Where another page sends the user in a trace's timeline. Times count from the trace's first event. */
const destinationSchema = z.object({
  /** The time to bring into view. Without it, that is the event, or else the selection. */
  zoom: z.optional(rangeSchema),
  /** The range to select, which the summary is then about. */
  range: z.optional(rangeSchema),
  /** The label of a step to select instead of a range. */
  step: z.optional(z.string()),
  /** The name of the device whose summary and tracks to show. */
  device: z.optional(z.string()),
  event: z.optional(eventSchema),
});
export type Destination = z.infer<typeof destinationSchema>;

/** The editor sends this once a trace's page has sent `LISTENING`. */
export const goToSchema = z.object({ kind: z.literal('trace-go-to'), destination: destinationSchema });
export const LISTENING = { kind: 'trace-listening' } as const;

export const START: Place = { events: 0, chart: 'timeline', charts: {}, search: '' };
export const CHART_START: ChartPlace = { scrollPx: 0, folded: [] };

export interface CarriedPlace {
  readonly place: Place;
  readonly selection: Selection | undefined;
  /** A message for the user, if the trace no longer has the step or the range. */
  readonly loss: string | undefined;
}

export function selectionIn(
  { steps, endUs }: Outline,
  { step, range }: Pick<Place, 'step' | 'range'>,
): Selection | undefined {
  if (step !== undefined)
    return selectionOfStep(
      steps,
      steps.findIndex(({ label }) => label === step),
    );
  return range && range.startUs < Math.min(range.endUs, endUs)
    ? { startUs: range.startUs, endUs: Math.min(range.endUs, endUs) }
    : undefined;
}

/** Moves and stretches a zoom as its step has moved and stretched. */
function following(zoom: TimeRange, from: TimeRange, to: TimeRange): TimeRange {
  const scale = (to.endUs - to.startUs) / (from.endUs - from.startUs);
  if (!Number.isFinite(scale)) return zoom;
  const moved = (timeUs: number): number => to.startUs + (timeUs - from.startUs) * scale;
  return { startUs: moved(zoom.startUs), endUs: moved(zoom.endUs) };
}

/** Fits a place to a trace, which may be another run than the one in which the place was saved. */
export function carryOver(saved: Place, outline: Outline): CarriedPlace {
  const { range, step } = saved;
  const selection = selectionIn(outline, saved);
  const isLost = (range ?? step) !== undefined && !selection;
  const charts: Place['charts'] = {};
  for (const kind of chartKindSchema.options) {
    const own = saved.charts[kind];
    if (!own) continue;
    const { zoom } = own;
    const followsStep = kind === 'timeline' && step !== undefined;
    charts[kind] = {
      ...own,
      zoom: isLost
        ? undefined
        : followsStep && zoom && range && selection
          ? following(zoom, range, selection)
          : zoom,
      // If the number of events has changed, the same index means another event.
      selected: saved.events === outline.events ? own.selected : undefined,
    };
  }
  return {
    place: { ...saved, charts, chart: saved.chart === 'gpu' && !outline.hasGpu ? 'timeline' : saved.chart },
    selection,
    loss: isLost
      ? `${step ?? 'The selected range'} is not in this trace, so the whole trace is shown.`
      : undefined,
  };
}

/**
 * The index of the device to show. If the chosen device has no work in the step, the first device with work
 * is shown, unless the user made the choice during that step.
 */
export function deviceToShow(
  devices: readonly { name: string; events: number }[],
  chosen: Place['device'],
  step: string | undefined,
): number {
  const found = devices.findIndex(({ name }) => name === chosen?.name);
  const wanted = Math.max(found, 0);
  if (step === undefined || (found >= 0 && chosen?.step === step) || devices[wanted]?.events) return wanted;
  const working = devices.findIndex(({ events }) => events > 0);
  return working < 0 ? wanted : working;
}
