import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import type { Result } from '../../extension/core/result/result';
import { findToolchain } from '../../extension/engine/tools/toolchain';
import { Bench, fixture, warningKinds } from '../support/bench';
import { addFile, twoVectors } from '../support/python';

const bench = new Bench({ memcheck: false });
const neighbour = join(bench.folder, 'neighbour');
afterAll(() => bench.dispose());

const spin = (on = bench, us = 50) => on.run(fixture('reference.cu'), { kernel: 'spin', set: [`us=${us}`] });
const runAll = async () => [
  await spin(),
  await spin(bench, 10_000),
  await bench.runPython(addFile([twoVectors('1 << 20'), 'add(x, y)'])),
];
const verdicts = (results: Result[]) =>
  results.map((result) => (result.timing ? warningKinds(result).includes('shared-gpu') : result.message));

beforeAll(async () => {
  const { nvcc } = findToolchain({ toolkitPath: '', sanitizerPath: '' }, process.env);
  execFileSync(nvcc!, ['-arch=native', fixture('neighbour.cu'), '-o', neighbour]);
  // Everything is compiled and started now, so that the runs fit into the neighbour's life.
  await runAll();
}, 120_000);

async function runAllBeside(...args: string[]): Promise<Result[]> {
  const child = spawn(neighbour, args, { stdio: ['ignore', 'pipe', 'inherit'] });
  const closed = once(child, 'close');
  try {
    await Promise.race([once(child.stdout, 'data'), closed]);
    const results = await runAll();
    expect(child.exitCode, 'The neighbour ended before the runs did.').toBeNull();
    return results;
  } finally {
    child.kill();
    await closed;
  }
}

test("the engine's own worker and runner cause no warning for each other", async () => {
  expect(verdicts(await runAll())).toEqual([false, false, false]);
});

test('an idle second process causes no warning', async () => {
  expect(verdicts(await runAllBeside('idle'))).toEqual([false, false, false]);
});

test('another Kernel Lens that takes turns with this one causes no warning', async () => {
  const other = new Bench({ memcheck: false });
  try {
    await spin(other);
    expect(verdicts(await Promise.all([spin(other), spin()]))).toEqual([false, false]);
  } finally {
    await other.dispose();
  }
});

test.each(['20000', '300'])('a second process that runs kernels of %s µs is warned of', async (us) => {
  expect(verdicts(await runAllBeside('busy', us))).toEqual([true, true, true]);
});
