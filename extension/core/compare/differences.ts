// What differs between two results: what forbids comparing them, and what may explain a change.
import { structuredPatch } from 'diff';
import * as z from 'zod/mini';
import { formatBytes, formatDim3, formatPercent } from '../result/format';
import type { Baseline, Result } from '../result/result';
import { effectsOf } from '../result/warningKinds';
import { maskWords } from '../result/secrets';

const text = z.optional(z.string());

/**
 * The conditions that two runs must share to be compared, such as the GPU, the mode and the problem. The
 * grid, the block and names are left out, because an edit may change them.
 */
export const runConditionsSchema = z.object({
  gpu: text,
  mode: text,
  lockedClockMhz: z.optional(z.number()),
  origin: text,
  capture: text,
  arguments: z.optional(z.array(z.string())),
  globals: z.optional(z.array(z.string())),
});
export type RunConditions = z.infer<typeof runConditionsSchema>;

const CONDITION_NAMES: Record<keyof RunConditions, string> = {
  gpu: 'GPU',
  mode: 'mode',
  lockedClockMhz: 'locked clock',
  origin: 'origin of the launch',
  capture: 'capture',
  arguments: 'arguments',
  globals: 'the values of `global`',
};

const MAX_DIFF_LINES = 200;
const MAX_DIFF_COLUMNS = 400;

export function conditionsOf({ environment, timing, launch, capture }: Result): RunConditions {
  return {
    gpu: environment.gpu?.name,
    mode: timing?.mode,
    lockedClockMhz: environment.lockedClockMhz,
    origin: launch?.origin,
    capture: capture && JSON.stringify([capture.command, capture.number]),
    globals: launch?.globals?.toSorted(),
    arguments: launch?.arguments.map(({ value, sizeBytes }) =>
      sizeBytes === undefined ? value : `${value}, ${sizeBytes} bytes`,
    ),
  };
}

const captureSchema = z.tuple([z.array(z.string()), z.number()]);

/** Masks the secrets in a stored capture command, so that it compares equal to the masked one in a result. */
export function maskedConditions(conditions: RunConditions): RunConditions {
  if (conditions.capture === undefined) return conditions;
  const [command, number] = captureSchema.parse(JSON.parse(conditions.capture));
  return { ...conditions, capture: JSON.stringify([maskWords(command), number]) };
}

/** An inferred launch is an annotation that is not in the file, so it runs the same once it is written there. */
const comparable = (conditions: RunConditions): RunConditions =>
  conditions.origin === 'inferred' ? { ...conditions, origin: 'annotation' } : conditions;

/** The names of the conditions that are not the same. */
export function differencesOf(older: RunConditions, newer: RunConditions): string[] {
  return (Object.keys(CONDITION_NAMES) as (keyof RunConditions)[])
    .filter((key) => JSON.stringify(comparable(older)[key]) !== JSON.stringify(comparable(newer)[key]))
    .map((key) => CONDITION_NAMES[key]);
}

/** What may have moved the time of two results that were not taken in alternation. */
export function disturbancesOf(older: Result, newer: Result): string[] {
  return [
    ...effectsOf([...older.warnings, ...newer.warnings], 'disturbance'),
    ...(older.environment.gpu?.uuid === newer.environment.gpu?.uuid
      ? []
      : ['they ran on two GPUs of one model']),
  ];
}

function factsOf(result: Result): Map<string, string | number | boolean | undefined> {
  const { resources, launch, output, environment, variables, call } = result;
  const { occupancy, spillStoreBytes, stackBytes, staticSharedBytes = 0 } = resources ?? {};
  return new Map([
    ['registers', resources?.registers],
    ['spills', spillStoreBytes === undefined ? undefined : formatBytes(spillStoreBytes)],
    ['stack', stackBytes === undefined ? undefined : formatBytes(stackBytes)],
    ['shared memory', resources && formatBytes(staticSharedBytes + (launch?.sharedBytes ?? 0))],
    ['occupancy', occupancy && formatPercent(occupancy.fraction)],
    ['grid size', launch?.grid && formatDim3(launch.grid)],
    ['block size', launch?.block && formatDim3(launch.block)],
    ...Object.entries({ ...call?.configuration, ...variables }).map(
      ([name, value]) => [`\`${name}\``, value] as const,
    ),
    ['output', output.verdict],
    ['compiler', environment.compiler && `${environment.compiler.name} ${environment.compiler.version}`],
    ['driver', environment.driverVersion],
  ]);
}

export function changesBetween(older: Result, newer: Result): Baseline['changes'] {
  const before = factsOf(older);
  const changes = [...factsOf(newer)].flatMap(([name, now]) => {
    const old = before.get(name);
    return old === undefined || now === undefined || old === now
      ? []
      : [{ name, old: String(old), new: String(now) }];
  });
  // Include paths differ between any two checkouts.
  const [oldFlags = [], newFlags = []] = [older, newer].map(({ environment }) =>
    environment.compiler?.flags.filter((flag) => !flag.startsWith('-I')),
  );
  const only = (ours: string[], theirs: string[]): string =>
    ours.filter((flag) => !theirs.includes(flag)).join(' ') || 'none';
  const flags = { name: 'flags', old: only(oldFlags, newFlags), new: only(newFlags, oldFlags) };
  return flags.old === flags.new ? changes : [...changes, flags];
}

/** The lines of a unified diff of the files that both have, cut short if there are many. */
export function diffOf(older: Record<string, string>, newer: Record<string, string>): string[] {
  const lines = Object.entries(newer).flatMap(([path, now]) => {
    const old = older[path];
    if (old === undefined || old === now) return [];
    const name = path.split('/').at(-1) ?? '';
    const patch = structuredPatch('', '', old, now, '', '', {
      context: 1,
      maxEditLength: 2 * MAX_DIFF_LINES,
    });
    if (!patch) return [`@@ ${name} has changed too much to show here`];
    return patch.hunks.flatMap((hunk) => [
      `@@ ${name}:${hunk.newStart}`,
      ...hunk.lines.filter((line) => !line.startsWith('\\')).map((line) => line.slice(0, MAX_DIFF_COLUMNS)),
    ]);
  });
  return lines.length > MAX_DIFF_LINES
    ? [...lines.slice(0, MAX_DIFF_LINES), `@@ ${lines.length - MAX_DIFF_LINES} more lines are left out`]
    : lines;
}
