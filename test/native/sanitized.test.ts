// The addon and the injected library, built with AddressSanitizer and UBSan, over the stand-in driver.
import { execFileSync } from 'node:child_process';
import { cpSync, readdirSync, readFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { afterAll, afterEach, beforeAll, expect, test } from 'vitest';
import { MODES } from '../../extension/core/result/result';
import { parseSettings } from '../../extension/core/settings';
import { make, NATIVE_FILES } from '../../scripts/nativeBuild';
import { DIST, ROOT } from '../../scripts/project';
import { Bench } from '../support/bench';
import { buildProgram, PROGRAM, SYMBOLS } from '../support/driverProgram';
import { kernelNamed, STAND_IN_ENVIRONMENT, STAND_IN_SETTINGS, standInBench } from '../support/standIn';

const dist = join(ROOT, 'build/sanitized/dist');
const plain = standInBench();
const report = `log_path=${join(plain.folder, 'report')}`;
const bench = new Bench(
  { ...STAND_IN_SETTINGS, memcheck: false },
  {
    ...STAND_IN_ENVIRONMENT,
    STAND_IN_NVML: 'on',
    LD_PRELOAD: execFileSync('g++', ['-print-file-name=libasan.so'], { encoding: 'utf8' }).trim(),
    // A worker is killed, and frees nothing. Another test looks for leaks.
    ASAN_OPTIONS: `detect_leaks=0:${report}`,
    UBSAN_OPTIONS: report,
  },
  dist,
);

beforeAll(() => {
  cpSync(DIST, dist, { recursive: true, filter: (path) => !NATIVE_FILES.includes(basename(path)) });
  make(
    'CXX=g++',
    'BUILD=../build/sanitized',
    'DIST=../build/sanitized/dist',
    'CXXFLAGS=-O0 -fsanitize=address,undefined',
  );
}, 300_000);
afterEach(() => {
  const reports = readdirSync(plain.folder).filter((name) => name.startsWith('report'));
  expect([reports.map((name) => readFileSync(join(plain.folder, name), 'utf8')), bench.log]).toEqual([
    [],
    expect.not.stringContaining('runtime error'),
  ]);
});
afterAll(() => Promise.all([bench.dispose(), plain.dispose()]));

test.each(MODES)('timing against a reference in the %s mode, under a locked clock', async (mode) => {
  const text = `${kernelNamed('other', 'randn(999)')}// @bench reference = other\n${kernelNamed('plain', 'randn(999)')}`;
  const result = await bench.runText(text, { kernel: 'plain', settings: { mode, lockClockMhz: 1500 } });
  expect([result.status, result.output.verdict], result.message).toEqual(['ok', 'match']);
});

test.each(['faults', 'blocks_the_gate'])('a kernel that %s', async (name) => {
  expect((await bench.runText(kernelNamed(name))).problem?.kind).not.toBe('crash');
});

test('capturing, replaying and recording', async () => {
  // Each launch flips the same bits, so an even number of them would leave zeros, which prove nothing.
  const words = [buildProgram(plain), SYMBOLS.picky, SYMBOLS.picky, 'push', SYMBOLS.follows, 'pop'];
  const command = { words, folder: bench.folder, launch: 1 };
  const result = await bench.run(bench.write('program.cu', PROGRAM), {
    kernel: 'follows',
    command,
    recordTrace: true,
  });
  expect([result.output.verdict, result.trace?.problem], result.message).toEqual(['match', undefined]);
  const { paths } = await bench.engine.record({
    words,
    settings: parseSettings(STAND_IN_SETTINGS),
    folder: bench.folder,
    isNative: true,
  });
  expect(paths).toHaveLength(1);
});
