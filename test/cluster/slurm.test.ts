import { spawn } from 'node:child_process';
import { join } from 'node:path';
import { afterAll, afterEach, beforeAll, expect, test, vi } from 'vitest';
import { readDocument } from '../../extension/core/result/document';
import type { Sweep } from '../../extension/core/sweep/sweep';
import { wordSweep } from '../../extension/core/sweep/wording';
import { DIST } from '../../scripts/project';
import { processesWith } from '../support/processes';
import { Slurm } from '../support/slurm';
import { kernelNamed, STAND_IN_SETTINGS, standInBench } from '../support/standIn';

const slurm = new Slurm();
// The login node has no GPU, and the job has.
const launcher = 'srun --time=5';
const bench = standInBench({ launcher }, { ...slurm.environment, CUDA_VISIBLE_DEVICES: '' });
const soon = (check: () => void) => vi.waitFor(check, { timeout: 20_000, interval: 200 });
const states = () => slurm.jobs().map(({ state }) => state);

beforeAll(() => slurm.start());
afterEach(async () => {
  await bench.engine.dispose();
  await soon(() => expect([slurm.jobs(), processesWith(bench.folder)]).toEqual([[], []]));
});
afterAll(async () => {
  await bench.dispose();
  slurm.stop();
});

const POINTS = 12;
const swept = bench.write(
  'swept.cu',
  `// @bench n = sweep(steps(1, ${POINTS}, 1))\n${kernelNamed('dawdles', 'zeros(256 * n)')}`,
);
const timed = ({ results }: Pick<Sweep, 'results'>) =>
  results.filter(({ timing }) => timing).map(({ variables }) => variables.n);
const all = Array.from({ length: POINTS }, (_, i) => i + 1);
const gpusOf = ({ results }: Pick<Sweep, 'results'>) =>
  new Set(results.map(({ environment }) => environment.gpu?.uuid));

function cli(...args: string[]) {
  const { toolkitPath, sanitizerPath } = STAND_IN_SETTINGS;
  const options = ['--toolkit', toolkitPath, '--sanitizer', sanitizerPath, '--launcher', launcher, '--json'];
  const child = spawn(process.execPath, [join(DIST, 'cli.js'), ...args, ...options], {
    env: bench.environment,
  });
  const streams = { stdout: '', stderr: '' };
  for (const name of ['stdout', 'stderr'] as const) child[name].on('data', (text) => (streams[name] += text));
  return { child, streams, status: new Promise((done) => child.on('close', done)) };
}

/** Takes the whole node, until it is cancelled. */
async function fillNode(): Promise<() => void> {
  spawn('srun', ['--exclusive', 'sleep', '60'], { env: bench.environment, stdio: 'ignore' });
  await soon(() => expect(states()).toEqual(['RUNNING']));
  const { id } = slurm.jobs()[0]!;
  return () => slurm.run('scancel', id);
}

test('a benchmark, its memcheck, a fault and the next benchmark all share one job', async () => {
  expect((await bench.runText(kernelNamed('plain'), { settings: { launcher: '' } })).status).toBe(
    'not-timed',
  );
  const result = await bench.runText(kernelNamed('plain'), { settings: { memcheck: true } });
  expect(result, bench.log).toMatchObject({
    timing: { medianUs: expect.closeTo(20, 0), stoppedBy: 'precision' },
    memcheck: { verdict: 'clean' },
    environment: { node: 'localhost' },
  });
  const jobs = slurm.jobs();
  expect((await bench.runText(kernelNamed('faults'))).problem?.kind).toBe('fault');
  expect((await bench.runText(kernelNamed('plain'))).status).toBe('ok');
  expect([jobs.length, slurm.jobs()]).toEqual([1, jobs]);
});

test("srun's buffering does not starve a benchmark of samples", async () => {
  const counts: number[] = [];
  while (counts.length < 8) counts.push((await bench.runText(kernelNamed('plain'))).timing!.samplesUs.length);
  // With every reply held up for 40 ms, there are 10 to 60.
  expect(Math.max(...counts)).toBeGreaterThan(100);
});

