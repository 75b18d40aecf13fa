import { spawnSync } from 'node:child_process';
import { readdirSync, readFileSync, statSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, describe, expect, test } from 'vitest';
import { launchText } from '../../extension/core/result/details';
import { Captures } from '../../extension/engine/store/captures';
import { DIST } from '../../scripts/project';
import { warningKinds, type BenchOptions } from '../support/bench';
import { buildProgram, PROGRAM, SYMBOLS } from '../support/driverProgram';
import { processesWith } from '../support/processes';
import { standInBench } from '../support/standIn';

const bench = standInBench();
afterAll(() => bench.dispose());

const file = bench.write('program.cu', PROGRAM);
const program = buildProgram(bench);
const store = new Captures(bench.environment);
const { picky } = SYMBOLS;

const capture = (
  kernel: string,
  steps: string[],
  { launch = 1, ...options }: BenchOptions & { launch?: number } = {},
) =>
  bench.run(file, {
    kernel,
    command: { words: [program, ...steps], folder: bench.folder, launch },
    ...options,
  });
const edited = (from: string, to: string, options: BenchOptions = {}) =>
  bench.run(file, { kernel: 'picky', unsaved: { [file]: PROGRAM.replace(from, to) }, ...options });
const annotated = (line: string, options?: BenchOptions) =>
  edited('__global__ void picky', `// @bench ${line}\n__global__ void picky`, options);
const leftovers = () => readdirSync(store.folder).filter((name) => name.startsWith('scratch'));

describe("a file's own main", () => {
  test('is built and run, and its launch replays at the same addresses', async () => {
    const result = await bench.run(file, {
      kernel: 'picky',
      command: { words: [], folder: bench.folder, launch: 1 },
    });
    expect(result, result.message + bench.log).toMatchObject({
      launch: { origin: 'captured' },
      capture: { isMoved: false },
      output: { verdict: 'match', compared: [{ name: 'y', scalar: 'f32', count: 64, worstError: 0 }] },
      timing: { restored: ['y'] },
    });
    expect(launchText(result)).toBe('picky<<<8, 128>>>(16, x, y)');
  });

  test('leaves only what the kernel can reach, for the user alone', () => {
    const [{ folder, sizeBytes }] = store.list() as [ReturnType<Captures['list']>[0]];
    expect(readdirSync(folder).sort()).toEqual(['0.input', '1.input', '1.result', 'capture.json']);
    expect([sizeBytes < 8192, statSync(folder).mode & 0o777]).toEqual([true, 0o700]);
  });
});

describe('a saved capture', () => {
  test("is the input of an edit's baseline too", async () => {
    const options = { fingerprint: 'f', baseline: { kind: 'latest' } } as const;
    await annotated('picky<<<8, 128>>>(captured)', options);
    expect(await annotated('picky<<<4, 256>>>(captured)', options)).toMatchObject({
      output: { verdict: 'match' },
      baseline: { verdict: 'same', times: { isAlternated: true }, notes: [] },
    });
  });

  test.each(['cold', 'hot', 'batch', 'graph'] as const)('serves a later run in the %s mode', async (mode) => {
    const { launch, output } = await bench.run(file, { kernel: 'picky', settings: { mode } });
    expect([launch?.origin, output.verdict]).toEqual(['captured', 'match']);
  });

  test('takes another block, with which a wrong output is seen', async () => {
    const { message } = await bench.run(file, { kernel: 'picky', set: ['block=64'] });
    expect(message).toContain('Its output is wrong: it differs from the captured result in 1 value.');
  });

  test('is swept', async () => {
    const { results } = await bench.sweep(file, { kernel: 'picky', set: ['block=sweep(64, 256)'] });
    expect(results.map(({ output }) => output.verdict)).toEqual(['mismatch', 'match']);
  });

  test('gives its arguments to an annotation that asks for them', async () => {
    const result = await annotated('picky<<<2, 256>>>(captured); atol = 0.5');
    expect(launchText(result)).toBe('picky<<<2, 256>>>(16, x, y)');
    expect(result.output.compared).toMatchObject([{ atol: 0.5 }]);
  });

  test('gives way to an annotation, and to inference when that is asked for', async () => {
    expect((await annotated('picky<<<1, 128>>>(1, rand(1), zeros(128))')).launch?.origin).toBe('annotation');
    expect((await bench.run(file, { kernel: 'picky', origin: 'inferred' })).capture).toBeUndefined();
  });

  const HEAD = 'picky(int n, const float* x, float* y) {';
  test.each([
    ['picky(int n, const float* x, float* y, int more) {', 'has 4 parameters, and its capture 3'],
    ['picky(int n, float* y, const float* x) {', '`y` has moved'],
    ['picky(int n, const int* x, float* y) {', '`x` has another type'],
  ])('does not serve %s', async (head, said) => {
    const { status, message } = await edited(HEAD, head);
    expect([status, message]).toEqual([
      'needs-launch',
      expect.stringMatching(`${said}.*A new capture is needed`),
    ]);
  });

  test('serves a parameter that is renamed or restricted', async () => {
    const head = 'picky(const int count, const float* __restrict__ x, float* y) { int n = count;';
    expect((await edited(HEAD, head)).output.verdict).toBe('match');
  });

  test.each([
    ['tex1Dfetch<float>(cudaTextureObject_t(n), 0)', 'a texture'],
    ['(*(float (**)())x)()', 'a device function pointer'],
  ])('refuses %s by name', async (value, said) => {
    expect((await edited('= x[n - 1]', `= ${value}`)).message).toContain(`uses ${said}`);
  });
});

