import { readFileSync } from 'node:fs';
import { afterAll, afterEach, beforeAll, expect, test } from 'vitest';
import { Editor } from '../support/editor';
import { pathWithoutCompilers, processesWith, workersOf } from '../support/processes';
import { kernelNamed, STAND_IN_EDITOR_SETTINGS, STAND_IN_ENVIRONMENT } from '../support/standIn';

const editor = new Editor();
beforeAll(() =>
  editor.start({
    files: { 'plain.cu': kernelNamed('plain'), 'hangs.cu': kernelNamed('hangs') },
    settings: STAND_IN_EDITOR_SETTINGS,
    environment: { ...STAND_IN_ENVIRONMENT, PATH: pathWithoutCompilers(editor.root) },
  }),
);
afterEach(({ task }) => (task.result?.state === 'fail' ? editor.explain(task.name) : undefined));
afterAll(() => editor.stop());

test('with no C++ compiler on PATH, fifty rapid requests end in one result and one worker', async () => {
  await editor.goTo(3);
  for (let i = 0; i < 50; i++) await editor.page.keyboard.press('Control+Alt+K');
  await editor.headline(/plain takes 20.0 µs.*Memcheck is clean/).waitFor();
  await editor.panel.locator('div.progress').waitFor({ state: 'hidden' });
  await expect.poll(() => workersOf(editor.root, 'measure').length).toBe(1);
  expect(await editor.page.locator('.notification-list-item').count()).toBe(0);
});

test('an extension host that is killed inside a kernel leaves no worker, and its successor benchmarks', async () => {
  await editor.open('hangs.cu');
  await editor.lens('Benchmark').click();
  await editor.lens(/Timing/).waitFor();
  const isHost = (pid: number) =>
    readFileSync(`/proc/${pid}/cmdline`, 'utf8').includes('--type=extensionHost');
  process.kill(processesWith(editor.root).find(isHost)!, 'SIGKILL');
  await expect.poll(() => workersOf(editor.root), { timeout: 5000 }).toEqual([]);
  await editor.page.reload();
  await editor.lens('Benchmark').waitFor();
  await editor.open('plain.cu');
  await editor.lens('Benchmark').click();
  await editor.headline(/plain takes 20.0 µs.*as fast as.*Memcheck is clean/).waitFor();
});

test("the walkthrough's example opens as a copy, and is benchmarked", async () => {
  await editor.command('View: Close All Editors');
  await editor.command('Welcome: Open Walkthrough');
  await editor.pick('Get Started with Kernel Lens');
  await editor.page.locator('.getting-started-step', { hasText: 'Benchmark a kernel' }).click();
  await editor.page.getByRole('button', { name: 'Open an Example', exact: true }).click();
  await editor.lens('Benchmark').click();
  await editor.lens(/20\.0 µs.*✓ memcheck/).waitFor();
  expect(await editor.page.locator('.tab.dirty').count()).toBe(1);
});
