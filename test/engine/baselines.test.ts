import { spawnSync } from 'node:child_process';
import { rmSync, truncateSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeEach, expect, test } from 'vitest';
import { conditionsOf, differencesOf } from '../../extension/core/compare/differences';
import { wordResult } from '../../extension/core/result/wording';
import type { BaselineChoice } from '../../extension/engine/pipeline/compare/comparing';
import { DIST } from '../../scripts/project';
import type { BenchOptions } from '../support/bench';
import { commitAll } from '../support/git';
import { recordFolders } from '../support/history';
import { kernelActing, kernelNamed, STAND_IN_SETTINGS, standInBench } from '../support/standIn';

const bench = standInBench();
const folder = join(bench.folder, 'my répo');
const file = join(folder, 'src/k.cu');
afterAll(() => bench.dispose());
beforeEach(() => {
  for (const path of [folder, bench.engine.history.folder]) rmSync(path, { recursive: true, force: true });
});

const save = (text: string, options: BenchOptions = {}) =>
  bench.run(bench.write(file, text), { fingerprint: 'f', baseline: { kind: 'latest' }, ...options });
const against = async (baseline: BaselineChoice, text: string, options: BenchOptions = {}) =>
  (await save(text, { baseline, ...options })).baseline!;
const revision = (name: string) => ({ kind: 'revision', revision: name }) as const;
const kernel = (text: string) =>
  ({
    kind: 'kernel',
    benchmark: bench.requestFor(bench.write(join(folder, 'other.cu'), text)).benchmark,
  }) as const;

test('the first run has no baseline, and each later one says what its edit did', async () => {
  expect((await save(kernelActing('plainly'))).baseline).toBeUndefined();
  const briefs: string[] = [];
  for (const words of ['plainly', 'a_bit_slow', 'slow_going', 'plainly'])
    briefs.push(wordResult(await save(kernelActing(words))).brief.split(' · ')[1]!);
  expect(briefs).toEqual([
    'same as before',
    expect.stringMatching(/^(1\.9|2\.[01])% slower than before$/),
    '1.96× slower than before',
    '2.00× faster than before',
  ]);
});

test('an inferred launch that is written above its kernel is compared, unless its arguments change', async () => {
  const code = `__global__ void k(float* out, int n) { if (threadIdx.x < n) out[threadIdx.x] = 1; }
void run(float* out) { const int n = 128; k<<<1, 256>>>(out, n); }
`;
  const annotation = (await save(code)).inference!.annotation!;
  expect((await save(`${annotation}\n${code}`)).baseline).toMatchObject({ verdict: 'same' });
  const smaller = await save(`${annotation.replace('128', '64')}\n${code}`);
  expect(smaller.baseline?.problem?.cause).toBe('The two differ in arguments.');
});

test('the time comes first, and then what changed in the launch and the source', async () => {
  await save(kernelActing('plainly', 'block = 32; k<<<8, block>>>(rand(128))'));
  const updates: [boolean, boolean][] = [];
  const { baseline } = await save(kernelActing('plainly', 'block = 64; k<<<8, block>>>(rand(128))'), {
    settings: { flags: ['--use_fast_math'] },
    onUpdate: ({ timing, baseline }) => updates.push([!!timing, !!baseline]),
  });
  expect([updates[0], updates.at(-1)]).toEqual([
    [true, false],
    [true, true],
  ]);
  expect(baseline!.changes).toEqual(
    expect.arrayContaining([
      { name: 'block size', old: '32', new: '64' },
      { name: 'flags', old: 'none', new: expect.stringMatching(/use.fast.math/) },
    ]),
  );
  expect(baseline!.diff.filter((line) => /^[-+]/.test(line))).toEqual([
    '-// @bench block = 32; k<<<8, block>>>(rand(128))',
    '+// @bench block = 64; k<<<8, block>>>(rand(128))',
  ]);
});