test('a later launch of a child process is taken, and the program ended there', async () => {
  const words = [
    '/bin/sh',
    '-c',
    `setsid sleep 15 & "$0" ${picky} ${SYMBOLS.varies} ${picky} hang; sleep 15`,
    program,
  ];
  const startMs = Date.now();
  const result = await bench.run(file, {
    kernel: 'picky',
    command: { words, folder: bench.folder, launch: 2 },
  });
  expect(launchText(result), result.message).toBe('picky<<<8, 128>>>(48, x, y)');
  expect([Date.now() - startMs < 10_000, processesWith(store.folder), store.list().length]).toEqual([
    true,
    [],
    1,
  ]);
});

test("a template's instance follows a table of pointers, also when its addresses are taken", async () => {
  const expected = {
    launch: { instance: 'follows<float, 4>' },
    output: { verdict: 'match', compared: [{ name: 'table[0]', scalar: 'f32' }] },
  };
  const result = await capture('follows', [SYMBOLS.follows], { settings: { memcheck: true } });
  expect(result, result.message).toMatchObject({ ...expected, memcheck: { verdict: 'clean' } });
  const crowded = standInBench(
    {},
    { STAND_IN_IGNORES_HINTS: '1', KERNEL_LENS_HOME: bench.environment.KERNEL_LENS_HOME },
  );
  const moved = await crowded.run(file, { kernel: 'follows' }).finally(() => crowded.dispose());
  expect(moved, moved.message).toMatchObject({ ...expected, capture: { isMoved: true } });
});

test('memory behind a struct that cannot be taken apart is compared as bytes, which proves no error', async () => {
  const text = PROGRAM.replace(
    '__global__ void picky(int n, const float* x, float* y) {',
    'struct Base { float a; }; struct Derived : Base { float b; };\n__global__ void picky(int n, const float* x, Derived* z) { float* y = &z->a;',
  );
  const unsaved = { [file]: text };
  expect((await capture('picky', ['_Z5pickyiPKfP7Derived'], { unsaved })).output.verdict).toBe('match');
  const other = await bench.run(file, { kernel: 'picky', unsaved, set: ['block=64'] });
  expect([other.output.verdict, warningKinds(other)]).toEqual(['unchecked', ['bytes-differ']]);
});

test('a kernel that differs from its own rerun is neither right nor wrong', async () => {
  const result = await capture('varies', [SYMBOLS.varies]);
  expect(result.output.verdict).not.toBe('mismatch');
  expect(result.warnings.map(({ message }) => message).join()).toContain('a rerun gave another `y`');
});

