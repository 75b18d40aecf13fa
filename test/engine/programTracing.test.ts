import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, expect, test } from 'vitest';
import { DIST } from '../../scripts/project';
import { python } from '../../scripts/requirements';
import { buildProgram, SYMBOLS } from '../support/driverProgram';
import { processesWith } from '../support/processes';
import { standInBench } from '../support/standIn';

const bench = standInBench({}, { PYTHONPATH: undefined });
afterAll(() => bench.dispose());

const program = buildProgram(bench);
const { picky, varies } = SYMBOLS;

function record(options: string[], ...words: string[]) {
  const args = [
    join(DIST, 'cli.js'),
    'trace',
    '--record',
    '--json',
    '--output',
    'my traces',
    ...options,
    '--',
    ...words,
  ];
  const { status, stdout } = spawnSync(process.execPath, args, {
    cwd: bench.folder,
    env: bench.environment,
    encoding: 'utf8',
  });
  const json = JSON.parse(stdout);
  const events = (json.traces ?? []).map(
    ({ path }: { path: string }) =>
      () =>
        JSON.parse(readFileSync(path, 'utf8')).traceEvents,
  );
  const names = (category: string, index = 0): string[] =>
    events[index]().flatMap(({ cat, name }: Record<string, string>) => (cat === category ? [name] : []));
  return { status, json, names };
}

test("a program's kernels, calls and ranges are recorded and summarised", () => {
  const { status, json, names } = record([], program, picky, 'push', varies, 'pop');
  expect([status, json.warnings, json.devices.length], JSON.stringify(json.problem)).toEqual([0, [], 1]);
  expect(json.devices[0].busyUs).toBeCloseTo(40, 0);
  expect(names('kernel')).toEqual(['picky(int, float const*, float*)', 'varies(int, float const*, float*)']);
  expect([names('user_annotation'), names('cuda_driver')]).toEqual([
    ['step "one"'],
    ['cuLaunchKernelEx', 'cuLaunchKernelEx'],
  ]);
});

test('each process has a file', () => {
  const { json } = record([], '/bin/sh', '-c', `"$0" ${picky}; "$0" ${picky} ${picky}`, program);
  expect(json.devices.map(({ events }: { events: number }) => events).sort()).toEqual([1, 2]);
});

test('one named range is recorded, and the program ended after it', () => {
  const steps = ['push', picky, 'pop', picky, 'push', varies, 'pop', picky, 'hang'];
  const { status, names } = record(['--scope', 'step "one"', '--skip', '1'], program, ...steps);
  expect([status, names('kernel').map((name) => name.split('(')[0])]).toEqual([0, ['varies']]);
  expect(processesWith(`KERNEL_LENS_FOLDER=${bench.folder}`)).toEqual([]);
});

test('a delay and a duration pick a stretch of time', () => {
  const { names } = record(
    ['--delay', '0.3', '--duration', '0.9'],
    program,
    picky,
    'nap',
    varies,
    'hang',
    picky,
  );
  expect(names('kernel').map((name) => name.split('(')[0])).toEqual(['varies']);
});

test('a process that ends before the duration does not end the command', () => {
  const { json } = record(
    ['--duration', '30'],
    '/bin/sh',
    '-c',
    `"$0" ${picky}; sleep 0.3; "$0" ${picky}`,
    program,
  );
  expect(json.traces).toHaveLength(2);
});

test('an unprofiled run gives the denominator', () => {
  const [{ unprofiled }] = record(['--unprofiled'], program, picky, 'nap').json.devices;
  expect(unprofiled.wallUs).toBeGreaterThan(600_000);
});

test('a program that crashes leaves a trace that says so', () => {
  const { status, json } = record([], program, picky, 'crash');
  expect([status, json.warnings.slice(0, 2)]).toEqual([
    1,
    ['The program was ended by SIGABRT.', expect.stringContaining('cut short')],
  ]);
});

test.each([
  [[], ['true'], 'before it used CUDA'],
  [['--scope', 'other'], [program, 'push', 'pop'], 'before it entered `other`'],
  [['--duration', 'long'], ['true'], '--duration must be'],
  [['--unprofiled', '--duration', '1'], ['true'], 'the whole program'],
])('%j with %j is an error', (options, words, said) => {
  const { status, json } = record(options, ...words);
  expect([status, json.problem.cause]).toEqual([2, expect.stringContaining(said)]);
});

test.runIf(python)("a PyTorch program's range has its operators", () => {
  const script = `import torch
for step in range(3):
    with torch.profiler.record_function("step"):
        torch.ones(4).sin() if step == 1 else torch.ones(4).cos()
`;
  const { json, names } = record(['--scope', 'step', '--skip', '1'], python, bench.write('train.py', script));
  expect(json.problem).toBeUndefined();
  expect([names('user_annotation'), names('cpu_op').filter((name) => /sin|cos/.test(name))]).toEqual([
    ['step'],
    ['aten::sin'],
  ]);
});
