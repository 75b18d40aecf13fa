import * as z from 'zod/mini';
import { ARCH_PATTERN } from './gpu/architectures';
import { launcherWords } from './launcher';
import { Failure } from './result/failure';
import { MODES } from './result/result';

const texts = z._default(z.array(z.string('must be text'), 'must be a list'), []);
const path = z._default(z.string('must be a path'), '');

function seconds(fallback: number, least: number): z.ZodMiniDefault<z.ZodMiniNumber<number>> {
  const error = `must be from ${least} to 3600 seconds`;
  return z._default(z.number(error).check(z.gte(least, error), z.lte(3600, error)), fallback);
}

function whole(fallback: number, least: number, most: number): z.ZodMiniDefault<z.ZodMiniNumberFormat> {
  const error = `must be a whole number from ${least} to ${most}`;
  return z._default(z.int(error).check(z.gte(least, error), z.lte(most, error)), fallback);
}

/** The schema of both the editor's `kernelLens.*` settings and the command line's options. */
const settingsSchema = z.object({
  toolkitPath: path,
  sanitizerPath: path,
  ncuPath: path,
  pythonPath: path,
  includePaths: texts,
  defines: texts,
  flags: texts,
  /** The architecture to compile for. Empty for the GPU's own. */
  arch: z._default(
    z
      .string('must be text')
      .check(z.refine((arch) => arch === '' || ARCH_PATTERN.test(arch), 'must look like sm_90')),
    '',
  ),
  /** The name of the GPU to assume in the report, on a machine that has none. */
  assumedGpu: z._default(z.string('must be text'), ''),
  gpu: z._default(z.int('must be a whole number, counted from 0').check(z.gte(0, 'must not be negative')), 0),
  /** A command that starts a program where the GPU is. */
  launcher: z._default(
    z
      .string('must be text')
      .check(
        z.refine(
          (text) => launcherWords(text) !== undefined,
          'must be one plain command, since no shell runs it: put pipes and variables in a script',
        ),
      ),
    '',
  ),
  jobs: whole(1, 1, 64),
  /** 0 leaves the clock alone. */
  lockClockMhz: whole(0, 0, 10_000),
  mode: z._default(z.enum(MODES, `must be one of ${MODES.join(', ')}`), 'cold'),
  memcheck: z._default(z.boolean('must be true or false'), true),
  countWork: z._default(z.boolean('must be true or false'), true),
  budgetSeconds: seconds(1, 0.01),
  minimumSeconds: seconds(0, 0),
  timeoutSeconds: seconds(10, 0.1),
  sanitizerTimeoutSeconds: seconds(120, 0.1),
  idleSeconds: seconds(120, 0),
  captureLimitGib: z._default(z.number('must be a number').check(z.positive('must be above 0')), 16),
  /** If this is absent, the history's own limit applies. */
  historyLimitMib: z.optional(z.number('must be a number').check(z.gte(1, 'must be at least 1'))),
});
export type Settings = z.infer<typeof settingsSchema>;

export const SETTING_NAMES = Object.keys(settingsSchema.shape) as (keyof Settings)[];

/** Fills in the defaults. `nameOf` gives a setting the name that the user knows it by. */
export function parseSettings(
  given: Partial<Record<keyof Settings, unknown>>,
  nameOf = (name: string): string => name,
): Settings {
  const parsed = settingsSchema.safeParse(given);
  if (parsed.success) return parsed.data;
  const [issue] = parsed.error.issues;
  throw new Failure(
    'input',
    `${nameOf(String(issue?.path[0]))} ${issue?.message ?? 'is invalid'}.`,
    'Correct it and run again.',
  );
}
