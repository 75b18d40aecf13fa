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
  /** From the time to the last verdict. */
  verdictMs: number;
}

/** Runs `count` edits, after one more that warms the worker. */
async function answersTo(
  count: number,
  run: (edit: number, options: BenchOptions) => Promise<Result>,
): Promise<Answer[]> {
  const answers = [];
  for (let edit = 0; edit <= count; edit++) {
    const startMs = performance.now();
    let timedMs: number | undefined;
    const result = await run(edit, { onUpdate: ({ timing }) => (timedMs ??= timing && performance.now()) });
    if (!timedMs) throw new Error(result.message);
    answers.push({ result, startMs, timeMs: timedMs - startMs, verdictMs: performance.now() - timedMs });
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

/** Each factor makes a kernel that Triton has never compiled. */
export const pythonAnswers = (bench: Bench, count: number, edited: (factor: number) => string) =>
  answersTo(count, (_, options) => bench.runPython(edited(1 + Math.random()), options));

export const tritonAnswers = (bench: Bench, count: number, { hasReference = false } = {}) =>
  pythonAnswers(bench, count, (factor) => {
    const reference = hasReference ? [`reference = x + ${factor} * y`] : [];
    return addFile([twoVectors('1 << 22'), 'add(x, y)', ...reference], `a + ${factor} * b`);
  });
