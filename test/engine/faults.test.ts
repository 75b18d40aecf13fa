// Each fault ends in a message with a next step. After each, a benchmark works and nothing is left behind.
import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { afterAll, afterEach, beforeAll, describe, expect, test } from 'vitest';
import type { Problem } from '../../extension/core/result/failure';
import type { Result } from '../../extension/core/result/result';
import { python } from '../../scripts/requirements';
import { warningKinds, type BenchOptions } from '../support/bench';
import { buildProgram, PROGRAM, SYMBOLS } from '../support/driverProgram';
import { freeGpuMib } from '../support/leaks';
import { processesWith, workersOf } from '../support/processes';
import { addFile, twoVectors } from '../support/python';
import { kernelNamed, standInBench } from '../support/standIn';

const bench = standInBench();
let freeMib = 0;
const plain = (options?: BenchOptions) => bench.runText(kernelNamed('plain'), options);

beforeAll(async () => void (freeMib = await freeGpuMib(bench)));
afterEach(async () => {
  expect((await plain()).timing?.medianUs).toBeCloseTo(20, 0);
  expect(await freeGpuMib(bench)).toBe(freeMib);
  await bench.engine.dispose();
  await expect.poll(() => processesWith(bench.folder), { timeout: 5000 }).toEqual([]);
});
afterAll(() => bench.dispose());

const explained = (kind: Problem['kind'], cause: string) => ({
  kind,
  cause: expect.stringContaining(cause),
  remedy: expect.stringMatching(/\w+ \w+/),
  ...(kind === 'timeout' && { code: 'launch-timeout' }),
  ...(cause.endsWith('more were needed') && { code: 'gpu-full' }),
});
const launched = (launch: string) => kernelNamed('plain').replace('8, 32', launch);

test.each<[string, string, Problem['kind'], string]>([
  ['an illegal address', kernelNamed('faults'), 'fault', 'illegal address'],
  ['a trap', kernelNamed('traps'), 'fault', 'trapped'],
  ['a failed assertion', kernelNamed('asserts'), 'fault', 'An assertion in the kernel failed'],
  ['a crash in native code', kernelNamed('crashes'), 'crash', 'ended unexpectedly (SIGABRT)'],
  ['a kernel past the time limit', kernelNamed('hangs'), 'timeout', 'time limit of 1 s'],
  ['too little GPU memory', kernelNamed('plain', 'zeros(1 << 29)'), 'launch', '2048 MiB more were needed'],
  ['a block that is too large', launched('8, 2048'), 'launch', '2048'],
  ['a grid that is too large', launched('dim3(1, 70000), 32'), 'launch', '70000'],
])('%s', async (_, text, kind, cause) => {
  const { status, problem, timing } = await bench.runText(text, { settings: { timeoutSeconds: 1 } });
  expect([status, problem, timing]).toEqual(['failed', explained(kind, cause), undefined]);
});

test('a flood of printf', async () => {
  const result = await bench.runText(kernelNamed('floods').replace('= 1;', '= printf("a");'));
  expect([warningKinds(result), result.message]).toEqual([
    ['prints'],
    expect.stringContaining('the kernel prints'),
  ]);
  expect([bench.log.length < 20_000, bench.log]).toEqual([true, expect.stringContaining('left out')]);
});

test('a worker that is killed inside a kernel', async () => {
  const kill = () => process.kill(workersOf(bench.folder, 'measure')[0]!, 'SIGKILL');
  const onProgress = (stage: string) => stage === 'Timing' && setTimeout(kill, 100);
  expect((await bench.runText(kernelNamed('hangs'), { onProgress })).problem).toEqual(
    explained('crash', 'SIGKILL'),
  );
});

test.each([
  [
    'a missing sanitizer',
    'plain',
    { sanitizerPath: '/no/sanitizer' },
    'skipped',
    'no compute-sanitizer at /no/sanitizer',
  ],
  ['a sanitizer that prints no summary', 'no_summary', {}, 'inconclusive', ''],
])('%s', async (_, name, settings, verdict, cause) => {
  const { status, memcheck } = await bench.runText(kernelNamed(name), {
    settings: { memcheck: true, ...settings },
  });
  expect([status, memcheck.verdict, memcheck.problem]).toEqual(['ok', verdict, explained('machine', cause)]);
});