test('memcheck names the element of a captured buffer, and is not clean without bounds', async () => {
  const settings = { memcheck: true };
  const overrun = await capture('write_past_end', [SYMBOLS.write_past_end], { settings });
  expect(overrun.memcheck.findings[0]?.message).toContain('`y[64]`, 1 past its 64 elements');
  const { memcheck, roofline } = await capture('picky', ['inside', picky], { settings });
  expect([memcheck.verdict, memcheck.problem?.cause, roofline?.work.bytes]).toEqual([
    'inconclusive',
    expect.stringContaining('`x` lies in an allocation that holds other buffers too'),
    undefined,
  ]);
});

describe('a program that gives no launch leaves the earlier capture, and nothing else', () => {
  test.each([
    [
      [SYMBOLS.varies, 'say', 'fail'],
      'ended with status 3 before it launched `picky`. It launched `varies`. Its last line was "usage: give a mode".',
    ],
    [['crash'], 'was ended by SIGABRT before it launched `picky`. It launched no kernel.'],
    [['graph', picky], 'only inside a CUDA graph'],
    [['pin', picky], '`x` is in pinned host memory'],
  ])('%j', async (steps, said) => {
    const before = store.list().map(({ folder }) => folder);
    const { status, message } = await capture('picky', steps);
    expect([status, message]).toEqual(['needs-launch', expect.stringContaining(said)]);
    expect([store.list().map(({ folder }) => folder), leftovers()]).toEqual([before, []]);
  });

  test('when it hangs and is cancelled', async () => {
    const { problem } = await capture('picky', ['hang'], { signal: AbortSignal.timeout(700) });
    expect([problem?.kind, processesWith(store.folder), leftovers()]).toEqual(['cancelled', [], []]);
  });

  test('when it is over the limit', async () => {
    const { message } = await capture('picky', [picky], { settings: { captureLimitGib: 1000 / 2 ** 30 } });
    expect([message, leftovers()]).toEqual([expect.stringContaining('over the limit for captures'), []]);
  });
});

test('a script does not go on to its next step', async () => {
  const words = ['/bin/sh', '-c', `"$0" ${picky}; touch went-on`, program];
  await bench.run(file, { kernel: 'picky', command: { words, folder: bench.folder, launch: 1 } });
  expect(readdirSync(bench.folder)).not.toContain('went-on');
});

test('a program that was built with another type is not replayed', async () => {
  const { message } = await capture('picky', [picky.replace('PKf', 'PKd')]);
  expect(message).toMatch(/`x` is `.*float.*` here, and was `double const\*` in its program/);
});

test("a pointer to the host's memory is refused", async () => {
  expect((await capture('picky', ['host', picky])).message).toContain(
    '`x` points to memory that cannot be captured',
  );
});

test('a capture that is cut short, damaged or newer says so, and a newer one is never replaced', async () => {
  await capture('picky', [picky]);
  const { folder } = store.list()[0]!;
  const said = async () => (await bench.run(file, { kernel: 'picky' })).message;
  truncateSync(join(folder, '0.input'), 100);
  expect(await said()).toContain('is missing or cut short');
  writeFileSync(join(folder, 'capture.json'), '{"vers');
  expect(await said()).toContain('is damaged');
  writeFileSync(join(folder, 'capture.json'), '{"version": 2}');
  expect(await said()).toContain('of a newer release');
  expect(warningKinds(await capture('picky', [picky]))).toEqual([]);
  expect(readFileSync(join(folder, 'capture.json'), 'utf8')).toBe('{"version": 2}');
});

test('the command line lists and deletes them, and the limit drops those used longest ago', async () => {
  const cli = (...args: string[]) => {
    const options = { env: bench.environment, encoding: 'utf8' } as const;
    const { status, stdout } = spawnSync(
      process.execPath,
      [join(DIST, 'cli.js'), 'captures', '--json', ...args],
      options,
    );
    return { status, kernels: JSON.parse(stdout).captures?.map(({ kernel }: { kernel: string }) => kernel) };
  };
  expect(cli('--delete').status).toBe(2);
  expect(cli('--delete', '--kernel', 'varies').kernels).toEqual(['varies']);
  expect(cli(file).kernels).toEqual(['picky', 'write_past_end', 'follows']);
  await capture('varies', [SYMBOLS.varies], { settings: { captureLimitGib: 13_000 / 2 ** 30 } });
  expect(cli(file).kernels).toEqual(['varies', 'picky']);
  expect(bench.log).toContain('the capture of follows was deleted');
});