test('drift between two runs is no change, unless the old binary is lost and it says so', async () => {
  await bench.engine.dispose();
  const first = await save(kernelActing('drifts'));
  await bench.run(file, { settings: { minimumSeconds: 1 } });
  const second = await save(kernelActing('drifts'));
  expect(second.timing!.medianUs / first.timing!.medianUs).toBeGreaterThan(1.03);
  expect(second.baseline).toMatchObject({ verdict: 'same', times: { isAlternated: true } });

  truncateSync(join(recordFolders(bench.environment.KERNEL_LENS_HOME!)[0]!, 'kernel.cubin'), 100);
  expect(await against({ kind: 'run', id: first.history!.id! }, kernelActing('drifts'))).toMatchObject({
    verdict: 'slower',
    times: { isAlternated: false },
    notes: [expect.stringContaining('drift counts as a change')],
  });
});

test('a faster kernel whose output has changed does not look like a win', async () => {
  await save(kernelActing('slow_going'));
  const result = await save(kernelActing('errs'));
  const { brief, headline, tone } = wordResult(result);
  expect(result.baseline!.output).toMatchObject({
    verdict: 'mismatch',
    compared: [{ mismatchCount: 1, first: { index: 2 } }],
  });
  expect([brief, tone]).toEqual([expect.stringContaining('output differs from before'), 'doubtful']);
  expect(brief + headline).not.toContain('faster');
});

test("a run with wrong output is neither compared nor a baseline, and a kernel's own reference still runs", async () => {
  const withReference = (words: string) =>
    `${kernelActing(words, 'n = 128; k<<<8, 32>>>(rand(n)); reference = plain')}${kernelNamed('plain', 'rand(128)')}`;
  const sound = await save(withReference('slow_going'));
  const wrong = await save(withReference('errs'));
  expect([wrong.output.verdict, wrong.baseline]).toEqual(['mismatch', undefined]);
  expect(await save(withReference('plainly'))).toMatchObject({
    reference: { verdict: 'same' },
    baseline: { name: sound.history!.id, verdict: 'faster', output: { verdict: 'match' } },
  });
});

test.each([
  ['size', 'k<<<8, 32>>>(rand(256))', {}, 'arguments'],
  ['fill', 'k<<<8, 32>>>(zeros(128))', {}, 'arguments'],
  ['mode', 'k<<<8, 32>>>(rand(128))', { mode: 'hot' }, 'mode'],
] as const)(
  'another %s gives no ratio, and going back finds the run before it',
  async (_, launch, settings, named) => {
    const first = await save(kernelActing('plainly'));
    const { baseline } = await save(kernelActing('plainly', launch), { settings });
    expect([baseline!.ratio, baseline!.problem!.cause]).toEqual([undefined, `The two differ in ${named}.`]);
    expect((await save(kernelActing('plainly'))).baseline!.name).toBe(first.history!.id);
  },
);

test('a pinned run takes the place of the previous one', async () => {
  const { history } = await save(kernelActing('slow_going'));
  expect((await against({ kind: 'pinned' }, kernelActing('plainly'))).problem!.cause).toBe(
    'No run is pinned.',
  );
  await bench.engine.history.pin({ file, kernel: 'k', nth: 0 }, history!.id);
  expect(wordResult(await save(kernelActing('plainly'))).brief).toContain('2.00× faster than pinned');
  expect((await against({ kind: 'previous' }, kernelActing('plainly'))).verdict).toBe('same');
});

test("a revision has that commit's headers and block, and today's sizes", async () => {
  const main = (launch: string) =>
    `#include "../acting.inc"\n// @bench ${launch}\n__global__ void k(float* out) { *out = ACT(*out); }\n`;
  const header = (words: string) =>
    bench.write(
      join(folder, 'acting.inc'),
      `#define ACT acts_${words}\n__device__ __noinline__ float ACT(float x) { return x * x; }\n`,
    );
  header('slow_going');
  bench.write(file, main('n = 128; block = 32; k<<<8, block>>>(rand(n))'));
  commitAll(folder);
  header('plainly');
  const baseline = await against(revision('main'), main('n = 256; block = 64; k<<<8, block>>>(rand(n))'));
  expect(baseline).toMatchObject({
    verdict: 'faster',
    ratio: expect.closeTo(0.5, 2),
    notes: ['It was given `n = 256`.'],
  });
  expect(baseline.changes).toContainEqual({ name: 'block size', old: '32', new: '64' });
  expect(baseline.diff).toContain('-#define ACT acts_slow_going');
});

