import { headOf, type Code } from '../../core/history/record';
import { problemOf } from '../../core/result/failure';
import type { Result } from '../../core/result/result';
import { ownerOf, type Benchmark } from '../backends/anySubject';
import { Repository } from '../store/git';
import type { Services } from '../backends/cuda/buildContext';

export interface Finished {
  readonly benchmark: Benchmark;
  readonly result: Result;
  readonly code: Code;
  readonly fingerprint: string;
  readonly limitMib: number | undefined;
}

/** Puts a run into the history. A failure is an answer too, since the result stands without it. */
export async function keepRun(
  { platform, history }: Services,
  { benchmark, result, code, fingerprint, limitMib }: Finished,
): Promise<Result['history']> {
  const { source, overrides = [], origin, command } = benchmark;
  const commit = await Repository.holding(source.file, platform.environment)
    .commitOf('HEAD')
    .catch(() => undefined);
  const isAltered = overrides.length > 0 || (origin !== undefined && !command);
  const head = headOf(result, { ...ownerOf(benchmark), fingerprint, isAltered, commit });
  try {
    // As one of several kernels, it had a rank that means nothing without the others.
    return { id: await history.add(head, { ...result, point: undefined }, code, limitMib) };
  } catch (error) {
    return { problem: problemOf(error) };
  }
}
