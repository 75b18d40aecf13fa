// The pages in a plain browser: an exported report, and the panel with a sweep's points or a result coming in.
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { chromium, type Browser, type Page } from 'playwright-core';
import { afterAll, afterEach, beforeAll, beforeEach, describe, expect, test } from 'vitest';
import type { SweepChanges, View } from '../../extension/core/protocol/panel';
import { exportSweep } from '../../extension/core/sweep/exporting';
import type { Result } from '../../extension/core/result/result';
import type { Sweep } from '../../extension/core/sweep/sweep';
import { DIST } from '../../scripts/project';
import { browser as browserPath } from '../../scripts/requirements';
import { blockSweep, pointOf, sweepOf, timingOf, WRONG } from '../support/sweeps';

const HOSTILE = '<img src=x onerror=alert(1)></script><!--';
const folder = mkdtempSync(join(tmpdir(), 'kernel-lens-report-'));
const built = (name: string): string => readFileSync(join(DIST, name), 'utf8');

let browser: Browser;
let page: Page;
let mishaps: string[];

beforeAll(async () => {
  browser = await chromium.launch({ executablePath: browserPath! });
});

afterAll(async () => {
  await browser.close();
  rmSync(folder, { recursive: true });
});

beforeEach(async () => {
  page = await browser.newPage({ offline: true, viewport: { width: 400, height: 800 } });
  page.setDefaultTimeout(15_000);
  mishaps = [];
  page.on('pageerror', (error) => mishaps.push(error.message));
  page.on('console', (message) => mishaps.push(message.text()));
  page.on('request', (request) => request.isNavigationRequest() || mishaps.push(request.url()));
});

afterEach(async () => {
  await page.close();
  expect(mishaps).toEqual([]);
});

async function open(sweep: Sweep, bundle: 'report' | 'panel'): Promise<void> {
  const assets = () => ({ script: built(`${bundle}.js`), style: built('report.css') });
  const path = join(folder, `${bundle}.html`);
  writeFileSync(path, exportSweep(sweep, 'html', assets));
  await page.goto(pathToFileURL(path).href);
}

const shows = (selector: string, text: string | RegExp) =>
  page.locator(selector).filter({ hasText: text }).filter({ visible: true }).first().waitFor();
const press = (label: string) =>
  page.locator('vscode-button', { hasText: label }).filter({ visible: true }).click();
const times = () => page.locator('.points td:nth-child(3)').allTextContents();
const tell = (data: View | SweepChanges) =>
  page.evaluate(`dispatchEvent(new MessageEvent('message', { data: ${JSON.stringify(data)}, origin }))`);
const actAsEditor = () =>
  page.addInitScript(
    'sent = []; acquireVsCodeApi = () => ({ postMessage: (m) => sent.push(m), setState: (s) => (saved = s) })',
  );
const focusedId = () => page.evaluate<string>('document.activeElement.id');