test("a revision without an annotation borrows today's", async () => {
  bench.write(file, kernelActing('slow_going').replace('@bench', 'no'));
  commitAll(folder);
  expect(await against(revision('HEAD'), kernelActing('plainly'))).toMatchObject({
    verdict: 'faster',
    notes: [expect.stringContaining("today's")],
  });
});

test('a revision that cannot be used is named, and the time stands', async () => {
  const causeAt = async (name: string) => {
    const { status, baseline } = await save(kernelActing('plainly'), { baseline: revision(name) });
    expect([status, baseline!.ratio]).toEqual(['ok', undefined]);
    return baseline!.problem!.cause;
  };
  expect(await causeAt('HEAD')).toContain('not a git repository');
  rmSync(file);
  bench.write(join(folder, 'notes.txt'), '');
  const commits = [commitAll(folder)];
  for (const text of [
    kernelNamed('other'),
    kernelActing('plainly').replace('out[0]', 'oops'),
    kernelActing('faults'),
  ]) {
    bench.write(file, text);
    commits.push(commitAll(folder));
  }
  const causes: string[] = [];
  for (const name of [...commits, 'nowhere', '--output=x']) causes.push(await causeAt(name));
  expect(causes).toEqual(
    [
      'does not have',
      'has no `k`',
      'It did not run',
      'illegal',
      'no revision nowhere',
      'no revision --output=x',
    ].map((text) => expect.stringContaining(text)),
  );
});

test('another kernel may take other parameters, if it gives the same output', async () => {
  const other = (name: string, buffer: string) =>
    kernel(
      `// @bench ${name}<<<1, 64>>>(7, ${buffer})\n__global__ void ${name}(int n, float* y) { *y = n; }\n`,
    );
  expect(await against(other('slow_going', 'rand(128)'), kernelActing('plainly'))).toMatchObject({
    name: 'slow_going',
    verdict: 'faster',
    notes: ['Its arguments are not the same: 7, rand(128).'],
  });
  for (const choice of [() => other('errs', 'rand(128)'), () => other('smaller', 'rand(64)')]) {
    const { ratio, problem } = await against(choice(), kernelActing('plainly'));
    expect([ratio, problem!.kind]).toEqual([undefined, 'input']);
  }
});

test('run --against is a gate, which a slower kernel, a changed output or no comparison fails', () => {
  bench.write(file, kernelActing('plainly') + kernelNamed('slow_going', 'rand(128)'));
  commitAll(folder);
  const statusOf = (words: string, ...args: string[]) => {
    bench.write(file, kernelActing(words) + kernelNamed('slow_going', 'rand(128)'));
    const all = [
      'run',
      file,
      '--kernel',
      'k',
      '--no-memcheck',
      '--toolkit',
      STAND_IN_SETTINGS.toolkitPath,
      ...args,
    ];
    return spawnSync(process.execPath, [join(DIST, 'cli.js'), ...all], { env: bench.environment }).status;
  };
  const gate = (words: string, baseline: string, percent = '1') =>
    statusOf(words, '--against', baseline, '--fail-on-slower', percent);
  expect([
    gate('a_bit_slow', 'git:HEAD'),
    gate('a_bit_slow', 'git:HEAD', '3'),
    gate('errs', 'git:HEAD'),
  ]).toEqual([1, 0, 1]);
  expect([
    gate('plainly', 'kernel:slow_going'),
    gate('plainly', `kernel:${file}:none`),
    gate('plainly', 'pinned'),
  ]).toEqual([0, 2, 2]);
  expect([gate('plainly', 'HEAD'), statusOf('plainly', '--fail-on-slower', '1')]).toEqual([2, 2]);
});

