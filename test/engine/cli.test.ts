import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, describe, expect, test } from 'vitest';
import { DIST } from '../../scripts/project';
import { workersOf } from '../support/processes';
import { kernelNamed, STAND_IN_SETTINGS, standInBench } from '../support/standIn';
import { TRAINING } from '../support/traces';

const bench = standInBench();
afterAll(() => bench.dispose());

const CLI = join(DIST, 'cli.js');
const NO_GPU = { CUDA_VISIBLE_DEVICES: '' };
const { toolkitPath, sanitizerPath } = STAND_IN_SETTINGS;
const TOOLS = [...(toolkitPath ? ['--toolkit', toolkitPath] : []), '--sanitizer', sanitizerPath];

function cli([command = '', ...args]: string[], environment = {}) {
  const all = [CLI, command, ...(/list|trace/.test(command) ? [] : TOOLS), ...args];
  const { status, stdout, stderr } = spawnSync(process.execPath, all, {
    cwd: bench.folder,
    env: { ...bench.environment, ...environment },
    encoding: 'utf8',
  });
  return { status, stdout, stderr, json: args.includes('--json') ? JSON.parse(stdout) : undefined };
}

const cases = bench.write(
  'src/cases.cu',
  `// @bench[small] n = 64\n// @bench[large] n = 4096\n// @bench bytes = 4 * n\n${kernelNamed('prints', 'zeros(n)')}`,
);
const bare = bench.write(
  'src/deep/bare.cuh',
  '\ntemplate <class T>\n__global__ void generic(T* p) {}\n__global__ void bare(float* p) { *p = 1; }',
);
bench.write('src/notes.txt', kernelNamed('not_cuda'));
bench.write('overrun.cu', kernelNamed('write_past_end'));
bench.write('broken.cu', kernelNamed('broken').replace('= 1', '= oops'));
bench.write('typo.cu', kernelNamed('typo', 'zeros(1 +)'));
bench.write('train.json', JSON.stringify(TRAINING));
bench.write('hangs.cu', kernelNamed('hangs'));

test('list finds the kernels under a folder', () => {
  expect(cli(['list', 'src', '--json'])).toMatchObject({
    status: 0,
    json: {
      version: 1,
      kernels: [
        { name: 'prints', file: cases, line: 5, language: 'cuda', cases: ['small', 'large'] },
        { name: 'generic', file: bare, line: 3 },
        { name: 'bare', file: bare, line: 4 },
      ],
    },
  });
});

describe('run', () => {
  test("it prints one document with a result for each case, and the kernel's output goes to the log", () => {
    const { status, json, stderr } = cli(['run', cases, '--json']);
    expect([status, json.version, json.results.length]).toEqual([0, 1, 2]);
    expect(json.results[1]).toMatchObject({
      kernel: 'prints',
      status: 'ok',
      message: expect.stringContaining('prints [large] takes 20.0 µs'),
      variables: { n: 4096 },
      launch: { origin: 'annotation', grid: [8, 1, 1], block: [32, 1, 1] },
      resources: { registers: expect.any(Number) },
      timing: {
        medianUs: expect.closeTo(20, 1),
        samplesUs: expect.arrayContaining([expect.closeTo(20, 0)]),
        floorUs: expect.closeTo(3, 1),
        mode: 'cold',
      },
      memcheck: { verdict: 'clean', findings: [] },
      output: { verdict: 'unchecked' },
      roofline: { gbps: expect.closeTo(16384 / 20_000, 2) },
      warnings: [],
    });
    expect(stderr).toContain('bytes 0000');
  });

  test('its options pick the case, the values and the mode', () => {
    const { json } = cli([
      'run',
      'src',
      '--kernel',
      'prints',
      '--case',
      'small',
      '--set',
      'n=1<<7',
      '--mode',
      'hot',
      '--no-memcheck',
      '--json',
    ]);
    expect(json.results).toMatchObject([
      { case: 'small', variables: { n: 128 }, timing: { mode: 'hot' }, memcheck: { verdict: 'skipped' } },
    ]);
  });

  test('without a GPU it prints the compile-time report and exits 3', () => {
    const { status, stdout } = cli(['run', cases, '--case', 'small'], NO_GPU);
    expect(status).toBe(3);
    expect(stdout).toMatch(
      /It was not timed\. The driver sees no GPU[\s\S]*Registers +\d+ per thread[\s\S]*Occupancy +50%/,
    );
    expect(stdout).not.toMatch(/takes|Median|p50/);
    expect(stdout).toContain('it needs at least 0.0764 ns at the 3.35 TB/s memory peak of the H100 SXM');
  });

  test.each(['SIGINT', 'SIGKILL'] as const)(
    'no worker outlives it after %s in the middle of a kernel',
    async (signal) => {
      const hanging = join(bench.environment.KERNEL_LENS_HOME!, 'hanging');
      rmSync(hanging, { force: true });
      const child = spawn(process.execPath, [CLI, 'run', ...TOOLS, 'hangs.cu'], {
        cwd: bench.folder,
        env: bench.environment,
      });
      await expect.poll(() => workersOf(bench.folder).length, { timeout: 10_000 }).toBe(2);
      await expect.poll(() => existsSync(hanging), { timeout: 10_000 }).toBe(true);
      child.kill(signal);
      expect((await once(child, 'exit'))[0]).toBe(signal === 'SIGINT' ? 130 : null);
      await expect.poll(() => workersOf(bench.folder), { timeout: 3000 }).toEqual([]);
    },
  );
});

