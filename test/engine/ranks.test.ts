import { mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, dirname, join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { RankFiles } from '../../extension/engine';
import { DIST } from '../../scripts/project';
import { runCli } from '../support/cli';
import { onClock, simulate } from '../support/ranks';

const folder = mkdtempSync(join(tmpdir(), 'kernel-lens-ranks-'));
const trace = (...args: string[]) => runCli({ folder, environment: process.env }, ['trace', ...args]);

function write(name: string, content: string | Uint8Array): void {
  mkdirSync(dirname(join(folder, name)), { recursive: true });
  writeFileSync(join(folder, name), content);
}

beforeAll(() => {
  const job = simulate({ ranks: 3, fault: (rank) => (rank === 1 ? { loadingUs: 4000 } : undefined) });
  const [first = '', second = '', third = ''] = job.map((own, i) => JSON.stringify(onClock(own, 3e9 * i)));
  write('run/step_9/a.json', first);
  write('run/step_9/a.json.gz', gzipSync(first));
  write('run/step_9/b.json.gz', gzipSync(second));
  write('run/step_9/c\x1b[31m.json', third.slice(0, -20));
  write('run/step_9/config.json', '{"lr": 0.1}');
  write('run/step_9/empty.json', '');
  write('run/step_9/old/a.json', first);
  write('run/train.log', 'loss 2.3');
  symlinkSync('a.json', join(folder, 'run/step_9/latest.json'));
  symlinkSync('gone', join(folder, 'run/step_9/broken.json'));
  write('logs/train.log', 'loss 2.3');
});
afterAll(() => rmSync(folder, { recursive: true }));

test("a folder's JSON has the straggler, each rank's devices as for one file, and every file left out", () => {
  const { status, json } = trace('run', '--step', '2', '--json');
  expect([status, json.straggler]).toMatchObject([0, { rank: 1, cause: 'data loading' }]);
  expect(json.ranks.map(({ rank }: { rank: number }) => rank)).toEqual([0, 1, 2]);
  expect(json.ranks[1].devices).toEqual(trace(json.ranks[1].file, '--step', '2', '--json').json.devices);
  expect(json.warnings).toEqual([expect.stringContaining('The file is cut short')]);
  const reasons = json.skipped.map(({ file, reason }: Record<string, string>) => [basename(file!), reason]);
  expect(Object.fromEntries(reasons)).toEqual({
    'a.json.gz': expect.stringContaining('of the same name is read instead'),
    'broken.json': expect.stringContaining('no such file'),
    'config.json': expect.stringContaining('not a Chrome trace'),
    'empty.json': expect.stringContaining('empty'),
    'latest.json': 'It is the same file as a.json.',
    old: 'A folder that was not searched.',
    'train.log': 'Not named like a trace.',
  });
});

test('the terminal leads with the answer, keeps the straggler in a short list, and prints no escape', () => {
  const { stdout } = trace('run', '--top', '1');
  expect(stdout).toMatch(/^Rank 1 is the straggler: .* data loading\.\n/);
  expect(stdout).toMatch(/\n {2}1 +█+▒?·+ .* 3 of 3 +step_9\/b\.json\.gz\n {2}and 2 more\n/);
  expect(stdout).toContain('c\\u001b[31m.json');
});

test.each([
  ['logs', 'no trace with GPU work among the files. train.log: Not named like a trace.'],
  ['run/step_9/a.json absent.json', 'absent.json: no such file'],
  ['run --range 0:5', '--range needs a single trace'],
])('trace %s is refused with the cause', (words, cause) => {
  expect(trace(...words.split(' '))).toMatchObject({ status: 2, stderr: expect.stringContaining(cause) });
});

test('a read can be cancelled, and a later one reports its progress and is kept for other steps', async () => {
  const files = new RankFiles({ distFolder: DIST, paths: [join(folder, 'run')], isTrusted: false });
  const cancelling = new AbortController();
  await expect(files.report(undefined, cancelling.signal, () => cancelling.abort())).rejects.toMatchObject({
    problem: { kind: 'cancelled' },
  });
  const { signal } = new AbortController();
  const counts: number[] = [];
  await files.report(undefined, signal, ({ filesRead }) => counts.push(filesRead));
  expect([...new Set(counts)].slice(-5)).toEqual([1, 2, 3, 4, 5]);
  const { steps } = await files.report('3', signal, () => expect.unreachable());
  expect(steps).toMatchObject([{ name: 'ProfilerStep#3', lateRanks: [1] }]);
});
