// From a kernel without a launch to a capture: the offers, the workspace's command and the choice of a launch.
import { execFileSync } from 'node:child_process';
import { copyFileSync, existsSync } from 'node:fs';
import { join } from 'node:path';
import { quote } from 'shell-quote';
import { afterAll, expect, test } from 'vitest';
import { readLaunches } from '../../extension/engine/backends/cuda/capture/listing';
import { Captures } from '../../extension/engine/store/captures';
import { runCli } from '../support/cli';
import { buildProgram, PROGRAM, SYMBOLS } from '../support/driverProgram';
import { standInBench } from '../support/standIn';

const bench = standInBench();
afterAll(() => bench.dispose());

const program = buildProgram(bench);
const QUICKLY = ['--no-memcheck', '--budget', '0.02'];
/** No launch can be inferred for it, since its indices are data. */
const kernelNamed = (name: string) =>
  `__global__ void ${name}(int n, const float* x, float* y) {\n  y[(int)x[0]] = x[(int)x[n]];\n}\n`;

/** A project of its own, so that no other test's command is offered in it. */
function project(name: string, files: Record<string, string>): string {
  for (const [path, text] of Object.entries({ '.git/HEAD': '', ...files }))
    bench.write(`${name}/${path}`, text);
  return join(bench.folder, name);
}

test("a header's kernel is offered the main that includes it, and is captured from that with nothing typed", async () => {
  const folder = project('included', {
    'kernels/picky.cuh': kernelNamed('picky'),
    // As in a project that is only ever built for release, the assertion does not compile.
    'kernels/all.cuh': '#include <cassert>\n#include "picky.cuh"\ninline void old() { assert(gone); }\n',
    'kernels/no_main.cu': '#include "picky.cuh"\n',
    'namesake/picky.cuh': '',
    'namesake/app.cu': '#include "picky.cuh"\nint main() {}\n',
    'app.cu': PROGRAM.replace(/__global__[^]*(?=static CUdeviceptr)/, '#include "kernels/all.cuh"\n'),
  });
  const [header, main] = [join(folder, 'kernels/picky.cuh'), join(folder, 'app.cu')];
  const { status, offers } = await bench.run(header, { folder });
  expect([status, offers]).toEqual(['needs-launch', [{ kind: 'main', file: main }]]);
  expect(new Captures(bench.environment).list()).toEqual([]);

  const result = await bench.run(header, { folder, command: { words: [], folder, launch: 1 } });
  expect(result, result.message).toMatchObject({
    capture: { command: [], main },
    output: { verdict: 'match' },
  });
});

test('a built program is offered if it or a library that it needs holds the kernel, and is not run', async () => {
  const folder = project('built', {
    '.gitignore': 'build\n',
    'src/picky.cu': kernelNamed('picky'),
    'build/bin/notes': SYMBOLS.picky,
  });
  const compile = (output: string, code: string, ...flags: string[]) =>
    execFileSync(process.env.CXX ?? 'g++', ['-xc', '-', '-o', output, ...flags], {
      input: code,
      cwd: join(folder, 'build'),
    });
  const touching = `int creat(const char*, int); int main() { creat("${folder}/ran", 0600); }`;
  compile('libops.so', `const char* symbol = "${SYMBOLS.picky}";`, '-shared', '-fPIC');
  compile('bin/test-ops', touching, '-Wl,--no-as-needed', '-L.', '-lops');
  compile(
    'bin/test-others',
    `const char* symbols[] = {"_ZN2ns5pickyEv", "_Z6picky2v", "picky"}; ${touching}`,
  );
  copyFileSync(program, join(folder, "build/it's mine"));

  const { offers } = await bench.run(join(folder, 'src/picky.cu'), { folder });
  const own = join(folder, "build/it's mine");
  expect(offers).toEqual([
    { kind: 'executable', file: own, holder: own },
    { kind: 'executable', file: join(folder, 'build/bin/test-ops'), holder: join(folder, 'build/libops.so') },
  ]);
  expect(existsSync(join(folder, 'ran'))).toBe(false);

  // The printed command is pasted into a shell.
  const { stdout } = runCli(bench, ['run', 'src/picky.cu'], { folder });
  const [, words] = /^ +kernel-lens capture (.*)/m.exec(stdout) ?? [];
  const pasted = runCli(bench, ['capture', ...QUICKLY], { folder, within: `"$@" ${words}` });
  expect([pasted.status, pasted.stdout]).toEqual([0, expect.stringContaining('matches the captured result')]);
});