describe('a report', () => {
  test('switches the metric, sorts, and opens a point', async () => {
    await open(blockSweep(), 'report');
    await shows('.headline', 'block = 256 is best');
    await shows('.facts', /Made-up GPU.*580\.1.*NVRTC 13\.0/);
    expect(await page.locator('vscode-button', { hasText: 'CSV' }).count()).toBe(0);
    expect(await page.evaluate('document.documentElement.scrollWidth')).toBe(400);

    await press('GB/s');
    await page.getByRole('img', { name: 'GB/s against n, in 5 lines' }).waitFor();
    await shows('#heat-0-1', '50.0 GB/s');

    await page.locator('.points th', { hasText: 'Time' }).getByRole('button').click();
    expect((await times()).slice(3)).toEqual(['50.0 µs', '50.1 µs', '50.2 µs', 'failed', '✗ 5.00 µs']);

    await page.locator('.points tr', { hasText: 'wrong output' }).click();
    await shows('.notice.error', /12 of 4,096.*index 7/);
    await press('Back');
    await shows('#heat-0-1', '50.0 GB/s');
  });

  test('opens the point that is clicked in the chart', async () => {
    await open(sweepOf([1, 2, 3].map((n) => pointOf({ n }, 10 * n))), 'report');
    const canvas = page.locator('.lines canvas');
    const box = (await canvas.boundingBox())!;
    // The last point is near the right edge, and the pointer turns into a hand over it.
    for (let y = 0; y < box.height && !(await canvas.getAttribute('style'))?.includes('pointer'); y += 6) {
      await page.mouse.move(box.x + box.width - 12, box.y + y);
      await page.evaluate('new Promise(requestAnimationFrame)');
    }
    await page.mouse.down();
    await page.mouse.up();
    await shows('.opened .headline', 'takes 30.0 µs');
  });

  test('can be walked by keyboard', async () => {
    await open(blockSweep(), 'report');
    await page.locator('#heat-0-0').focus();
    for (const key of ['ArrowDown', 'ArrowRight', 'Enter']) await page.keyboard.press(key);
    await shows('.back', 'n = 4000, block = 256');
    await expect.poll(focusedId).toBe('button-back');
    await page.keyboard.press('Escape');
    await expect.poll(focusedId).toBe('heat-1-1');
  });

  test('shows a name that is markup as text', async () => {
    await open(sweepOf([pointOf({}, 1, { kernel: HOSTILE, line: 9 }), pointOf({}, 2)]), 'report');
    await shows('h1', HOSTILE);
    await page.locator('.bar', { hasText: HOSTILE }).click();
    await shows('.opened .headline', HOSTILE);
    expect(await page.locator('img').count()).toBe(0);
  });

  test('follows the colour scheme', async () => {
    await open(blockSweep(), 'report');
    const pixels = () => page.evaluate<string>("document.querySelector('canvas').toDataURL()");
    const light = await pixels();
    await page.emulateMedia({ colorScheme: 'dark' });
    await expect
      .poll(() => page.evaluate('getComputedStyle(document.body).backgroundColor'))
      .toBe('rgb(31, 31, 31)');
    await expect.poll(pixels).not.toBe(light);
  });
});

describe('the panel', () => {
  const { results, ...head } = blockSweep();
  const add = (index: number, state: Sweep['state'] = 'measuring') =>
    tell({
      kind: 'sweepChanges',
      head: { ...head, state },
      results: [[index, results[index]!]],
      progress: state === 'measuring' ? 'Measuring' : undefined,
    });

  beforeEach(async () => {
    await actAsEditor();
    await open(sweepOf([]), 'panel');
    await tell({ sweep: { ...head, state: 'measuring', results: [] }, sweepId: 'a', progress: 'Measuring' });
    for (const index of [0, 1, 2, 3]) await add(index);
    await shows('.headline', 'Measured 4 of 8');
  });

  test('keeps an open list, an open point and the options while points come in', async () => {
    await press('GB/s');
    await page.locator('.lines vscode-dropdown').click();
    await add(4);
    await shows('.headline', 'Measured 5 of 8');
    await page.locator('.lines vscode-option', { hasText: 'block' }).click();
    await page.getByRole('img', { name: 'GB/s against block' }).waitFor();

    await page.locator('#points-1').focus();
    const before = await page.locator('#points-1').boundingBox();
    await add(5);
    await shows('.headline', 'Measured 6 of 8');
    expect(await focusedId()).toBe('points-1');
    expect((await page.locator('#points-1').boundingBox())?.y).toBeCloseTo(before!.y, -1);

    await page.keyboard.press('Enter');
    await add(6);
    await add(7, 'finished');
    await shows('.opened .headline', 'takes 20.0 µs');
    await press('Back');
    expect(await times()).toHaveLength(8);
    expect(await page.evaluate('[saved.sweep.state, saved.sweep.results.length]')).toEqual(['finished', 8]);

    await tell({ sweep: blockSweep(), sweepId: 'b', stale: true });
    await page.getByRole('img', { name: 'Time against n' }).waitFor();
    await shows('.stale-note', 'Stale');
  });

  test('asks the editor to cancel and to export', async () => {
    await press('Cancel');
    await press('Markdown');
    expect(await page.evaluate('sent')).toEqual([
      { kind: 'ready' },
      { kind: 'cancel' },
      { kind: 'export', format: 'markdown' },
    ]);
  });
});

