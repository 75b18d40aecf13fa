import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, test } from 'vitest';
import { parseSettings } from '../../extension/core/settings';
import { fingerprinter } from '../../extension/engine/fingerprint';
import { readSource } from '../../extension/engine/subject';

const folder = mkdtempSync(join(tmpdir(), 'kernel-lens-test-'));
afterAll(() => rmSync(folder, { recursive: true }));

test('a data file that appears or changes makes stale the kernel that loads it, and no other', () => {
  const file = join(folder, 'k.cu');
  const text = `// @bench loads<<<1, 1>>>(load("x.npy"))
__global__ void loads(float* x) {}
// @bench other<<<1, 1>>>(rand(1))
__global__ void other(float* x) {}`;
  const source = readSource(file, new Map([[file, text]]));
  const seen = [undefined, 'one', undefined, 'other'].map((data) => {
    if (data) writeFileSync(join(folder, 'x.npy'), data);
    return source.kernels.map(fingerprinter(source, parseSettings({}), folder));
  });
  expect([0, 1].map((i) => new Set(seen.map((each) => each[i])).size)).toEqual([3, 1]);
});
