import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, beforeEach, expect, test } from 'vitest';
import { Editor } from '../support/editor';
import { commitAll } from '../support/git';
import { multiplyRecord, recordFolders } from '../support/history';
import { STAND_IN_EDITOR_SETTINGS, STAND_IN_ENVIRONMENT } from '../support/standIn';

const editor = new Editor();

const KERNEL = `#include "acting.h"
// @bench n = 128; k<<<8, 32>>>(rand(n))
__global__ void k(float* out) {
  float x = out[0];
  out[threadIdx.x] = ACT(x);
}
`;
const header = (words: string) =>
  `#define ACT acts_${words}\n__device__ __noinline__ float ACT(float x) { return x * x; }\n`;

beforeAll(async () => {
  await editor.start({
    files: { 'k.cu': KERNEL, 'acting.h': header('slow_going') },
    settings: {
      ...STAND_IN_EDITOR_SETTINGS,
      'kernelLens.historyLimitMib': 2000,
      'kernelLens.timeoutSeconds': 60,
    },
    environment: STAND_IN_ENVIRONMENT,
  });
  commitAll(editor.workspace);
});
beforeEach(({ onTestFailed, task }) => onTestFailed(() => editor.explain(task.name)));
afterAll(() => editor.stop());

const runs = () => editor.panel.locator('.runs tbody tr');
const runLink = (number: number, text: string) =>
  runs()
    .filter({ has: editor.panel.locator('td:first-child', { hasText: String(number) }) })
    .locator('vscode-link', { hasText: text });
const onSaveMark = () => editor.lens('Benchmark').locator('.codicon-eye');
const saveHeader = (words: string) => writeFileSync(join(editor.workspace, 'acting.h'), header(words));
const lineIn = (holder: string, text: string | RegExp) =>
  editor.page.locator(`${holder} .view-line`, { hasText: text }).first();

test('an edit and a save give the comparison in lens and panel, and the focus stays in the editor', async () => {
  await editor.goTo(4);
  await editor.command('Toggle Benchmark on Save');
  await onSaveMark().waitFor();
  await runs().first().waitFor({ state: 'attached' });

  await editor.goTo(2);
  const { keyboard } = editor.page;
  await keyboard.type(
    '#undef ACT\n__device__ __noinline__ float acts_plainly(float x) { return x * x; }\n#define ACT acts_plainly\n',
  );
  await keyboard.press('Control+S');
  await editor.lens('2.00× faster').waitFor();
  await editor.headline(/It is 2.00× faster than the previous run \(40.0 µs\). Memcheck is clean/).waitFor();
  await runs().nth(1).waitFor({ state: 'attached' });
  await keyboard.type('/* Typing goes on. */\n');
  await lineIn('.monaco-editor.focused', 'Typing goes on').waitFor();
  const unsavedTab = editor.page.locator('.tab.dirty');
  await unsavedTab.waitFor();
  const logged = editor.log();
  await keyboard.press('Control+S');
  await unsavedTab.waitFor({ state: 'detached' });
  await expect.poll(() => editor.log().slice(logged.length)).toContain('k has not changed');
  expect(recordFolders(editor.home)).toHaveLength(2);
  expect(readFileSync(join(editor.home, 'history/limit-mib'), 'utf8')).toBe('2000');
  await editor.unfold('history');
  await editor.unfold('baseline');
  await editor.panel.locator('.diff .added', { hasText: '#undef ACT' }).waitFor();
  await editor.panel.locator('canvas[aria-label^="Histograms of the baseline"]').waitFor();
});

test('a header that changes runs it again, and a newer save supersedes a run that hangs', async () => {
  writeFileSync(join(editor.workspace, 'k.cu'), KERNEL);
  await editor.lens('2.00× slower').waitFor();
  await runs().nth(2).waitFor();
  saveHeader('hangs');
  await editor.lens('Timing').waitFor();
  saveHeader('a_bit_slow');
  // One launch that hangs takes 15 s.
  await editor.lens(/20.4 µs · 1.96× faster/).waitFor({ timeout: 13_000 });
  await runs().nth(3).waitFor();
  expect(recordFolders(editor.home)).toHaveLength(4);
});

