// Runs the Python pairs through pairs.py, which uses nothing of the product.
import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { parsePythonOverride } from '../../../extension/core/python/annotation';
import { readPythonSource } from '../../../extension/engine/backends/python/source';
import { overridesOf, VERDICTS_FOLDER, type VerdictCase } from './cases';

export interface PlainRun {
  readonly python: string;
  readonly environment: NodeJS.ProcessEnv;
  readonly isSmall: boolean;
}

const MEASURES = ['worst', 'mean', 'gain', 'share'] as const;
type Errors = Record<(typeof MEASURES)[number], number>;

/** One result's relative errors against float64, and the most that one rounding to its type gives. */
export interface ResultErrors {
  readonly rounding: number;
  readonly call: Errors;
  readonly reference: Errors;
}

function statementsOf(pair: VerdictCase, isSmall: boolean) {
  const source = readPythonSource(pair.file);
  const kernel = source.kernels.find(({ name }) => name === pair.kernel);
  if (!kernel) throw new Error(`There is no ${pair.name}.`);
  const { statements, launch } = source.benchmarksOf(kernel)[0]!.case;
  const overrides = overridesOf(pair, isSmall).map(parsePythonOverride);
  const reference = statements.find(({ names }) => names[0] === 'reference')!;
  const setup = statements
    .filter((each) => each !== launch && each !== reference)
    .map(({ text, names }) => {
      const override = overrides.find(({ name }) => name === names[0]);
      return override ? `${override.name} = ${override.value}` : text;
    });
  return { file: pair.file, setup, call: launch!.text, reference: reference.text.replace(/^[^=]*=\s*/, '') };
}

function answersOf<T>(pairs: readonly VerdictCase[], run: PlainRun, ...args: string[]): T[] {
  const { stdout, status } = spawnSync(run.python, ['-B', join(VERDICTS_FOLDER, 'pairs.py'), ...args], {
    input: JSON.stringify(pairs.map((pair) => statementsOf(pair, run.isSmall))),
    env: run.environment,
    encoding: 'utf8',
    stdio: ['pipe', 'pipe', 'inherit'],
  });
  const lines = stdout.split('\n').slice(0, -1);
  if (status !== 0) throw new Error(`pairs.py failed at ${pairs[lines.length]?.name}.`);
  return lines.map((line) => JSON.parse(line) as T);
}

/** For each pair, whether `torch.testing.assert_close` passes with its defaults. */
export const assertClose = (pairs: readonly VerdictCase[], run: PlainRun) => answersOf<boolean>(pairs, run);

export const errorsAgainstFloat64 = (pairs: readonly VerdictCase[], run: PlainRun) =>
  answersOf<ResultErrors[]>(pairs, run, 'float64');

/** The measure in which a mutation most exceeds both sides of its right pair, and by what factor. */
export function clearestChange(wrong: readonly ResultErrors[], right: readonly ResultErrors[]) {
  const changes = wrong.flatMap(({ call, rounding }, i) =>
    MEASURES.map((measure) => {
      // Roundings to the nearest value mostly cancel in a gain.
      const least = measure === 'gain' ? rounding / 16 : rounding;
      const noise = Math.max(right[i]!.call[measure], right[i]!.reference[measure], least, 1e-16);
      return { measure, error: call[measure], factor: call[measure] / noise };
    }),
  );
  return changes.reduce((best, each) => (each.factor > best.factor ? each : best));
}
