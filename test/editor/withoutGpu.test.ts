import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, beforeEach, expect, test } from 'vitest';
import { ROOT } from '../../scripts/project';
import { toolkitPath } from '../../scripts/requirements';
import { Editor } from '../support/editor';

const options = {
  files: { 'saxpy.cu': readFileSync(join(ROOT, 'examples/saxpy.cu'), 'utf8') },
  settings: { 'kernelLens.toolkitPath': toolkitPath },
  // Hides the GPU of a machine that has one.
  environment: { CUDA_VISIBLE_DEVICES: '' },
};

let editor: Editor;
beforeEach(() => void (editor = new Editor()));
afterEach(async ({ task }) => {
  if (task.result?.state === 'fail') await editor.explain(task.name);
  await editor.stop();
});

test('without a GPU a click gives the compile-time report, and says why nothing was timed', async () => {
  await editor.start(options);
  await editor.lens('Benchmark').click();
  const headline = await editor.headline('It was not timed.').textContent();
  expect(headline).toMatch(
    /^saxpy compiles for sm_90a with \d+ registers and 100% occupancy\. .*(No NVIDIA driver|sees no GPU)/,
  );
  await editor.lens(/not timed · \d+ registers · 100% occupancy/).waitFor();
  const page = await editor.panel.locator('main').textContent();
  expect(page).toMatch(/Registers.*Shared memory.*Spills.*Occupancy.*Limited by/s);
  // 12 bytes for each of 2^24 elements, at the H100's 3.35 TB/s.
  expect(headline).toContain('needs at least 60.1 µs');
  expect(page).not.toMatch(/takes|p50/);

  // Nothing is asked first, or the notification would never come.
  await editor.command('Kernel Lens: Trace a Program');
  await editor.page.locator('.notification-list-item', { hasText: /No NVIDIA driver|sees no GPU/ }).waitFor();
});

test('in an untrusted workspace nothing is compiled or run', async () => {
  await editor.start({ ...options, restricted: true });
  const refusal = editor.page.locator('.notification-list-item', {
    hasText: 'nothing in an untrusted workspace',
  });
  await editor.lens('Benchmark').click();
  await refusal.waitFor();
  await editor.command('Notifications: Clear All Notifications');
  await refusal.waitFor({ state: 'detached' });
  await editor.command('Kernel Lens: Check Setup');
  await refusal.waitFor();
  expect(await editor.page.locator('iframe.webview').count()).toBe(0);
  // A compile or a check would have made the cache.
  expect(existsSync(editor.home)).toBe(false);
});
