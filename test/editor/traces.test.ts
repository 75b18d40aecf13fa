import { gzipSync } from 'node:zlib';
import { afterAll, beforeAll, beforeEach, expect, test } from 'vitest';
import { Editor } from '../support/editor';
import { host, TRAINING } from '../support/traces';

const HOSTILE = '<img src=x onerror=alert(1)>';
const editor = new Editor();
const shows = (selector: string, text: string | RegExp) =>
  editor.panel.locator(selector).filter({ hasText: text }).first().waitFor();

// Untrusted, without a toolkit, a GPU or the native parts.
beforeAll(async () => {
  const hostile = JSON.stringify(TRAINING)
    .replaceAll('flash_fwd_kernel', HOSTILE)
    .replaceAll('aten::relu', HOSTILE);
  const block = gzipSync(
    Array.from({ length: 50_000 }, (_, i) => `${JSON.stringify(host('', 'op', i, i + 1))},`).join(''),
  );
  await editor.start({
    files: {
      'relu.cu': '\n\n__global__ void relu(float* x) {}\n',
      'train.trace.json.gz': gzipSync(JSON.stringify({ traceEvents: TRAINING })),
      'hostile.json': hostile,
      'long.trace.json.gz': Buffer.concat([gzipSync('['), ...Array(300).fill(block)]),
      'nodes.trace.json': '{"schema": "1", "nodes": []}',
    },
    settings: { 'kernelLens.toolkitPath': '/nowhere' },
    environment: { CUDA_VISIBLE_DEVICES: '' },
    restricted: true,
    universal: true,
  });
});
beforeEach(({ onTestFailed, task }) => onTestFailed(() => editor.explain(task.name)));
afterAll(() => editor.stop());

async function openAlone(name: string): Promise<void> {
  await editor.command('View: Close All Editors');
  await editor.page.locator('.explorer-item', { hasText: name }).dblclick();
}

async function choose(control: string, option: string): Promise<void> {
  await editor.panel.locator(control).click();
  await editor.panel.locator('vscode-option', { hasText: option }).click();
}

test('a trace opens with its summary, which follows the chosen step', async () => {
  await openAlone('train.trace.json.gz');
  await editor.headline('GPU 0 was busy for 540 µs, 54% of the 1.00 ms span.').waitFor();
  await choose('#dropdown-range', 'ProfilerStep#2');
  await editor.headline('busy for 202 µs, 40.4% of the 500 µs selection').waitFor();
  expect(await editor.panel.locator('.kernels tbody tr').count()).toBe(2);
  await choose('#dropdown-range', 'Whole trace');
  await shows('.visible', '1.10 ms in view');
});

test('a click selects an event, the wheel and the keys zoom, and a drag selects a range', async () => {
  const flame = editor.panel.locator('.flame');
  const { x, y, width } = (await flame.boundingBox())!;
  const xAt = (us: number) => (us / 1100) * width;
  await editor.panel.locator('.flame[aria-busy="false"]').waitFor();
  await flame.click({ position: { x: xAt(150), y: 44 } });
  await shows('.details', /nvjet_tst_TNT.*100.00 µs.*Launched by.*cudaLaunchKernel.*correlation/s);

  const { keyboard, mouse } = editor.page;
  await keyboard.press('Enter');
  await shows('.visible', '110 µs in view');
  await keyboard.press('ArrowRight');
  await shows('.details', /^relu.*40.00 µs/s);
  await keyboard.press('Escape');
  await shows('.visible', '1.10 ms in view');
  await keyboard.down('Control');
  await mouse.wheel(0, -40);
  await keyboard.up('Control');
  await shows('.visible', '737 µs in view');

  await keyboard.press('Escape');
  await mouse.move(x + xAt(450), y + 8);
  await mouse.down();
  await mouse.move(x + xAt(650), y + 8, { steps: 3 });
  await mouse.up();
  await editor.headline(/busy for 100 µs, .* selection/).waitFor();
  await choose('#dropdown-range', 'Whole trace');
});

test('a search counts its matches and steps through them, in the merged view too', async () => {
  const search = editor.panel.locator('#field-search input');
  await search.fill('ADDMM');
  await shows('.matches', '2 matches');
  await search.press('Enter');
  await shows('.details', /aten::addmm.*Self/);
  await choose('#dropdown-view', 'Merged by GPU time');
  await shows('.matches', '1 match');
  await search.press('Enter');
  await shows('.details', /aten::addmm.*GPU time200.00 µs, 37%.*Calls2/);
});

test("the kernel table sorts, and leads to a kernel's source", async () => {
  await editor.panel.locator('[data-key="name"]').click();
  await editor.panel.locator('.kernels tbody tr:first-child', { hasText: 'flash_fwd_kernel' }).waitFor();
  await editor.panel.locator('.kernels vscode-link').click();
  await editor.page.locator('.statusbar', { hasText: 'Ln 3, Col 1' }).waitFor();
  expect(await editor.page.locator('.editor-group-container.active .tab.active').textContent()).toContain(
    'relu.cu',
  );
});

test('any JSON opens as a trace on request, and names in it stay text', async () => {
  await openAlone('hostile.json');
  await editor.page.locator('.monaco-editor[data-uri$="hostile.json"]').waitFor();
  await editor.command('Kernel Lens: Open as Trace');
  await editor.panel.locator('#field-search input').fill('onerror');
  await editor.page.keyboard.press('Enter');
  for (const part of ['.details h2', '.kernels', '.shares']) await shows(part, HOSTILE);
  expect(await editor.panel.locator('img').count()).toBe(0);
});

test('what is no trace is told what it looks like', async () => {
  await openAlone('nodes.trace.json');
  expect(await editor.headline('not a Chrome trace').textContent()).toContain('a PyTorch execution trace');
});

test('a long read shows progress, and can be cancelled', async () => {
  await openAlone('long.trace.json.gz');
  await shows('.loading', /Reading the trace… \d+%/);
  await editor.panel.locator('#button-cancel-reading').click();
  expect(await editor.headline('cancelled').textContent()).toContain('Read it again');
});