test('a driver that is older than the toolkit', async () => {
  const old = standInBench({}, { STAND_IN_DRIVER: '12040' });
  const { status, problem, resources } = await old.runText(kernelNamed('plain')).finally(() => old.dispose());
  expect([status, problem, resources?.registers]).toEqual([
    'not-timed',
    explained('machine', 'the driver is for CUDA 12.4'),
    expect.any(Number),
  ]);
});

test('an interpreter without PyTorch', async () => {
  const pythonPath = join(bench.folder, 'bare');
  execFileSync(python, ['-m', 'venv', '--without-pip', pythonPath]);
  const { status, problem } = await bench.runPython(addFile([twoVectors(256), 'add(x, y)']), {
    settings: { pythonPath },
  });
  expect([status, problem]).toEqual(['not-timed', explained('machine', 'has no `torch`')]);
});

test('a Python runner that dies and leaves a forked child', async () => {
  const setUp = 'import os, time; _ = time.sleep(100) if os.fork() == 0 else os.abort()';
  const { problem } = await bench.runPython(addFile([setUp, twoVectors(256), 'add(x, y)']));
  expect(problem).toEqual(explained('crash', 'SIGABRT'));
}, 60_000);

test('fifty benchmarks, each of which supersedes the last', async () => {
  const runs: Promise<Result>[] = [];
  for (let last: AbortController | undefined; runs.length < 50;) {
    last?.abort();
    last = new AbortController();
    runs.push(plain({ signal: last.signal, settings: { memcheck: true } }));
    await new Promise((done) => setTimeout(done, runs.length % 20));
  }
  const results = await Promise.all(runs);
  expect(results.filter(({ status, problem }) => status !== 'ok' && problem?.kind !== 'cancelled')).toEqual(
    [],
  );
  expect([results.at(-1)!.memcheck.verdict, workersOf(bench.folder, 'measure').length]).toEqual(['clean', 1]);
});

describe('a cancel', () => {
  const file = bench.write('program.cu', PROGRAM);
  const command = { words: [buildProgram(bench), SYMBOLS.picky], folder: bench.folder, launch: 1 };
  let edits = 0;
  const everything = (options: BenchOptions) =>
    bench.run(file, {
      ...{ kernel: 'picky', command, recordTrace: true, profile: true, settings: { memcheck: true } },
      ...{
        fingerprint: '',
        baseline: { kind: 'latest' },
        unsaved: { [file]: '\n'.repeat(++edits) + PROGRAM },
      },
      ...options,
    });
  const call = (options: BenchOptions) =>
    bench.runPython(
      addFile([twoVectors(256), 'add_kernel[(2,)](x, y, torch.empty_like(x), n, BLOCK=128)']),
      options,
    );
  const problemsOf = ({ problem, trace, baseline, profile, memcheck }: Result) =>
    [problem, trace?.problem, baseline?.problem, profile?.problem, memcheck.problem].flatMap(
      (each) => each?.kind ?? [],
    );

  test.each([
    [
      'CUDA',
      everything,
      [
        'Running the program until the launch',
        'Compiling',
        'Timing',
        'Recording',
        'Comparing',
        'Profiling in Nsight Compute',
        'Running memcheck',
      ],
    ],
    ['Python', call, ['Starting Python', 'Setting up', 'Compiling and tuning', 'Timing']],
  ])('at every stage of %s', async (_, run, stages) => {
    for (const when of stages) {
      const cancel = new AbortController();
      const onProgress = (stage: string) => stage === when && setImmediate(() => cancel.abort());
      const problems = problemsOf(await run({ signal: cancel.signal, onProgress }));
      expect([when, cancel.signal.aborted, new Set(problems)]).toEqual([when, true, new Set(['cancelled'])]);
    }
    const seen = new Set<string>();
    expect(problemsOf(await run({ onProgress: (stage) => seen.add(stage) }))).toEqual([]);
    expect([...seen].filter((stage) => !stages.includes(stage))).toEqual([]);
  });
});
