import { readFileSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import { globSync } from 'tinyglobby';
import { defineConfig } from 'vitest/config';
import { BaseSequencer, type ProjectConfig, type TestSpecification } from 'vitest/node';

/** Node reads every certificate as it starts if this is set, which triples the time that it takes. */
const OFFLINE = { NODE_EXTRA_CA_CERTS: '' };

const project = (name: string, testTimeout: number, more: ProjectConfig = {}) => ({
  test: {
    name,
    include: [`test/${name}/**/*.test.ts`],
    testTimeout,
    hookTimeout: testTimeout,
    ...more,
    env: { ...(name === 'packages' ? {} : OFFLINE), ...more.env },
  },
});

/** Runs some of a folder's files again, with other tools of scripts/tools.ts. */
const onOlder = (name: string, files: string, env: Record<string, string>) =>
  project(name, 120_000, { include: [`test/${files}.test.ts`], env, isolate: false });

/** The unit tests that mock something or register a back end, and so cannot share their process and its modules. */
const MOCKING = globSync('test/unit/**/*.test.ts', { cwd: import.meta.dirname }).filter((path) =>
  /\bvi\.|\bBACKENDS\.push\b/.test(readFileSync(join(import.meta.dirname, path), 'utf8')),
);

/** The GPU tests that any other process on the GPU would disturb. */
const ALONE = ['test/gpu/{doctor,leaks,sharing,timing,writeBack}.test.ts'];

/** Vitest takes a file's size for its time, and would leave these to run last, beside an idle core. */
const SMALL_BUT_SLOW = /test\/editor\/(?:window|withoutGpu|faults)\.test\.ts$/;

class SlowFirst extends BaseSequencer {
  override async sort(files: TestSpecification[]): Promise<TestSpecification[]> {
    const rank = ({ moduleId, project }: TestSpecification): number =>
      2 * project.config.sequence.groupOrder + (SMALL_BUT_SLOW.test(moduleId) ? 0 : 1);
    return (await super.sort(files)).sort((a, b) => rank(a) - rank(b));
  }
}

export default defineConfig({
  test: {
    // The default leaves a core idle, which on a small machine is half of them.
    maxWorkers: Math.min(availableParallelism(), 8),
    sequence: { sequencer: SlowFirst },
    // Without this, each project and each run would transform the whole engine again.
    experimental: { fsModuleCache: true, fsModuleCachePath: join(import.meta.dirname, 'build/vitest') },
    projects: [
      project('unit', 20_000, { exclude: MOCKING, isolate: false }),
      project('unitMocking', 20_000, { include: MOCKING }),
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
      project('cluster', 120_000, { isolate: false }),
      project('packages', 300_000, { isolate: false }),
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
