import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { addFile, twoVectors } from '../../support/python';
import { editor } from './editor';

const LAUNCHED = `__global__ void k(const float* x, float* y, int n) {
  if (threadIdx.x < n) y[threadIdx.x] = x[threadIdx.x];
}
void run(const float* x, float* y) {
  const int n = 128;
  k<<<1, 256>>>(x, y, n);
}
`;
const SCRIPT = `import json
${addFile([])}
${twoVectors('json.load(open("config.json"))')}
add(x, y)
`;

beforeAll(() =>
  editor.startOver({
    'values.cu': LAUNCHED,
    'signature.cu': LAUNCHED,
    'script.py': SCRIPT,
    'config.json': '300',
  }),
);

const shown = (text: string) => editor.panel.locator('pre', { hasText: text });
const pathOf = (name: string) => join(editor.workspace, name);

test("the panel's value does not outlive Edit Launch, and its mode outlives a compile error", async () => {
  await editor.lens('Benchmark').click();
  await editor.headline('Memcheck is clean').waitFor();
  await editor.panel.locator('#field-variable-0 input').fill('64');
  await editor.panel.locator('#field-variable-0 input').press('Enter');
  await shown('// @bench n = 64').waitFor();
  await editor.headline('Memcheck is clean').waitFor();
  await editor.unfold('launch');
  await editor.act('Mode: hot');
  await editor.headline(/hot L2 cache.*Memcheck is clean/).waitFor();

  const { keyboard } = editor.page;
  await editor.lensAction('Edit Launch');
  await editor.page.locator('.view-line', { hasText: '@bench' }).first().waitFor();
  await keyboard.type('32');
  await editor.panel.locator('#button-run-again').click();
  await shown('k<<<1, 256>>>(rand(32), empty(32), 32)').waitFor();

  await editor.goTo(4);
  await keyboard.type('oops');
  await editor.panel.locator('#button-run-again').click();
  await editor.lens('compile error').waitFor();
  await editor.goTo(4);
  for (let i = 0; i < 4; i++) await keyboard.press('Delete');
  await editor.panel.locator('#button-run-again').click();
  await editor.headline(/hot L2 cache.*Memcheck is clean/).waitFor();

  await editor.saveAll();
  await Promise.all([editor.page.waitForEvent('load'), editor.command('Developer: Reload Window')]);
  await editor.lens(/^\s*\d.* µs/).click();
  await shown('k<<<1, 256>>>(rand(32), empty(32), 32)').waitFor();
  expect(await editor.panel.locator('.stale-note').count()).toBe(0);
});

test('after a change of the signature, Edit Launch writes a launch that fits it', async () => {
  await editor.open('signature.cu');
  await editor.lens('Benchmark').click();
  await editor.headline(/The launch is inferred. Memcheck is clean/).waitFor();
  writeFileSync(
    pathOf('signature.cu'),
    LAUNCHED.replace('int n)', 'int n, float scale)').replace('y, n)', 'y, n, 0.5f)'),
  );
  await editor.lens('stale').waitFor();
  await editor.lensAction('Edit Launch');
  await editor.page.locator('.view-line', { hasText: '@bench' }).first().waitFor();
  await editor.saveAll();
  expect(readFileSync(pathOf('signature.cu'), 'utf8')).toMatch(/@bench k<<<.*, n, 0\.5f?\)/);
});

test('a result is stale once the data file that its script read has changed', async () => {
  await editor.open('script.py');
  await editor.lens('Benchmark').click();
  await editor.headline(/add_kernel takes.*Memcheck is clean/).waitFor();
  expect(await editor.lens('stale').count()).toBe(0);
  writeFileSync(pathOf('config.json'), '900');
  await editor.lens('stale').waitFor();
  await editor.panel.locator('.stale-note').waitFor();
});