test("a revision has a moved header's old text, is refused a new file, and notes one outside git", async () => {
  const text =
    '#include "acting.h"\n// @bench k<<<8, 32>>>(rand(128))\n__global__ void k(float* out) { *out = ACT(*out); }\n';
  const header = (path: string, words: string) =>
    bench.write(
      join(folder, path),
      `#define ACT acts_${words}\n__device__ __noinline__ float ACT(float x) { return x * x; }\n`,
    );
  const at = (commit: string) =>
    against(revision(commit), text, { settings: { includePaths: [join(folder, 'inc')] } });
  bench.write(file, text);
  const without = commitAll(folder);
  const old = header('inc/acting.h', 'plainly');
  expect((await at(without)).notes).toEqual([expect.stringContaining('acting.h is not in git')]);
  const first = commitAll(folder);
  expect((await at(without)).problem!.cause).toContain('does not have');
  rmSync(old);
  header('src/acting.h', 'slow_going');
  expect(await at(first)).toMatchObject({ verdict: 'slower', notes: [] });
  commitAll(folder);
  expect(await at(first)).toMatchObject({ verdict: 'slower', notes: [] });
});

test('an output that never repeats is not a change, and one that has stopped repeating is', async () => {
  const ofIntegers = (words: string) =>
    kernelActing(words, 'k<<<8, 32>>>(zeros(128))').replace('float* out', 'int* out');
  await save(ofIntegers('plainly'));
  expect((await save(ofIntegers('varies'))).baseline!.output!.verdict).toBe('mismatch');
  const { verdict, output, notes } = (await save(ofIntegers('varies'))).baseline!;
  expect([verdict, output, notes]).toEqual([
    'same',
    undefined,
    [expect.stringContaining('A rerun of the baseline gives another `out`')],
  ]);
});

test('an edit that is quicker and changes the output is not faster', async () => {
  await save(kernelActing('slow_going'));
  const { verdict, ratio, output } = (await save(kernelActing('errs'))).baseline!;
  expect([output?.verdict, verdict, ratio]).toEqual(['mismatch', 'unclear', undefined]);
});

test('renamed parameters keep their buffers', async () => {
  const text = (a: string, b: string) =>
    `// @bench k<<<1, 32>>>(rand(64), rand(64))\n__global__ void k(float* ${a}, float* ${b}) { *${b} = *${a}; }\n`;
  await save(text('a', 'b'));
  expect((await save(text('b', 'c'))).baseline!.output!.verdict).toBe('match');
});

test("another value of a module's variable is another launch", async () => {
  const text = (steps: number) =>
    `__constant__ int steps;\n// @bench global.steps = ${steps}; k<<<1, 32>>>(rand(64))\n__global__ void k(float* y) { *y = steps; }\n`;
  const keptOf = (steps: number) => bench.run(bench.write(file, text(steps)), { inspectOnly: true });
  expect(differencesOf(conditionsOf(await keptOf(10)), conditionsOf(await keptOf(20)))).toEqual([
    'the values of `global`',
  ]);
});

test('neither a cancelled comparison nor a launch that then fails memcheck has a verdict', async () => {
  const text = kernelNamed('write_past_end', 'rand(128)');
  await save(text);
  const cancelling = new AbortController();
  const onProgress = (stage: string) => void (stage === 'Comparing' && cancelling.abort());
  const results = [
    await save(text, { signal: cancelling.signal, onProgress }),
    await save(text, { settings: { memcheck: true } }),
  ];
  expect(
    results.map(({ memcheck, baseline }) => [memcheck.verdict, baseline!.verdict, baseline!.ratio]),
  ).toEqual([
    ['skipped', 'unclear', undefined],
    ['errors', 'unclear', undefined],
  ]);
});