test('the command spreads a sweep over two jobs, and gives its points in order', async () => {
  const { status, streams } = cli('sweep', swept, '--jobs', '2', '--no-memcheck');
  expect(await status, streams.stderr).toBe(0);
  const document = readDocument(streams.stdout, 'sweep');
  expect([document.sweep?.state, timed(document), gpusOf(document).size]).toEqual(['finished', all, 2]);
});

test.each([0, 1])(
  'when job %i of two is cancelled from outside, the other finishes the sweep',
  async (nth) => {
    let isCancelled = false;
    const sweep = await bench.sweep(swept, {
      settings: { jobs: 2 },
      onUpdate: (update) => {
        if (isCancelled || gpusOf(update).size < 2) return;
        isCancelled = true;
        slurm.run('scancel', slurm.jobs()[nth]!.id);
      },
    });
    expect([isCancelled, sweep.state, timed(sweep)], bench.log).toEqual([true, 'finished', all]);
  },
);

test('when its only job is cancelled, a sweep keeps every finished point, and the next run gets a new job', async () => {
  let finished: unknown[] = [];
  const sweep = await bench.sweep(swept, {
    onUpdate: (update) => {
      if (finished.length > 0 || update.results.length < 3) return;
      finished = timed(update);
      slurm.run('scancel', slurm.jobs()[0]!.id);
    },
  });
  expect([sweep.state, timed(sweep).slice(0, 3), timed(sweep).length]).toEqual([
    'cancelled',
    finished,
    sweep.results.length,
  ]);
  expect(wordSweep(sweep).headline).toContain('The job on localhost was cancelled, or ran out of time.');
  expect((await bench.runText(kernelNamed('plain'))).status).toBe('ok');
});

test('a queued job shows as waiting, keeps its place through a cancel, and runs when its turn comes', async () => {
  const free = await fillNode();
  const impatient = new AbortController();
  const stages: string[] = [];
  const first = bench.runText(kernelNamed('plain'), {
    signal: impatient.signal,
    onProgress: (stage) => stages.push(stage),
  });
  await soon(() =>
    expect(stages.at(-1)).toMatch(/^Waiting for a GPU from srun \(srun: job \d+ queued and waiting/),
  );
  const queued = slurm.jobs()[1]!;
  impatient.abort();
  expect([queued.state, (await first).problem?.kind]).toEqual(['PENDING', 'cancelled']);
  const second = bench.runText(kernelNamed('plain'));
  free();
  expect([(await second).status, slurm.jobs().at(-1)?.id]).toEqual(['ok', queued.id]);
});

test('a sweep does not wait for a second job that stays queued', async () => {
  const sweep = await bench.sweep(swept, {
    set: ['n=sweep(1, 2, 3, 4)'],
    settings: { jobs: 2, launcher: `${launcher} --exclusive` },
  });
  expect([sweep.state, timed(sweep)]).toEqual(['finished', [1, 2, 3, 4]]);
  await soon(() => expect(states()).toEqual(['RUNNING']));
});

test('an idle job is given back', async () => {
  await bench.runText(kernelNamed('plain'), { settings: { idleSeconds: 1 } });
  expect(states()).toEqual(['RUNNING']);
  await soon(() => expect(states()).toEqual([]));
});

test.each(['SIGINT', 'SIGKILL'] as const)(
  'a command that gets %s leaves no job in the queue',
  async (signal) => {
    const free = await fillNode();
    const { child, streams } = cli('run', swept);
    await soon(() =>
      expect([states(), streams.stderr]).toEqual([
        ['RUNNING', 'PENDING'],
        expect.stringContaining('Waiting for a GPU'),
      ]),
    );
    child.kill(signal);
    await soon(() => expect(states()).toEqual(['RUNNING']));
    free();
  },
);

test('a command that is killed inside a kernel leaves no job running', async () => {
  const { child } = cli('run', bench.write('hangs.cu', kernelNamed('hangs')));
  await soon(() => expect(processesWith(bench.folder).length).toBeGreaterThan(5));
  child.kill('SIGKILL');
});

test("Slurm's refusal is passed on, after the compile-time report", async () => {
  const { status, message, resources } = await bench.runText(kernelNamed('plain'), {
    settings: { launcher: 'srun --partition=none' },
  });
  expect([status, resources?.registers, message]).toEqual([
    'not-timed',
    expect.any(Number),
    expect.stringContaining('Invalid partition'),
  ]);
});
