import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { kernelNamed } from '../../support/standIn';
import { editor } from './editor';

const HOSTILE = '<img src=x onerror=alert(1)>';
// It writes 512 bytes.
const FILL_ANSWER = /^fill takes 20.0 µs with a cold L2 cache, at ~0.0256 GB\/s \(est.*Memcheck is clean.$/;

beforeAll(() =>
  editor.startOver({
    'fill.cu': kernelNamed('fill'),
    'overrun.cu': kernelNamed('write_past_end'),
    'slow.cu': kernelNamed('hangs'),
    'cases.cu': `// @bench[${HOSTILE}] n = 64\n// @bench[large] n = 4096\n${kernelNamed('sized', 'zeros(n)')}`,
    'broken.cu': kernelNamed('broken').replace('= 1', '= unknown') + kernelNamed('whole'),
    'bare.cu': '__global__ void bare(int n, float* out) { out[n] = 1; }\n',
  }),
);

test('a click on the lens shows the time in the panel and the lens, and leaves the focus in the editor', async () => {
  await editor.goTo(3);
  await editor.lens('Benchmark').click();
  await editor.headline(FILL_ANSWER).waitFor();
  await editor.lens(/^20.0 µs.* · ✓ memcheck$/).waitFor();
  expect(await editor.page.locator('.codelens-decoration a:visible').allTextContents()).toEqual([
    'Benchmark',
    expect.stringContaining('20.0 µs'),
    'Sweep',
    'Trace',
    'More…',
  ]);

  const { panel, page } = editor;
  expect(await panel.locator('.time').innerText()).toBe('20.0 µs');
  expect(await panel.locator('.quantiles dt').allTextContents()).toEqual([
    'p20',
    'p50',
    'p80',
    'min',
    'p95',
    'p99',
    'max',
    'mean',
  ]);
  expect(await panel.locator('main').textContent()).toMatch(
    /fill<<<8, 32>>>\(zeros\(128\)\).*Occupancy.*Fake GPU 0 \(test stand-in\)/s,
  );
  const inked = await panel
    .locator('canvas:visible')
    .evaluateAll((canvases) =>
      (canvases as HTMLCanvasElement[]).map((canvas) =>
        canvas.getContext('2d')!.getImageData(0, 0, canvas.width, canvas.height).data.some(Boolean),
      ),
    );
  expect(inked).toEqual([true, true]);
  expect(await page.locator('.editor-group-container.active .monaco-editor').count()).toBe(1);
});

test('an edit marks the result stale, and the key binding compiles the unsaved text', async () => {
  await editor.goTo(3, 22);
  await editor.page.keyboard.type('oops + ');
  await editor.lens('stale: 20.0 µs').waitFor();
  await editor.panel.locator('.stale-note').waitFor();

  await editor.page.keyboard.press('Control+Alt+K');
  await editor.lens('compile error').waitFor();
  expect(await editor.problem('identifier "oops" is undefined').textContent()).toContain('[Ln 3, Col 22]');
  expect(readFileSync(join(editor.workspace, 'fill.cu'), 'utf8')).not.toContain('oops');
  await editor.command('File: Revert File');
  await editor.problem('oops').waitFor({ state: 'detached' });
});

test('an error in an annotation shows at its column as it is typed', async () => {
  await editor.goTo(1, 18);
  await editor.page.keyboard.type('1 / 0 + ');
  expect(await editor.problem('Division by zero').textContent()).toContain('[Ln 1, Col 18]');
  await editor.command('File: Revert File');
  await editor.problem('Division by zero').waitFor({ state: 'detached' });
});

test('a memory error is a diagnostic on its line, which follows edits, and marks the time', async () => {
  await editor.open('overrun.cu');
  await editor.lens('Benchmark').click();
  await editor.lens('20.0 µs · 1 memcheck error').waitFor();
  await editor.headline('This is the time of a faulty launch.').waitFor();
  const problem = editor.problem('Writes `out[128]`, 1 past its 128 elements');
  expect(await problem.textContent()).toContain('[Ln 3, Col 3]');

  await editor.goTo(1);
  await editor.page.keyboard.press('Enter');
  await problem.filter({ hasText: '[Ln 4, Col 3]' }).waitFor();
  await editor.panel.locator('.notice vscode-link', { hasText: 'overrun.cu:3' }).click();
  await editor.page.locator('.statusbar', { hasText: 'Ln 4, Col 1' }).waitFor();
  expect(await editor.lens('stale').count()).toBe(0);
});

test('a compile error keeps its squiggle while another kernel runs, and gets it back after an undo', async () => {
  const problem = editor.problem('"unknown" is undefined');
  await editor.open('broken.cu');
  await editor.lens('Benchmark').click();
  await problem.waitFor();
  await editor.goTo(7);
  await editor.page.keyboard.press('Control+Alt+K');
  await editor.lens('✓ memcheck').waitFor();
  expect(await problem.count()).toBe(1);

  await editor.goTo(3, 22);
  await editor.page.keyboard.type('x');
  await problem.waitFor({ state: 'detached' });
  await editor.page.keyboard.press('Control+Z');
  await problem.waitFor();
});

test('a run can be cancelled from the panel', async () => {
  await editor.open('slow.cu');
  await editor.lens('Benchmark').click();
  await editor.panel.locator('.progress', { hasText: 'Timing' }).waitFor();
  await editor.panel.locator('#button-cancel').click();
  expect(await editor.headline('cancelled').textContent()).toContain('Run it again');
  await editor.lens('cancelled').waitFor();
});

test('each case has a lens, and its name stays text', async () => {
  await editor.open('cases.cu');
  await editor.lens('Benchmark [large]').waitFor();
  await editor.lensAction('large');
  await editor.page.locator('.quick-input-title', { hasText: 'sized [large]' }).waitFor();
  await editor.page.keyboard.press('Escape');
  await editor.lens(`Benchmark [${HOSTILE}]`).click();
  await editor.headline('Memcheck is clean').waitFor();
  expect(await editor.panel.locator('h1').textContent()).toBe(`sized [${HOSTILE}]`);
  expect(await editor.panel.locator('img').count()).toBe(0);
});

test('the panel reruns in another mode, saves the result, and is restored after a reload', async () => {
  await editor.act('Mode: graph');
  await editor.headline(/in a CUDA graph.*Memcheck is clean/).waitFor();

  const saved = join(editor.workspace, 'saved.json');
  await editor.act('Save…');
  await editor.choosePath(saved);
  await expect
    .poll(() => JSON.parse(readFileSync(saved, 'utf8')), { timeout: 10_000 })
    .toMatchObject({ version: 1, results: [{ timing: { mode: 'graph' } }] });

  await Promise.all([editor.page.waitForEvent('load'), editor.command('Developer: Reload Window')]);
  await editor.headline(/in a CUDA graph.*Memcheck is clean/).waitFor();
  await editor.goTo(5, 22);
  await editor.page.keyboard.type('2');
  await editor.panel.locator('.stale-note').waitFor();
});

test('after the reload, errors and findings are back on their lines, unless they are stale', async () => {
  await editor.open('fill.cu');
  await editor.lens('stale: compile error').waitFor();
  await editor.open('broken.cu');
  await editor.lens('compile error').waitFor();
  expect(await editor.problem('"unknown" is undefined').textContent()).toContain('[Ln 3, Col 22]');
  // This file got an empty line at its top after its run.
  await editor.open('overrun.cu');
  expect(await editor.problem('Writes `out[128]`').textContent()).toContain('[Ln 4, Col 3]');
  expect(await editor.problem('oops').count()).toBe(0);
});

test('the Trace lens shows utilization and a flame chart in the panel', async () => {
  await editor.open('fill.cu');
  await editor.lens('Trace').click();
  await editor.headline(/busy for 4.00 ms, .* without a profiler/).waitFor();
  await editor.headline(FILL_ANSWER).waitFor();
  await editor.panel.locator('#field-search input').fill('fill');
  expect(await editor.panel.locator('.matches', { hasText: 'matches' }).textContent()).toBe('200 matches');
});

test('Check Setup shows what doctor finds', async () => {
  await editor.command('Kernel Lens: Check Setup');
  await editor.headline('Everything needed to benchmark is here.').waitFor();
  expect(await editor.panel.locator('main').textContent()).toContain('Fake GPU 0 (test stand-in)');
});

test('Open Result shows a saved result, and says what is wrong with another file', async () => {
  await editor.command('Kernel Lens: Open Result');
  await editor.choosePath(join(editor.workspace, 'saved.json'));
  await editor.headline('in a CUDA graph').waitFor();
  expect(await editor.panel.locator('header').textContent()).toContain('saved.json');

  writeFileSync(join(editor.workspace, 'other.json'), '{"name": "other"}');
  await editor.command('Kernel Lens: Open Result');
  await editor.choosePath(join(editor.workspace, 'other.json'));
  await editor.page
    .locator('.notification-list-item', { hasText: 'other.json is not a Kernel Lens result' })
    .waitFor();
});

test('a kernel whose launch cannot be inferred is offered a template, which then runs', async () => {
  await editor.open('bare.cu');
  await editor.lens('Benchmark').click();
  await editor.lens('needs a launch').waitFor();
  await editor.panel.locator('#button-edit-launch').click();
  await editor.lens('stale').waitFor();
  await editor.lens('Benchmark').click();
  expect(await editor.headline('bare takes').textContent()).toContain('20.0 µs');
});