test('a command that was given once serves another kernel from another folder, and is offered first and masked', () => {
  const folder = project('shared', {
    'a/picky.cu': kernelNamed('picky'),
    'b/plain.cu': `${kernelNamed('plain')}int main() {}\n`,
    'b/third.cu': kernelNamed('third'),
  });
  const line = `API_TOKEN=hunter2hunter2 ${quote([program, SYMBOLS.picky, '_Z5plainiPKfPf', '_Z5thirdiPKfPf'])}`;
  const capture = (place: string, ...args: string[]) =>
    runCli(bench, ['capture', '--json', ...QUICKLY, ...args], { folder: join(folder, place) }).json
      .results[0];
  expect(capture('a', 'picky.cu', '--kernel', 'picky', '--', '/bin/sh', '-c', line).status).toBe('ok');
  expect(capture('b', 'third.cu', '--kernel', 'third').launch.arguments[0].value).toBe('48');

  const { stdout, json } = runCli(bench, ['run', 'b/plain.cu', '--json'], { folder });
  expect(json.results[0].offers.map(({ kind }: { kind: string }) => kind)).toEqual(['last-command', 'main']);
  expect([stdout.includes('API_TOKEN=***'), stdout.includes('hunter2')]).toEqual([true, false]);
  expect(capture('.', 'b/plain.cu', '--kernel', 'plain', '--last-command').launch.arguments[0].value).toBe(
    '32',
  );
});

test("a program's launches are listed by cost, and the costliest is captured", () => {
  const folder = project('listed', {
    'program.cu': PROGRAM.replace('template <typename T, int', '// @bench atol = 0.25\n$&'),
  });
  const wide = SYMBOLS.follows.replace('Li4', 'Li8');
  const command = ['--', program, SYMBOLS.follows, SYMBOLS.picky, wide, wide];
  const capture = (...args: string[]) =>
    runCli(bench, ['capture', 'program.cu', '--json', ...QUICKLY, ...args, ...command], { folder });

  expect(capture('--kernel', 'follows', '--list').json.launches).toMatchObject([
    { number: 2, instance: 'follows<float, 8>', count: 2, grid: [8, 1, 1], totalUs: expect.closeTo(40, 0) },
    { number: 1, instance: 'follows<float, 4>', count: 1 },
  ]);
  expect(capture('--kernel', 'follows', '--launch', 'costliest').json.results).toMatchObject([
    {
      capture: { number: 2 },
      launch: { instance: 'follows<float, 8>' },
      output: { compared: [{ atol: 0.25 }] },
    },
  ]);
  const { status, stderr } = capture('--kernel', 'varies', '--list');
  expect([status, stderr]).toEqual([2, expect.stringContaining('No launch of `varies` was recorded')]);
});

test("a recording's launches are counted in the order of their calls, without those of graphs", async () => {
  const event = (cat: string, name: string, correlation: number, dur: number) =>
    JSON.stringify({
      ph: 'X',
      cat,
      name,
      ts: 0,
      dur,
      args: { correlation, grid: [1, 1, 1], block: [1, 1, 1] },
    });
  const lines = [
    event('kernel', 'k(int)', 9, 3),
    event('kernel', 'k(int)', 5, 2),
    event('kernel', 'ns::k(int)', 2, 4),
    event('kernel', 'k(int)', 1, 1),
    event('cuda_runtime', 'cudaGraphLaunch', 5, 0),
    '{"ph":"X","cat":"kernel","name":"k(in',
  ];
  const { launches, inGraphsCount } = await readLaunches(bench.write('trace.json', lines.join(',\n')), 'k');
  expect([launches.map(({ durationUs }) => durationUs), inGraphsCount]).toEqual([[1, 3], 1]);
});
