import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import type { Result } from '../../extension/core/result/result';
import { findToolchain } from '../../scripts/toolchain';
import { Bench, fixture, warningKinds } from '../support/bench';
import { addFile, twoVectors } from '../support/python';
import { kernelNamed } from '../support/standIn';

const bench = new Bench({ memcheck: false });
const neighbour = join(bench.folder, 'neighbour');
const other = new Bench({ memcheck: false });
afterAll(() => Promise.all([bench.dispose(), other.dispose()]));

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
  await spin(other);
  expect(verdicts(await Promise.all([spin(other), spin()]))).toEqual([false, false]);
});

test.each(['20000', '300'])('a second process that runs kernels of %s µs is warned of', async (us) => {
  expect(verdicts(await runAllBeside('busy', us))).toEqual([true, true, true]);
});

test("another benchmark does not wait for a set-up's host code, and is not disturbed by its work on the GPU", async () => {
  const begun = join(bench.folder, 'begun');
  const done = join(bench.folder, 'done');
  const quick = async () => {
    const { timing, message } = await other.runText(kernelNamed('quick'), {
      signal: AbortSignal.timeout(8000),
    });
    expect(timing, message).toBeDefined();
    return timing!.medianUs;
  };
  const alone = await quick();
  const slow = bench.runPython(`import os, time, torch
def set_up():
    x = torch.rand(4096, 4096, device="cuda")
    x @ x
    open(${JSON.stringify(begun)}, "w")
    end = time.time() + 15
    while time.time() < end and not os.path.exists(${JSON.stringify(done)}):
        (x @ x).sum().item()
    return x
# @bench x = set_up(); f(x)
def f(x):
    return x + 1
`);
  await expect.poll(() => existsSync(begun), { timeout: 60_000 }).toBe(true);
  const meanwhile = await quick().finally(() => bench.write(done, ''));
  expect([(await slow).status, Math.abs(meanwhile - alone) < 0.3], `${alone} and ${meanwhile} µs`).toEqual([
    'ok',
    true,
  ]);
});
