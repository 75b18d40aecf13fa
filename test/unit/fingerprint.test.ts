import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, test } from 'vitest';
import { parseSettings } from '../../extension/core/settings';
import { fingerprinter } from '../../extension/engine/backends/cuda/fingerprint';
import { readCudaSource } from '../../extension/engine/backends/cuda/source';

const folder = mkdtempSync(join(tmpdir(), 'kernel-lens-test-'));
afterAll(() => rmSync(folder, { recursive: true }));

test('a data file that appears or changes makes stale the kernel that loads it, and no other', () => {
  const file = join(folder, 'k.cu');
  const text = `// @bench loads<<<1, 1>>>(load("x.npy"))
__global__ void loads(float* x) {}
// @bench other<<<1, 1>>>(rand(1))
__global__ void other(float* x) {}`;
  const source = readCudaSource(file, new Map([[file, text]]));
  const seen = [undefined, 'one', undefined, 'other'].map((data) => {
    if (data) writeFileSync(join(folder, 'x.npy'), data);
    return source.kernels.map(fingerprinter(source, parseSettings({}), folder));
  });
  expect([0, 1].map((i) => new Set(seen.map((each) => each[i])).size)).toEqual([3, 1]);
});

const KERNEL = '// @bench k<<<1, 1>>>(rand(1))\n__global__ void k(float* x) { *x = N; }\n';
function fingerprintOf(text: string, settings = {}): string {
  const file = join(folder, 'k.cu');
  const source = readCudaSource(file, new Map([[file, text]]));
  return fingerprinter(
    source,
    parseSettings(settings),
    folder,
  )(source.kernels.find(({ name }) => name === 'k')!);
}
const other = (body: string) => `__global__ void other(float* y) {\n${body}\n}\n`;

test.each([
  [
    'moves across #undef and #define',
    `#define N 1\n${KERNEL}#undef N\n#define N 2\n`,
    `#define N 1\n#undef N\n#define N 2\n${KERNEL}`,
  ],
  [
    'takes a #define from inside an earlier kernel',
    other('#define N 1') + KERNEL,
    other('#define N 2') + KERNEL,
  ],
  [
    'is a template whose specialization changes',
    'template <int N> __global__ void k(int* x) {}\ntemplate <> __global__ void k<1>(int* x) { *x = 1; }',
    'template <int N> __global__ void k(int* x) {}\ntemplate <> __global__ void k<1>(int* x) { *x = 2; }',
  ],
])('a kernel is stale when it %s', (_, before, after) => {
  expect(fingerprintOf(after)).not.toBe(fingerprintOf(before));
});

test("another kernel's statements, place and unrolling leave it alone", () => {
  const texts = [KERNEL, other('*y = 1;') + KERNEL, KERNEL + other('#pragma unroll 4\n*y = 2;')];
  expect(new Set(texts.map((text) => fingerprintOf(`#define N 1\n${text}`))).size).toBe(1);
});

test('an options file that is edited makes it stale', () => {
  const seen = ['-DN=1', '-DN=2', '-DN=1'].map((options) => {
    writeFileSync(join(folder, 'flags.rsp'), options);
    return fingerprintOf(KERNEL, { flags: ['--options-file flags.rsp'] });
  });
  expect([seen[0] === seen[1], seen[0] === seen[2]]).toEqual([false, true]);
});