describe("a result's page", () => {
  const address = { uri: 'file:///project/saxpy.cu', kernel: 'saxpy', nth: 0 };
  const show = (more: Partial<Result>, view: View = {}) =>
    tell({ address, result: pointOf({}, 50, more), ...view });
  const inference = {
    annotation: '// @bench saxpy<<<1, 32>>>(n)',
    assumptions: [HOSTILE],
    variables: [{ name: 'n', text: '32', isChanged: false }],
  };
  const baseline: Result['baseline'] = {
    ...{ kind: 'previous', name: 'a', verdict: 'faster', ratio: 0.5, changes: [], diff: [], notes: [] },
    times: { old: timingOf(100), new: timingOf(50), isAlternated: true },
  };
  const topOf = async (selector: string) => (await page.locator(selector).first().boundingBox())!.y;
  const lastSent = () => page.evaluate('sent.at(-1)');

  beforeEach(async () => {
    await actAsEditor();
    await open(sweepOf([]), 'panel');
  });

  test('has the answer and a chart on its first screen, and an error above them', async () => {
    await page.setViewportSize({ width: 500, height: 800 });
    await show({
      baseline,
      inference,
      roofline: { work: {}, bound: 'memory', peakGbps: 2000, memoryUs: 20, limitUs: 20, share: 0.4 },
      warnings: [{ kind: 'small-grid', message: 'The grid is small.', remedy: HOSTILE }],
    });
    expect(await page.locator('.answer').innerText()).toMatch(
      /^50.0 µs\s+with a cold L2 cache\s+2.00× faster\s+than the previous run \(100 µs\)\s+40% of the 2.00 TB\/s/,
    );
    const [bar, track] = await Promise.all(
      ['.track div', '.track'].map((each) => page.locator(each).boundingBox()),
    );
    expect(bar!.width / track!.width).toBeCloseTo(0.4);
    await shows('.next-step', HOSTILE);
    expect(await topOf('.small-print')).toBeLessThan(800);
    expect(await page.locator('img').count()).toBe(0);

    await show({ baseline, ...WRONG });
    expect(await topOf('.notice.error')).toBeLessThan(await topOf('.time'));
    expect(await page.locator('.answer').innerText()).not.toContain('faster');
  });

  test('keeps the focus, the typed text and an open menu while the result changes', async () => {
    await show({ inference });
    await page.locator('#field-variable-0 input').fill('6');
    await show({ inference, baseline }, { progress: 'Running memcheck' });
    await page.keyboard.type('4\n');
    expect(await lastSent()).toEqual({ kind: 'rerun', mode: 'cold', tools: [], set: ['n=64'] });

    await page.locator('#button-more').press('Enter');
    await page.keyboard.press('ArrowDown');
    await show({ inference, baseline, resources: { registers: 8, staticSharedBytes: 0 } });
    await page.keyboard.press('Enter');
    expect(await lastSent()).toMatchObject({ tools: ['memcheck', 'racecheck', 'initcheck', 'synccheck'] });
    expect([await focusedId(), await page.getByRole('menu').count()]).toEqual(['button-more', 0]);
  });

  test('folds the assumptions after the first run, and remembers the folds that were opened', async () => {
    await show({ inference });
    await shows('.assumptions', HOSTILE);
    await page.locator('#fold-method').click();
    await page.reload();
    await show({ inference, baseline });
    await shows('.facts', 'for an empty kernel');
    expect(await page.locator('.assumptions').isVisible()).toBe(false);
  });
});