describe('sweep', () => {
  bench.write('tune.cu', `// @bench block = 64\n${kernelNamed('tunable').replace('8, 32', '8, block')}`);

  test('a list of values is an axis, and the table is also written to a file', () => {
    const { status, stdout } = cli(['sweep', 'tune.cu', '--set', 'block=64,128', '--csv', 'tune.csv']);
    expect([status, stdout]).toEqual([0, expect.stringContaining('block = 128 is best: 20.0 µs.')]);
    expect(readFileSync(join(bench.folder, 'tune.csv'), 'utf8')).toMatch(
      /^tunable,,64,ok,,,(?:30|29\.9).*\r\ntunable,,128,ok,,best,/m,
    );
  });

  test('a point that fails makes the status 1, and the others are in the document', () => {
    expect(cli(['sweep', 'tune.cu', '--set', 'block=pow2(10, 11)', '--json'])).toMatchObject({
      status: 1,
      json: { sweep: { planned: 2, state: 'finished' }, results: [{ status: 'ok' }, { status: 'failed' }] },
    });
  });

  test.each(['nowhere/tune.html', 'nowhere/', '', 'broken.cu'])(
    '`--html %s` is refused before anything is measured',
    (path) => {
      const { status, stdout, stderr } = cli(['sweep', 'tune.cu', '--html', path]);
      expect([status, stdout, stderr]).toEqual([2, '', expect.stringContaining(`Cannot write ${path}:`)]);
    },
  );
});

test('inspect needs neither a GPU nor an annotation', () => {
  const { status, json } = cli(['inspect', bare, '--kernel', 'bare', '--arch', 'sm_86', '--json'], NO_GPU);
  expect(status).toBe(0);
  expect(json.results).toMatchObject([
    {
      status: 'not-timed',
      resources: { registers: expect.any(Number) },
      environment: { compiler: { arch: 'sm_86' } },
    },
  ]);
});

test('trace prints the summary, of the whole or of a step', () => {
  expect(cli(['trace', 'train.json', '--json'])).toMatchObject({
    status: 0,
    json: {
      version: 1,
      events: 25,
      warnings: [],
      devices: [{ events: 6, spanUs: 1000, busyUs: 540, matmulConvUs: 200 }],
    },
  });
  expect(cli(['trace', 'train.json', '--step', '2']).stdout).toMatch(
    /40.4% of the 500 µs step[^]*data loading +150 µs[^]*ncclDevKernel/,
  );
});

test('run --trace records a file that trace reads', () => {
  const { path } = cli(['run', 'overrun.cu', '--trace', '--no-memcheck', '--json']).json.results[0].trace;
  expect(cli(['trace', path, '--json']).json.devices).toMatchObject([
    { events: 200, unprofiled: { wallUs: expect.any(Number) } },
  ]);
});

test('doctor gives each missing thing its remedy', () => {
  expect(cli(['doctor', '--json'])).toMatchObject({ status: 0, json: { version: 1, ready: true } });
  const { status, json } = cli(
    ['doctor', '--json', '--toolkit', 'nowhere', '--sanitizer', 'nowhere'],
    NO_GPU,
  );
  const missing = json.items.filter(
    (item: { status: string; remedy?: string }) => item.status === 'missing' && item.remedy,
  );
  expect([status, missing.map((item: { name: string }) => item.name)]).toEqual([
    3,
    ['GPU', 'NVRTC', 'nvcc', 'compute-sanitizer'],
  ]);
});

test.each([
  [1, 'run overrun.cu', 'overrun.cu:3: error: Writes `out[128]`'],
  [1, 'run broken.cu', 'broken.cu:3:22: error: identifier "oops" is undefined'],
  [1, 'run overrun.cu src/deep', 'needs a launch'],
  [2, 'run typo.cu', 'typo.cu:1:36: error: Expected a value'],
  [2, 'run src/deep --kernel bare', '// @bench bare<<<'],
  [2, 'run absent.cu', 'absent.cu: no such file'],
  [2, 'run src --kernel absent', 'Choose from: prints, generic, bare'],
  [2, 'run src --case absent', 'Choose from: small, large'],
  [2, 'run src --set m=1', 'No annotation here assigns m'],
  [2, 'run src --set n', 'Cannot read --set n'],
  [2, 'run src --mode warm', 'cold, hot, batch, graph'],
  [2, 'run src --budget soon', '--budget must be from'],
  [2, 'inspect src --arch hopper', '--arch must look like sm_90'],
  [2, 'inspect overrun.cu --arch sm_199', 'does not know the architecture sm_199'],
  [2, 'trace overrun.cu', 'It looks like plain text'],
  [2, 'trace train.json --step 9', 'Choose from: ProfilerStep#1'],
  [2, 'trace train.json --range 5', 'Write FROM:TO'],
  [2, 'walk src', 'unknown command'],
  [3, 'run overrun.cu --sanitizer nowhere', 'There is no compute-sanitizer'],
  [3, 'inspect overrun.cu --toolkit nowhere', 'holds neither NVRTC nor nvcc'],
])('it exits %i for `%s`, saying %j', (expected, line, words) => {
  const { status, stdout, stderr } = cli(line.split(' '));
  expect([status, stdout + stderr]).toEqual([expected, expect.stringContaining(words)]);
});
