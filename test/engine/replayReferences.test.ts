import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { ROOT } from '../../scripts/project';
import type { BenchOptions } from '../support/bench';
import { buildProgram, PROGRAM, SYMBOLS } from '../support/driverProgram';
import { STAND_IN_COUNTS, standInBench } from '../support/standIn';

const bench = standInBench({ includePaths: [join(ROOT, 'test/stand-in')] }, STAND_IN_COUNTS);
afterAll(() => bench.dispose());

const file = bench.write('program.cu', PROGRAM);
const program = buildProgram(bench);
const captureOf = (kernel: string, symbol: string) =>
  bench.run(file, { kernel, command: { words: [program, symbol], folder: bench.folder, launch: 1 } });
// It is `picky<<<8, 128>>>(16, x, y)`, where `x` has 1,024 floats of 0x3f3f3f3f and `y` has 64 zeros.
beforeAll(() => captureOf('picky', SYMBOLS.picky));

const PARAMETERS = 'int n, const float* x, float* y';
const other = (name: string, notes = '', parameters = PARAMETERS) =>
  `${notes && `// @bench ${notes}\n`}__global__ void ${name}(${parameters}) {}\n`;
function against(notes: string, others = '', options: BenchOptions = {}) {
  const text = PROGRAM.replace('__global__ void picky', `${others}// @bench ${notes}\n$&`);
  return bench.run(file, { kernel: 'picky', unsaved: { [file]: text }, ...options });
}

test('a bare kernel takes the captured arguments and grid, and is timed and compared', async () => {
  const result = await against('reference = slow_going', other('slow_going'), { set: ['block=256'] });
  expect(result, result.message).toMatchObject({
    launch: { origin: 'captured', block: [256, 1, 1] },
    output: { verdict: 'match', compared: [{ name: 'y', count: 64 }] },
    reference: { call: 'slow_going<<<8, 128>>>(16, x, y)', speedup: expect.closeTo(2, 1) },
  });
  expect(result.message).toContain('faster than slow_going');
});

test('a captured launch is counted', async () => {
  const { launch, counts } = await bench.run(file, { kernel: 'picky', settings: { countWork: true } });
  expect([launch?.origin, counts?.readBytes]).toEqual(['captured', 640]);
});

test("a difference is laid to the reference's output, and not to the capture's", async () => {
  const { output, message } = await against('reference = errs', other('errs'));
  expect([output.verdict, message]).toEqual(['mismatch', expect.stringContaining('from that of errs')]);
});

test('a bare kernel with an annotation keeps its own grid, at the captured size', async () => {
  const notes = 'size = 4096; plain<<<size / 8, 8>>>(size, rand(size), zeros(size))';
  const { reference, output } = await against('reference = plain', other('plain', notes));
  expect([reference?.call, output.verdict]).toEqual(['plain<<<2, 8>>>(16, x, y)', 'match']);
});

test('a written launch names the captured numbers and buffers, beside its own', async () => {
  const { reference, output } = await against(
    'half = 2; reference = plain<<<n / half, 32>>>(x + 4, zeros(n), y)',
    other('plain', '', 'const float* in, int* scratch, float* out'),
  );
  expect([reference?.call, output.verdict], reference?.problem?.cause).toEqual([
    'plain<<<8, 32>>>(x + 16 bytes, zeros(16), y)',
    'match',
  ]);
});

test.each([
  [other('plain', '', 'int n, const double* x, float* y'), 'their types differ'],
  [other('plain', '', 'int n, float* y, const float* x'), '`y` in another place'],
  [other('plain', 'plain<<<4, 256>>>(1024, rand(1024), zeros(1024))'), 'not for `n` = 16'],
])('%s is refused, and the captured result still serves', async (kernel, cause) => {
  const { reference, output, message } = await against('reference = plain', kernel);
  expect([reference?.problem?.cause, output.verdict]).toEqual([expect.stringContaining(cause), 'match']);
  expect(message).toContain('matches the captured result. The reference plain did not run.');
});

test("a host call names the captured numbers and buffers, and the annotation's variables", async () => {
  const { output, reference } = await against(
    'factor = 2.0f; output = x; reference = cublasSscal(cublas, n, &factor, (float*)x, 1)',
  );
  expect(output.compared, reference?.problem?.cause).toMatchObject([
    { name: 'x', count: 1024, mismatchCount: 16 },
  ]);
  expect(reference?.medianUs).toBeCloseTo(40, 1);
});

test('`buffer_of` gives a host call the buffer that a parameter leads to', async () => {
  await captureOf('follows', SYMBOLS.follows);
  const call = 'reference=cublasSscal(cublas, 5, &factor, (float*)buffer_of(table), 1)';
  const text = PROGRAM.replace('template <typename T, int', '// @bench factor = (float)NAN\n$&');
  const { output, reference } = await bench.run(file, {
    kernel: 'follows',
    set: [call],
    unsaved: { [file]: text },
  });
  expect(output.compared, reference?.problem?.cause).toMatchObject([{ name: 'table[0]', nonFiniteCount: 5 }]);
});
