// The time from an edit to its answer, in a warm worker.
import { readFileSync } from 'node:fs';
import type { Result } from '../../extension/core/result/result';
import type { Bench, BenchOptions } from '../support/bench';
import { addFile, twoVectors } from '../support/python';
import { REFERENCE } from './launches';

export interface Answer {
  result: Result;
  startMs: number;
  /** From the edit to the time. */
  timeMs: number;
  /** From the time to the output's verdict. */
  outputMs: number;
  /** From the time to the counts. */
  countsMs: number;
  /** From the time to the last verdict. */
  verdictMs: number;
}

/** Runs `count` edits, after one more that warms the worker. */
export async function answersTo(
  count: number,
  run: (edit: number, options: BenchOptions) => Promise<Result>,
): Promise<Answer[]> {
  const answers = [];
  for (let edit = 0; edit <= count; edit++) {
    const startMs = performance.now();
    let [timedMs, judgedMs, countedMs] = [Infinity, Infinity, Infinity];
    const onUpdate = ({ timing, output, counts }: Result): void => {
      if (timing) timedMs = Math.min(timedMs, performance.now());
      if (timing && output.verdict !== 'pending') judgedMs = Math.min(judgedMs, performance.now());
      if (counts?.lines) countedMs = Math.min(countedMs, performance.now());
    };
    const result = await run(edit, { onUpdate });
    if (timedMs === Infinity) throw new Error(result.message);
    const verdictMs = performance.now() - timedMs;
    const outputMs = Math.min(judgedMs - timedMs, verdictMs);
    answers.push({
      result,
      startMs,
      timeMs: timedMs - startMs,
      outputMs,
      countsMs: countedMs - timedMs,
      verdictMs,
    });
  }
  return answers.slice(1);
}

/** A line more moves the line information, so neither the binary nor the verdict is cached. */
export const cudaAnswers = (bench: Bench, kernel: string, count: number) =>
  answersTo(count, (edit, options) =>
    bench.run(REFERENCE, {
      ...options,
      kernel,
      unsaved: { [REFERENCE]: '\n'.repeat(edit + 1) + readFileSync(REFERENCE, 'utf8') },
    }),
  );

/** The two sides round differently, so the tolerance has to be measured. */
export const checkedCudaAnswers = (bench: Bench, count: number) =>
  answersTo(count, (edit, options) =>
    bench.runText(
      `${'\n'.repeat(edit)}__global__ void plain(const float* x, float* y) {
  y[blockIdx.x * 256 + threadIdx.x] = x[blockIdx.x * 256 + threadIdx.x] / 3;
}
// @bench n = 1 << 22; x = rand(n); y = empty(n); reference = plain<<<n / 256, 256>>>(x, y)
// @bench third<<<n / 256, 256>>>(x, y)
__global__ void third(const float* x, float* y) {
  y[blockIdx.x * 256 + threadIdx.x] = x[blockIdx.x * 256 + threadIdx.x] * (1.0f / 3);
}`,
      { ...options, kernel: 'third' },
    ),
  );

/** Each factor makes a kernel that Triton has never compiled. */
export const pythonAnswers = (bench: Bench, count: number, edited: (factor: number) => string) =>
  answersTo(count, (_, options) => bench.runPython(edited(1 + Math.random()), options));

export const tritonAnswers = (bench: Bench, count: number, { hasReference = false } = {}) =>
  pythonAnswers(bench, count, (factor) => {
    const reference = hasReference ? [`reference = x + ${factor} * y`] : [];
    return addFile([twoVectors('1 << 22'), 'add(x, y)', ...reference], `a + ${factor} * b`);
  });