test('a pinned run is the baseline, and a revision can be', async () => {
  await runLink(2, 'Pin').click();
  await runLink(2, 'Unpin').waitFor();
  await editor.lensAction('Stop Benchmarking on Save');
  await onSaveMark().waitFor({ state: 'hidden' });
  await editor.lens('Benchmark').click();
  await editor.lens(/% slower than pinned.*✓ memcheck/).waitFor();
  await runs().nth(4).waitFor();
  await editor.act('Compare…');
  await editor.pick('A git revision');
  // The panel can take the focus back after the second prompt has opened.
  await editor.page.locator('.quick-input-list', { hasText: 'the last commit' }).waitFor();
  await editor.panel.locator('#button-more').focus();
  await editor.page.locator('.quick-input-widget:not(:focus-within)').waitFor({ state: 'attached' });
  await editor.pick('the last commit');
  await editor.lens(/1.96× faster than HEAD.*✓ memcheck/).waitFor();
  await runs().nth(5).waitFor();
});

test('a run of the history chart opens, and gives a diff of its source and of its PTX', async () => {
  await runLink(1, 'source').click();
  await lineIn('.monaco-diff-editor', 'acts_slow_going').waitFor();
  await runLink(1, 'PTX').click();
  await lineIn('.monaco-diff-editor', /\.func.*acts_a_bit_slow/).waitFor();
  // The click may leave the panel active, which would then be the one to close.
  await editor.focusEditor();
  await editor.command('View: Close Editor');
  await runLink(1, '40.0 µs').click();
  await editor.headline('k takes 40.0 µs').waitFor();
  await editor.panel.locator('.stale-note').waitFor();

  // The last of the six points is at the right, wherever its time puts it.
  const chart = editor.panel.locator('canvas[aria-label="The times of 6 runs"]');
  const { width, height } = (await chart.boundingBox())!;
  for (let y = height - 50; y > 0 && (await editor.headline('k takes 40.0 µs').isVisible()); y -= 10)
    await chart.click({ position: { x: width - (width - 50) / 12, y } });
  await editor.headline('faster than HEAD').waitFor();
});

test('after a restart, and among 10,000 results, the lens has the last one', async () => {
  multiplyRecord(recordFolders(editor.home)[0]!, 10_000);
  await editor.command('View: Close All Editors');
  await editor.page.reload();
  await editor.page.locator('.explorer-item', { hasText: 'k.cu' }).dblclick();
  await editor.lens(/^20.4 µs · 1.96× faster than HEAD/).click();
  await editor.panel.locator('header', { hasText: 'from the history' }).waitFor();
  await editor.panel.locator('canvas[aria-label="The times of 200 runs"]').waitFor();
});

test('SASS is read-only, and linked to its source both ways', async () => {
  const listing = '.monaco-editor[data-uri^="kernel-lens-assembly"]';
  const isMarked = async (holder: string, text: string | RegExp) => {
    const top = (await lineIn(holder, text).boundingBox())!.y;
    const marks = await editor.page
      .locator(`${holder} .view-overlays [class*="TextEditorDecorationType"]`)
      .all();
    return (await Promise.all(marks.map((mark) => mark.boundingBox()))).some((box) => box?.y === top);
  };
  await editor.goTo(4);
  await editor.command('Show SASS');
  await lineIn(listing, 'STG').click();
  await editor.page.keyboard.type('x');
  await editor.page.getByText('Cannot edit in read-only editor').first().waitFor();
  await expect.poll(() => isMarked('.monaco-editor[data-uri$="k.cu"]', /out\[threadIdx/)).toBe(true);
  await editor.goTo(4, 5);
  await expect.poll(() => isMarked(listing, 'LDG')).toBe(true);
  expect(await isMarked(listing, 'STG')).toBe(false);
});
