import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { editor } from './editor';

const wrapped = (name: string) => `#include <torch/extension.h>
__global__ void ${name}(const float* x, float* y, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] = 2 * x[i];
}
void run(torch::Tensor x, torch::Tensor y) {
  const int n = 4096, threads = 128;
  ${name}<<<(n + threads - 1) / threads, threads>>>(x.data_ptr<float>(), y.data_ptr<float>(), n);
}
`;

beforeAll(() => editor.startOver({ 'twice.cu': wrapped('twice'), 'guessed.cu': wrapped('write_past_end') }));

const shown = (text: string) => editor.panel.locator('pre', { hasText: text });

test('one click runs a kernel with no annotation, and the panel reruns it with other values', async () => {
  await editor.lens('Benchmark').click();
  await editor.headline(/twice takes 20.0 µs.*The launch is inferred. Memcheck is clean/).waitFor();
  await editor.lens('20.0 µs · ✓ memcheck · inferred').waitFor();
  await shown('// @bench n = 4096; threads = 128').waitFor();
  expect(await editor.panel.locator('.assumptions').textContent()).toContain(
    'No allocation was seen for x and y',
  );

  const field = editor.panel.locator('#field-variable-0 input');
  await field.fill('1 << 10');
  await field.press('Enter');
  await editor.unfold('launch');
  await shown('twice<<<8, 128>>>(rand(1024), empty(1024), 1024)').waitFor();
  await editor.act('Mode: hot');
  await editor.headline(/hot L2 cache.*Memcheck is clean/).waitFor();
  await shown('// @bench n = 1 << 10; threads = 128').waitFor();
});

test('Edit Launch writes it above the kernel, with a tab stop on each value', async () => {
  await editor.lensAction('Edit Launch');
  await editor.page.locator('.view-line', { hasText: '@bench' }).first().waitFor();
  const { keyboard } = editor.page;
  await keyboard.type('512');
  await keyboard.press('Tab');
  await keyboard.type('64');
  await keyboard.press('Control+Alt+K');
  await shown('twice<<<8, 64>>>(rand(512), empty(512), 512)').waitFor();
  expect(await editor.headline('Memcheck is clean').textContent()).not.toContain('inferred');
});

test('a memory error under an inferred launch takes its time away, and puts nothing on the code', async () => {
  await editor.open('guessed.cu');
  await editor.lens('Benchmark').click();
  await editor.lens('needs a launch').waitFor();
  expect(await editor.headline('fails memcheck. The guess may be wrong').textContent()).not.toContain('µs');
  await editor.panel.locator('.notice', { hasText: 'guessed.cu:4' }).waitFor();
  expect(await editor.problem('Writes').count()).toBe(0);

  await editor.panel.locator('#button-edit-launch').click();
  await editor.lens('stale').waitFor();
  await editor.lens('Benchmark').click();
  await editor.problem('Writes').waitFor();
});

test("a deleted file's findings leave the list of problems", async () => {
  await editor.saveAll();
  expect(await editor.problem('Writes').count()).toBe(1);
  rmSync(join(editor.workspace, 'guessed.cu'));
  await editor.problem('Writes').waitFor({ state: 'detached' });
});
