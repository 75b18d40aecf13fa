import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import { defineConfig } from 'vitest/config';

const project = (name: string, testTimeout: number, more = {}) => ({
  test: { name, include: [`test/${name}/**/*.test.ts`], testTimeout, hookTimeout: testTimeout, ...more },
});

/** Runs some of a folder's files again, with other tools of scripts/tools.ts. */
const onOlder = (name: string, files: string, env: Record<string, string>) =>
  project(name, 120_000, { include: [`test/${files}.test.ts`], env });

/** The GPU tests that any other process on the GPU would disturb. */
const ALONE = ['test/gpu/{doctor,leaks,sharing,timing}.test.ts'];

export default defineConfig({
  test: {
    // The default leaves a core idle, which on a small machine is half of them.
    maxWorkers: Math.min(availableParallelism(), 8),
    projects: [
      project('unit', 20_000),
      project('formatters', 60_000),
      project('native', 120_000),
      // These mock no module, and loading the engine again would take each file over a second.
      project('engine', 120_000, { isolate: false }),
      project('runner', 120_000, { isolate: false }),
      onOlder('oldestCuda', 'engine/{compiling,slicing,references,replayPlanning,structs}', {
        TEST_CUDA: 'oldestCuda',
      }),
      onOlder('oldestPython', 'runner/{core,compiled,pytest}', { TEST_PYTHON: 'oldestPython' }),
      onOlder('middlePython', 'runner/{core,compiled,pytest}', { TEST_PYTHON: 'middlePython' }),
      project('cluster', 120_000),
      project('packages', 300_000),
      // After the others, since a window takes over a core and a gigabyte.
      project('editor', 180_000, {
        maxWorkers: 2,
        // Not in the benchmarks, whose time of activation it would shorten.
        env: { NODE_COMPILE_CACHE: join(import.meta.dirname, 'build/node-cache') },
        expect: { poll: { timeout: 10_000 } },
        sequence: { groupOrder: 1 },
        globalSetup: 'test/editor/packaging.ts',
      }),
      project('gpuAlone', 120_000, { include: ALONE, fileParallelism: false, sequence: { groupOrder: 2 } }),
      // These run side by side. The GPU's lock makes their measurements take turns, so a test may wait long.
      project('gpu', 300_000, { exclude: ALONE, sequence: { groupOrder: 3 } }),
    ],
  },
});
