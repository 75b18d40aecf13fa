// test/cluster has the same under Slurm.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, readFileSync } from 'node:fs';
import { hostname } from 'node:os';
import { join } from 'node:path';
import { afterEach, describe, expect, test, vi } from 'vitest';
import { launcherWords } from '../../extension/core/launcher';
import { parseSettings } from '../../extension/core/settings';
import type { Sweep } from '../../extension/core/sweep/sweep';
import { machineRows, wordSweep } from '../../extension/core/sweep/wording';
import { changesBetween, withChanges } from '../../extension/engine/gpu/launcher/environment';
import { Job } from '../../extension/engine/gpu/launcher/job';
import { DIST } from '../../scripts/project';
import type { Bench } from '../support/bench';
import { processesWith, workersOf } from '../support/processes';
import { addFile, twoVectors } from '../support/python';
import { kernelNamed, STAND_IN_SETTINGS, standInBench } from '../support/standIn';

let bench: Bench | undefined;
afterEach(async () => {
  vi.useRealTimers();
  await bench?.dispose();
  expect(bench ? processesWith(bench.folder) : []).toEqual([]);
});

/** A machine without a GPU, whose launcher runs a script. */
function behind(script: string, environment = {}): Bench {
  const own = standInBench({}, { CUDA_VISIBLE_DEVICES: '', ...environment });
  const path = own.write('my launcher', `#!/bin/sh\nexport CUDA_VISIBLE_DEVICES=0\n${script}\n`);
  chmodSync(path, 0o755);
  const requestFor = own.requestFor.bind(own);
  own.requestFor = (file, options) =>
    requestFor(file, { ...options, settings: { launcher: `"${path}"`, ...options?.settings } });
  return (bench = own);
}

describe('a launcher', () => {
  test('is split like a shell command, and srun gets what it needs', () => {
    expect(launcherWords(`/bin/srun --gres=gpu:1 -C 'a|b' -w gpu[1-2]`)).toEqual([
      ...['/bin/srun', '--unbuffered', '--ntasks=1', '--job-name=kernel-lens'],
      ...['--gres=gpu:1', '-C', 'a|b', '-w', 'gpu[1-2]'],
    ]);
  });

  test.each(['srun; rm x', 'srun | tee', 'srun -p $QUEUE', 'srun $(id)', 'srun > x', '"" x'])(
    'such as %s is refused',
    (launcher) => {
      expect(() => parseSettings({ launcher })).toThrow(/no shell runs it/);
    },
  );

  test('runs Python and its memcheck where the GPU is, whatever it prints first', async () => {
    const result = await behind('printf "Last login: never"; exec "$@"').runPython(
      addFile([twoVectors('1024'), 'add(x, y)']),
      { settings: { memcheck: true } },
    );
    expect(result, result.message).toMatchObject({
      status: 'ok',
      memcheck: { verdict: 'clean' },
      environment: { node: hostname() },
    });
  });

  test("passes on a kernel's printf, and ends one that hangs without losing the job", async () => {
    const own = behind('echo job >> "$KERNEL_LENS_HOME/jobs"; exec "$@"');
    await own.runText(kernelNamed('prints', 'ones(1)'));
    expect(await own.printed('bytes')).toContain('bytes 0000803f');
    expect(
      (await own.runText(kernelNamed('hangs'), { settings: { timeoutSeconds: 0.3 } })).problem?.kind,
    ).toBe('timeout');
    expect((await own.runText(kernelNamed('plain'))).status).toBe('ok');
    expect(readFileSync(`${own.environment.KERNEL_LENS_HOME}/jobs`, 'utf8')).toBe('job\n');
  });

  test("gives the worker what it must have, whatever the editor's or the node's environment is", async () => {
    const own = behind('export CUDA_LAUNCH_BLOCKING=1; exec "$@"', { ELECTRON_RUN_AS_NODE: '1' });
    await own.runText(kernelNamed('plain'));
    const names = readFileSync(`/proc/${workersOf(own.folder, 'measure')[0]}/environ`, 'utf8').split('\0');
    expect(names.filter((name) => /^(ELECTRON_RUN|CUDA_LAUNCH)/.test(name))).toEqual([
      'ELECTRON_RUN_AS_NODE=1',
    ]);
  });

  test("adds folders to the node's own lists, which its modules have set", () => {
    const own = { PATH: '/login', LD_LIBRARY_PATH: '/lib', GONE: '1' };
    const wanted = { PATH: '/env:/login', LD_LIBRARY_PATH: '/lib:/cuda', PYTHONPATH: '/site' };
    const node = { PATH: '/node', PYTHONPATH: '/modules', GONE: '1', GPU: '3' };
    expect(withChanges(node, changesBetween(own, wanted, []))).toEqual({
      ...{ PATH: '/env:/node', LD_LIBRARY_PATH: '/cuda', PYTHONPATH: '/site:/modules', GPU: '3' },
    });
  });

  test('that ends and leaves a process behind is still reported', async () => {
    const { message } = await behind('sleep 100 & echo "No account" >&2; exit 1').runText(
      kernelNamed('plain'),
    );
    expect(message).toContain('No account');
  });

  test('whose node stops answering does not hold a cancelled run for good', async () => {
    const { folder, environment } = (bench = standInBench());
    const job = new Job(
      { distFolder: DIST, environment, log: () => undefined },
      ['env'],
      join(folder, 'probe'),
    );
    await job.wait(undefined, undefined);
    const agent = processesWith(folder).find((pid) =>
      /^[^\0]*\0[^\0]*agent\.js/.test(readFileSync(`/proc/${pid}/cmdline`, 'utf8')),
    )!;
    process.kill(agent, 'SIGSTOP');
    const started = job.start({ command: 'true', args: [] }, environment);
    vi.useFakeTimers({ toFake: ['setTimeout'] });
    started.kill();
    vi.advanceTimersByTime(20_000);
    vi.useRealTimers();
    process.kill(agent, 'SIGCONT');
    expect(await started.closed).toMatchObject({ problem: { cause: `${hostname()} does not answer.` } });
    await job.cancel();
  });

  test.each([['doctor'], ['trace', '--record', 'true']])(
    'that is queued shows as waiting in `%s`, and an interrupt exits 130',
    async (name, ...words) => {
      const { environment: env } = (bench = standInBench());
      const args = [join(DIST, 'cli.js'), name, '--launcher', `sh -c 'exec sleep 100'`, ...words];
      const command = spawn(process.execPath, args, { env });
      expect(String(await once(command.stderr, 'data'))).toContain('Waiting for a GPU from sh');
      command.kill('SIGINT');
      expect(await once(command, 'exit')).toEqual([130, null]);
    },
  );

  test('is not asked for a job just to compile', async () => {
    const own = behind('echo asked >&2; exit 1');
    const { resources, problem } = await own.runText(kernelNamed('plain'), { inspectOnly: true });
    expect([resources?.registers, problem, own.log]).toEqual([expect.any(Number), undefined, '']);
  });

  test.each([
    [
      'fails',
      'echo "No account" >&2; exit 1',
      /ended before it had started the job. Its last line was "No account"/,
    ],
    ['hides the files', 'rmdir "$3"; exec "$@"', /does not see the cache.*KERNEL_LENS_HOME/],
    ['starts two tasks', 'sleep 5 | "$@" & sleep 5 | "$@"', /started the job more than once/],
  ])('that %s is explained', async (_, script, reason) => {
    const { status, message } = await behind(script).runText(kernelNamed('plain'));
    expect([status, message]).toEqual(['not-timed', expect.stringMatching(reason)]);
  });

  test('that is missing is named, by the doctor too', async () => {
    bench = standInBench();
    const settings = parseSettings({ ...STAND_IN_SETTINGS, launcher: 'no-such-launcher' });
    expect(await bench.engine.examineSetup({ settings })).toContainEqual(
      expect.objectContaining({
        name: 'GPU',
        status: 'missing',
        detail: expect.stringContaining('no-such-launcher cannot be started'),
      }),
    );
  });
});

