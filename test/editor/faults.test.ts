import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, afterEach, beforeAll, expect, test } from 'vitest';
import { buildProgram, SYMBOLS } from '../support/driverProgram';
import { Editor } from '../support/editor';
import { recordFolders } from '../support/history';
import { pathWithoutCompilers, processesWith, workersOf } from '../support/processes';
import { kernelNamed, STAND_IN_EDITOR_SETTINGS, STAND_IN_ENVIRONMENT } from '../support/standIn';

const editor = new Editor();
beforeAll(() =>
  editor.start({
    files: {
      'plain.cu': kernelNamed('plain'),
      'hangs.cu': kernelNamed('hangs'),
      'empty.json': '{"traceEvents": []}',
    },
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

test('the whole walkthrough can be followed by its buttons, and only what worked is ticked', async () => {
  const { page } = editor;
  const step = (title: string) => page.locator('.getting-started-step', { hasText: title });
  const tick = (title: string) => step(title).locator('.codicon.complete');
  const tab = page.locator('.tab', { hasText: /Welcome|Walkthrough/ });
  const press = async (title: string, name: string) => {
    if ((await tab.getAttribute('aria-selected')) !== 'true') await tab.click();
    if ((await step(title).getAttribute('aria-expanded')) !== 'true') await step(title).locator('h3').click();
    await step(title).getByRole('button', { name, exact: true }).click();
  };
  await editor.command('View: Close All Editors');
  await editor.command('Welcome: Open Walkthrough');
  await editor.pick('Get Started with Kernel Lens');

  await press('Tune it', 'Sweep Kernel');
  await page.locator('.notification-list-item', { hasText: 'There is no kernel here' }).waitFor();
  await editor.command('Notifications: Clear All Notifications');
  await press('Check the machine', 'Check Setup');
  await tick('Check the machine').waitFor();
  expect(await tick('Tune it').count()).toBe(0);

  await press('Benchmark a kernel', 'Open an Example');
  // The stand-in would take seconds to fill the example's buffers.
  await page.locator('.view-line span span', { hasText: /^\s*24$/ }).dblclick();
  await page.keyboard.insertText('12');
  await editor.lens('Benchmark').click();
  await editor.lens(/20\.0 µs.*✓ memcheck/).waitFor();
  expect(await page.locator('.tab.dirty').count()).toBe(1);

  await press('Tune it', 'Sweep Kernel');
  await editor.pick(/block.*32, 64/);
  await page.locator('.quick-input-widget .monaco-button:visible', { hasText: 'OK' }).click();
  const input = page.locator('.quick-input-box input');
  await expect.poll(() => input.inputValue()).toMatch(/^block = /);
  await input.fill('block = 64, 128');
  await input.press('Enter');
  await tick('Tune it').waitFor();
  await press('Tune it', 'Profile Kernel');
  const isProfiled = (folder: string) =>
    'profile' in JSON.parse(readFileSync(join(folder, 'result.json'), 'utf8')).results[0];
  await expect.poll(() => recordFolders(editor.home).some(isProfiled), { timeout: 45_000 }).toBe(true);

  // Without the panel, the button acts on the example's editor, which the walkthrough hides.
  await page.locator('.tab', { hasText: /^Kernel Lens$/ }).click({ button: 'middle' });
  await press('Read a trace', 'Trace Kernel');
  await tick('Read a trace').waitFor();
  await press('Read a trace', 'Trace a Program');
  buildProgram({ folder: editor.root, environment: { ...process.env, ...STAND_IN_ENVIRONMENT } });
  await input.fill(`../program ${SYMBOLS.picky}`);
  await input.press('Enter');
  await editor.pick('All of it');
  await page.locator('.tab', { hasText: /^sh\.\d+\.trace\.json/ }).waitFor();
  await press('Read a trace', 'Open as Trace');
  await editor.choosePath(join(editor.workspace, 'empty.json'));
  await page.locator('.tab', { hasText: 'empty.json' }).waitFor();

  await press('See all your kernels', 'Show Kernels');
  await editor.kernelRow('saxpy').filter({ hasText: '20.0 µs' }).waitFor();
  await expect.poll(() => page.locator('.getting-started-step .codicon.complete').count()).toBe(5);
});
