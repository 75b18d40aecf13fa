import { copyFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { buildProgram, PROGRAM, SYMBOLS } from '../../support/driverProgram';
import { STAND_IN_ENVIRONMENT } from '../../support/standIn';
import { editor } from './editor';

const LAUNCH = {
  name: 'Two launches',
  program: '${workspaceFolder}/../program',
  args: [SYMBOLS.varies, SYMBOLS.picky],
};

beforeAll(async () => {
  buildProgram({ folder: editor.root, environment: { ...process.env, ...STAND_IN_ENVIRONMENT } });
  await editor.startOver({
    'program.cu': PROGRAM,
    'library.cu':
      '__global__ void picky(int n, const float* x, float* y) {\n  y[(int)x[0]] = x[(int)x[n]];\n}\nvoid go(int n, const float* x, float* y) { picky<<<1, 1>>>(n, x, y); }\n',
    '.vscode/launch.json': JSON.stringify({ version: '0.2.0', configurations: [LAUNCH] }),
  });
});

test("the lens builds and runs the file's main, and the panel replays with another block", async () => {
  await editor.lensAction('take its launch from a program');
  await editor.headline(/picky takes 20.0 µs.*matches the captured result. Memcheck is clean/).waitFor();
  await editor.lens('✓ output').waitFor();

  const field = editor.panel.locator('#field-variable-1 input');
  await field.fill('64');
  await field.press('Enter');
  await editor.headline('differs from the captured result in 1 value').waitFor();
  await editor.lens('wrong output').waitFor();
});

test('where inference fails the panel offers a capture, from a launch configuration', async () => {
  await editor.open('library.cu');
  await editor.lens('Benchmark').click();
  await editor.lens('needs a launch').waitFor();
  await editor.act('Capture from Program');
  await editor.pick('Two launches');
  await editor.panel.locator('pre', { hasText: 'picky<<<8, 128>>>(32, x, y)' }).waitFor();
});

test('a capture is listed and deleted', async () => {
  await editor.command('List and Delete Captures');
  await editor.pick('library.cu');
  await editor.page.keyboard.press('Enter');
  await editor.lens('Benchmark').click();
  await editor.lens('needs a launch').waitFor();
});

test('Trace a Program records the remembered command, and opens its trace', async () => {
  await editor.command('View: Close All Editors');
  await editor.command('Trace a Program');
  await editor.pick('last used');
  await editor.pick('All of it');
  await editor.headline(/GPU 0 was busy for (?:39\.9|40\.[01]) µs/).waitFor();
  expect(await editor.panel.locator('.kernels tbody tr').count()).toBe(2);
});

test("Benchmark this on a trace's launch captures the like launch, without asking for its number", async () => {
  await editor.panel.locator('#field-search input').fill('picky');
  await editor.panel.locator('#field-search input').press('Enter');
  await editor.panel.locator('.details h2 vscode-link', { hasText: 'Benchmark this' }).click();
  await editor.pick('library.cu');
  await editor.pick('Two launches');
  await editor.lens('20.0 µs').waitFor();
  // The next test needs a kernel without a launch.
  await editor.command('List and Delete Captures');
  await editor.pick('library.cu');
  await editor.page.keyboard.press('Enter');
});

test('the panel offers ways to get a launch, of which a built program lets the launch be chosen', async () => {
  copyFileSync(join(editor.root, 'program'), join(editor.workspace, 'test-kernels'));
  await editor.command('View: Close All Editors');
  await editor.open('library.cu');
  await editor.lens('Benchmark').click();
  const offers = editor.panel.locator('.offers li');
  await offers.nth(2).waitFor();
  expect(await offers.locator('vscode-button:first-child').allTextContents()).toEqual([
    'Run the last command',
    'Run test-kernels',
    'Annotate with go',
  ]);

  await offers.nth(2).locator('vscode-button').click();
  await editor.page.locator('.view-line', { hasText: /@bench\sgo\(n,\srandn\(n\),\szeros\(n\)\)/ }).waitFor();
  await editor.command('File: Revert File');

  await offers.nth(1).locator('vscode-button', { hasText: 'Choose Launch' }).click();
  await editor.pick(/Launch 1: .* the costliest/);
  await editor.panel.locator('pre', { hasText: 'picky<<<8, 128>>>(16, x, y)' }).waitFor();
});