describe('a sweep over several GPUs', () => {
  const TEXT = `// @bench n = sweep(steps(1, 4, 1)); block = sweep(64, 128, 256)
// @bench dawdles_tunable<<<8, block>>>(zeros(256 * n))
__global__ void dawdles_tunable(float* out) { out[threadIdx.x] = 1; }`;
  const sweep = (environment: NodeJS.ProcessEnv, settings: object) => {
    bench = standInBench(settings, environment);
    return bench.sweep(bench.write('swept.cu', TEXT));
  };
  const gpusOf = (results: Sweep['results']) =>
    new Set(results.map(({ environment }) => environment.gpu?.uuid)).size;

  test('shares the points among them, and ranks the near rivals of each problem on one', async () => {
    const done = await sweep({ STAND_IN_ONE_MODEL: '1' }, { jobs: 2, memcheck: true });
    const ranked = done.results.filter(({ point }) => point?.rank);
    expect(done.results.map(({ point }) => Object.values(point!.at).join())).toEqual(
      [1, 2, 3, 4].flatMap((n) => [64, 128, 256].map((block) => `${n},${block}`)),
    );
    expect([gpusOf(done.results), ranked.length, gpusOf(ranked), done.notes]).toEqual([2, 8, 1, undefined]);
    expect(machineRows(done)).toContainEqual(['Spread over', expect.stringMatching(/^2 of them/)]);
  });

  test('measures on the first the points that a full one could not', async () => {
    const { results, notes } = await sweep({ STAND_IN_ONE_MODEL: '1', STAND_IN_FULL_GPU: '1' }, { jobs: 2 });
    expect([results.filter(({ timing }) => timing).length, gpusOf(results), notes]).toEqual([
      ...[12, 1, [expect.stringContaining('went to the first')]],
    ]);
  });

  test('and another that began on the other GPU both finish', async () => {
    const first = sweep({ STAND_IN_ONE_MODEL: '1' }, { jobs: 2 });
    const other = standInBench({ jobs: 2, gpu: 1 }, bench!.environment);
    const both = await Promise.all([first, other.sweep(other.write('swept.cu', TEXT))]);
    await other.dispose();
    expect(both.map(({ results }) => results.filter(({ timing }) => timing).length)).toEqual([12, 12]);
  });

  test.each([
    ['another model', {}, { jobs: 2 }, 'GPU 1 was left out: it is another model, Fake GPU 1'],
    [
      'a GPU that is not there',
      { CUDA_VISIBLE_DEVICES: '0' },
      { jobs: 2 },
      '2 jobs were asked for, and this machine has GPUs for 1.',
    ],
    ['one GPU twice', {}, { jobs: 2, launcher: 'env' }, 'it got the same GPU as another'],
  ])('never uses %s, and says so', async (_, environment, settings, note) => {
    const done = await sweep(environment, settings);
    expect([done.results.length, gpusOf(done.results), wordSweep(done).headline]).toEqual([
      12,
      1,
      expect.stringContaining(note),
    ]);
  });
});
