import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import {
  cpSync,
  existsSync,
  readdirSync,
  readFileSync,
  renameSync,
  statSync,
  symlinkSync,
  truncateSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { buildSync } from 'esbuild';
import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { historyChartOf } from '../../extension/core/history/chart';
import { DIST, ROOT } from '../../scripts/project';
import { fixture, type Bench, type BenchOptions } from '../support/bench';
import { commitAll } from '../support/git';
import { multiplyRecord, recordFolders } from '../support/history';
import { kernelActing, STAND_IN_SETTINGS, standInBench } from '../support/standIn';

let bench: Bench;
let file: string;
beforeEach(() => {
  bench = standInBench();
  file = bench.write('src/k.cu', kernelActing('plainly'));
});
afterEach(() => bench.dispose());

const owner = () => ({ file, kernel: 'k', nth: 0 });
const records = () => recordFolders(bench.environment.KERNEL_LENS_HOME!);
const list = (count?: number) => bench.engine.history.list(owner(), { count });
async function keep(options: BenchOptions = {}) {
  const result = await bench.run(file, { fingerprint: 'f', ...options });
  await bench.engine.history.settled();
  return result.history!.id!;
}

function cli(command: string, ...args: string[]) {
  const more = command === 'run' ? ['--no-memcheck', '--toolkit', STAND_IN_SETTINGS.toolkitPath] : [];
  const options = { cwd: bench.folder, env: bench.environment, encoding: 'utf8' } as const;
  const ran = spawnSync(
    process.execPath,
    [join(DIST, 'cli.js'), command, ...args, ...more, '--json'],
    options,
  );
  return { status: ran.status, stderr: ran.stderr, json: JSON.parse(ran.stdout) };
}

function startWriter(count: number) {
  const outfile = join(bench.folder, 'writer.cjs');
  if (!existsSync(outfile))
    buildSync({
      entryPoints: [join(ROOT, 'test/support/historyWriter.ts')],
      bundle: true,
      platform: 'node',
      outfile,
    });
  const child = spawn(process.execPath, [outfile, file, String(count)], { env: bench.environment });
  let output = '';
  child.stdout.on('data', (data) => (output += data));
  return { child, ids: once(child, 'close').then(() => output.split('\n').slice(0, -1)) };
}

test('a run is kept with its unsaved source, its headers, its launch and the commit', async () => {
  const header = bench.write('src/tile.h', '#define TILE 32\n');
  const commit = commitAll(join(bench.folder, 'src'));
  const text = `#include "tile.h"\n${kernelActing('edited')}`;
  const id = await keep({ unsaved: { [file]: text } });
  const { run, result } = await bench.engine.history.read(owner(), id);
  expect([run.commit, run.fingerprint, result.launch!.grid]).toEqual([commit, 'f', [8, 1, 1]]);
  expect((await bench.engine.history.readCode(owner(), id)).sources).toEqual({
    [file]: text,
    [header]: '#define TILE 32\n',
  });
  expect(statSync(records()[0]!).mode & 0o077).toBe(0);
});

test('a failure is kept too, a cancelled run is not, and overloads and cases have their own', async () => {
  await keep({ unsaved: { [file]: kernelActing('broken').replace('out[0]', 'oops') } });
  expect((await bench.run(file, { fingerprint: 'f', signal: AbortSignal.abort() })).history).toBeUndefined();
  const two = `${kernelActing('plainly')}// @bench[a] k<<<1, 1>>>(zeros(4))\n__global__ void k(int* out) { *out = 1; }\n`;
  await keep({ unsaved: { [file]: two }, nth: 1 });
  expect((await list()).runs.map(({ brief }) => brief)).toEqual(['compile error']);
  expect((await bench.engine.history.list({ ...owner(), nth: 1, case: 'a' })).runs).toHaveLength(1);
});

test('the command and the engine share it, also through a link to the folder', async () => {
  const first = await keep();
  symlinkSync('src', join(bench.folder, 'link'));
  const { results } = cli('run', 'link/k.cu', '--against', 'previous', '--pin').json;
  expect(results[0].baseline).toMatchObject({ name: first, verdict: 'same' });
  cli('run', 'src/k.cu', '--no-history');
  const pins = (...args: string[]) =>
    cli('history', 'src', ...args).json.runs.map((run: { isPinned: boolean }) => run.isPinned);
  expect([pins(), pins('--pin', first), pins('--unpin')]).toEqual([
    [true, false],
    [false, true],
    [false, false],
  ]);
  expect(cli('history', 'src', '--show', first).json.results[0].history.id).toBe(first);
  expect(cli('history', 'src', '--show', '../x')).toMatchObject({
    status: 2,
    stderr: expect.stringContaining('../x'),
  });
});

test('a damaged or newer record is skipped with a notice, and outlasts the limit unchanged', async () => {
  const ids = [await keep(), await keep(), await keep()];
  const [, damaged, newer] = records().map((folder) => join(folder, 'record.json'));
  truncateSync(damaged!, 40);
  writeFileSync(newer!, '{"version": 2, "future": true}');
  const { baseline } = await bench.run(file, { baseline: { kind: 'latest' } });
  expect([baseline!.name, baseline!.notes]).toEqual([
    ids[0],
    [expect.stringContaining('newer release'), expect.stringContaining('is damaged')],
  ]);

  await keep();
  multiplyRecord(records().at(-1)!, 60);
  await keep({ settings: { historyLimitMib: 1, minimumSeconds: 0.2 } });
  await expect(bench.engine.history.pin(owner(), ids[2])).rejects.toThrow('newer release');
  expect([statSync(damaged!).size, readFileSync(newer!, 'utf8')]).toEqual([
    40,
    '{"version": 2, "future": true}',
  ]);
});

test('past the limit the oldest go and the pinned one stays', async () => {
  await keep();
  multiplyRecord(records()[0]!, 100);
  const oldest = (await list()).runs.at(-1)!.id;
  await bench.engine.history.pin(owner(), oldest);
  await keep({ settings: { historyLimitMib: 1 } });
  const left = records();
  expect(bench.log).toContain(`within 1 MiB, Kernel Lens deleted ${102 - left.length} old runs of ${file}.`);
  const sizesKib = left.map((folder) => Number(/\.(\d+)k/.exec(folder)![1]));
  expect(left[0]).toContain(`${oldest}.40k.pinned`);
  expect(left[1]).not.toContain('T000000001Z');
  expect(Math.ceil(sizesKib.slice(1).reduce((a, b) => a + b) / 128)).toBe(8);
  const filesBytes = readdirSync(left.at(-1)!).reduce(
    (sum, name) => sum + statSync(join(left.at(-1)!, name)).size,
    0,
  );
  expect(filesBytes).toBeLessThan(1024 * sizesKib.at(-1)!);
});

test("--history-limit deletes only among the command's own files, says so, and holds for that command alone", async () => {
  await keep();
  multiplyRecord(records()[0]!, 100);
  const other = bench.write('other/k.cu', kernelActing('plainly'));
  const otherRuns = async () => (await bench.engine.history.list({ ...owner(), file: other })).runs.length;
  expect(cli('run', other, '--history-limit', '1').stderr).toBe('');
  multiplyRecord(records().at(-1)!, 60);
  const { stderr } = cli('run', other, '--history-limit', '1');
  const kept = await otherRuns();
  expect(kept).toBeLessThan(30);
  expect(stderr).toBe(
    `To keep the history within 1 MiB, Kernel Lens deleted ${62 - kept} old runs of ${other}.\n`,
  );
  expect(cli('run', file).stderr).toBe('');
  expect([(await list()).runs.length, await otherRuns()]).toEqual([102, kept]);
});

test('a stored limit below the default deletes nothing, and one above it holds for later commands', async () => {
  await keep();
  multiplyRecord(records()[0]!, 100);
  bench.write('home/history/limit-mib', '1');
  await keep();
  expect(records().length).toBe(102);
  const [oldest] = records() as [string];
  renameSync(oldest, oldest.replace(/\d+k$/, `${1500 << 10}k`));
  cli('run', file, '--history-limit', '2000');
  cli('run', bench.write('other/k.cu', kernelActing('plainly')), '--history-limit', '1');
  await keep();
  expect(records().length).toBe(105);
});

test('a run that was made while the clock was ahead is the previous one only until the next', async () => {
  vi.useFakeTimers({ toFake: ['Date'], now: Date.now() + 86_400_000 });
  const ahead = await keep().finally(() => vi.useRealTimers());
  const next = await keep();
  expect((await bench.run(file, { baseline: { kind: 'previous' } })).baseline?.name).toBe(next);
  expect((await list()).runs.map(({ id }) => id)).toEqual([next, ahead]);
});

test('a process that is killed while it writes loses no earlier result, and leaves no half of one', async () => {
  const kept = [await keep()];
  for (let round = 0; round < 8; round++) {
    const { child, ids } = startWriter(Infinity);
    await once(child.stdout, 'data');
    await new Promise((done) => setTimeout(done, 5 + round));
    child.kill('SIGKILL');
    kept.push(...(await ids));
  }
  const { history } = bench.engine;
  const { runs, notices } = await list(Infinity);
  // Proof that a kill did land inside a write.
  expect(readdirSync(join(history.folder, 'scratch')).length).toBeGreaterThan(0);
  expect([notices, runs.map(({ id }) => id)]).toEqual([[], expect.arrayContaining(kept)]);
  for (const { id } of runs) {
    expect((await history.read(owner(), id)).result.status).toBe('ok');
    expect((await history.readCode(owner(), id)).binaryPath).toBeDefined();
  }
});

test('two processes write at once', async () => {
  await keep();
  await Promise.all([startWriter(50).ids, startWriter(50).ids]);
  expect((await list()).runs).toHaveLength(101);
});

test('a history that cannot be written leaves the result as it is', async () => {
  bench.write('home/history', 'a file in its place');
  const { status, history } = await bench.run(file, { fingerprint: 'f' });
  expect([status, history!.problem!.cause]).toEqual(['ok', expect.stringContaining('cannot be written')]);
});

test('the history chart has the runs of one launch and mode, and counts the others', async () => {
  const [first, , , last] = [
    await keep(),
    await keep({ set: ['n=64'] }),
    await keep({ settings: { mode: 'hot' } }),
    await keep(),
  ];
  const { runs, otherCount } = historyChartOf(await list(), undefined);
  expect([runs.map(({ id }) => id), otherCount]).toEqual([[first, last], 2]);
});

test('Benchmark All keeps each kernel, and a sweep keeps none', async () => {
  await bench.sweep(file, { set: ['n=sweep(64, 128)'], fingerprints: ['f'] });
  const { results } = await bench.sweep(file, { firstPointsOnly: true, fingerprints: ['f'] });
  expect((await list()).runs.map(({ id }) => id)).toEqual([results[0]!.history!.id]);
});

test('a history of format version 1 opens whole, and is a baseline', async () => {
  const { history } = bench.engine;
  cpSync(fixture('history-v1'), history.folder, { recursive: true });
  file = '/kernels/k.cu';
  const { runs, notices } = await list();
  expect([notices, runs.map(({ isPinned, medianUs }) => [isPinned, Math.round(medianUs!)])]).toEqual([
    [],
    [
      [false, 20],
      [true, 40],
    ],
  ]);
  expect((await history.read(owner(), runs[0]!.id)).result.baseline).toMatchObject({
    kind: 'previous',
    verdict: 'faster',
  });
  const { sources, ptx } = await history.readCode(owner(), runs[1]!.id);
  expect([sources[file], ptx]).toEqual([
    expect.stringContaining('acts_slow_going'),
    expect.stringContaining('.entry'),
  ]);
  const { baseline } = await bench.run(file, {
    unsaved: { [file]: kernelActing('plainly') },
    baseline: { kind: 'latest' },
  });
  expect(baseline).toMatchObject({ kind: 'pinned', verdict: 'faster', ratio: expect.closeTo(0.5, 1) });
});
