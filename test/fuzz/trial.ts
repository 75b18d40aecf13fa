import { createContext, Script } from 'node:vm';
import { AnnotationError } from '../../extension/core/expression/errors';
import { Failure } from '../../extension/core/result/failure';
import { TooMuchCode } from '../../extension/core/source/preprocessor';
import { mutate } from './mutations';
import { Random } from './random';
import { TARGETS } from './targets';

/** Of processor time, which other programs do not lengthen. Linear work on the largest input takes well under it. */
const SLOW_MS = 2500;
/** By the clock, so it allows for a busy machine. */
const HANG_MS = 20_000;

export interface Trial {
  readonly outcome: 'read' | 'refused' | 'exception' | 'slow';
  /** What went wrong. */
  readonly detail?: string;
}

// A script's time-out is the one way to stop a loop or a regular expression in this thread.
const context = createContext({});
const script = new Script('work()');

export function inputOf(target: string, seed: number, round: number): Buffer {
  const random = new Random(`${target} ${seed} ${round}`);
  const { material, isRegular } = TARGETS[target]!;
  return Buffer.from(mutate(random, material, !isRegular), 'latin1');
}

/** A parser may read an input, or refuse it with one of the project's errors, and must be quick about either. */
export function tryInput(target: string, input: Buffer, folder: string, slowMs = SLOW_MS): Trial {
  const before = process.cpuUsage();
  let outcome: Trial['outcome'] = 'read';
  try {
    context.work = (): void => TARGETS[target]!.read(input, folder);
    script.runInContext(context, { timeout: HANG_MS, displayErrors: false });
  } catch (error) {
    const { code, stack = String(error) } = error as NodeJS.ErrnoException;
    if (code === 'ERR_SCRIPT_EXECUTION_TIMEOUT') return { outcome: 'slow', detail: `over ${HANG_MS} ms` };
    if (![Failure, AnnotationError, TooMuchCode].some((kind) => error instanceof kind))
      return { outcome: 'exception', detail: stack };
    outcome = 'refused';
  }
  const tookMs = Math.round(process.cpuUsage(before).user / 1000);
  return tookMs > slowMs ? { outcome: 'slow', detail: `${tookMs} ms` } : { outcome };
}
