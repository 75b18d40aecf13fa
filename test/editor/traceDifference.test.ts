import { utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, beforeEach, expect, test } from 'vitest';
import { Editor } from '../support/editor';
import { call, host, kernel } from '../support/traces';

const HOSTILE = '<img src=x onerror=alert(1)>';
const editor = new Editor();

const traceWith = (us: number): string =>
  JSON.stringify([
    host('user_annotation', 'ProfilerStep#1', 0, 500),
    call('cudaLaunchKernel', 0, 1, 1),
    call('cudaLaunchKernel', 2, 3, 2),
    kernel('steady', 5, 900, 1),
    kernel(HOSTILE, 900, 900 + us, 2),
  ]);

/** The texts of an element in all the pages that are open. */
async function textsOf(selector: string): Promise<string[]> {
  const lists = editor.page.frames().map((frame) =>
    frame
      .locator(selector)
      .allTextContents()
      .catch(() => []),
  );
  return (await Promise.all(lists)).flat().sort();
}

beforeAll(async () => {
  await editor.start({
    files: {
      'relu.cu': '__global__ void relu(float* x) {}\n',
      'a.trace.json': traceWith(160),
      'b.trace.json': traceWith(100),
    },
    settings: { 'kernelLens.toolkitPath': '/nowhere' },
    environment: { CUDA_VISIBLE_DEVICES: '' },
    restricted: true,
    universal: true,
  });
  utimesSync(join(editor.workspace, 'b.trace.json'), 1000, 1000);
});
beforeEach(({ onTestFailed, task }) => onTestFailed(() => editor.explain(task.name)));
afterAll(() => editor.stop());

test('two traces are compared with the one written last as the new one, and can be swapped', async () => {
  await editor.command('Kernel Lens: Compare Traces');
  await editor.pick('b.trace.json');
  await editor.page.getByPlaceholder('to compare with b.trace.json').waitFor();
  await editor.pick('a.trace.json');
  await editor
    .headline(`A step takes 60.0 µs longer in the new trace (1.00 ms → 1.06 ms, +6%), because ${HOSTILE}`)
    .waitFor();
  await editor.panel.locator('#button-swap-old-and-new').click();
  await editor.headline('A step takes 60.0 µs less').waitFor();
  expect(await editor.panel.locator('[data-side="new"] vscode-link').textContent()).toBe('b.trace.json');
});

test('a rewritten file is pointed out, and read again on request', async () => {
  writeFileSync(join(editor.workspace, 'b.trace.json'), traceWith(200));
  await editor.panel.locator('#button-read-again').click();
  await editor.headline('A step takes 40.0 µs longer').waitFor();
});

test('a row opens both timelines at its call, at one scale', async () => {
  await editor.panel.locator('#row-0').press('Enter');
  const slowly = { timeout: 45_000 };
  await expect.poll(() => textsOf('.details h2'), slowly).toEqual([HOSTILE, HOSTILE]);
  await expect.poll(() => textsOf('.trace .visible'), slowly).toEqual(['880 µs in view', '880 µs in view']);
  expect(await editor.page.locator('.editor-group-container .tab.active').allInnerTexts()).toEqual(
    ['b.trace.json against a.trace.json', 'a.trace.json', 'b.trace.json'].map((name) =>
      expect.stringContaining(name),
    ),
  );
});
