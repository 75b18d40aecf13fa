import { appendFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { afterAll, beforeAll, beforeEach, expect, test } from 'vitest';
import { Editor } from '../support/editor';
import { BF16, operatorTrace } from '../support/operatorTraces';
import { ADD, laggingTrace, SPARSE, withEarlierStep } from '../support/viewerTraces';
import { call, host, kernel, TRAINING } from '../support/traces';

const HOSTILE = '<img src=x onerror=alert(1)>';
const editor = new Editor();
const shows = (selector: string, text: string | RegExp, state: 'visible' | 'attached' = 'visible') =>
  editor.panel.locator(selector).filter({ hasText: text }).first().waitFor({ state });
const press = async (...keys: string[]): Promise<void> => {
  for (const key of keys) await editor.page.keyboard.press(key);
};

/** Two ranks of 260 steps. One operator launches 60 kernels, each on a stream of its own. */
const CROWDED = [
  ...[100, 101].flatMap((pid) => [
    { ph: 'M', name: 'process_name', pid, args: { name: `rank ${pid - 100}` } },
    ...Array.from({ length: 260 }, (_, i) => ({
      ...host('user_annotation', `ProfilerStep#${i}`, 100 * i, 100 * i + 100),
      pid,
    })),
  ]),
  host('cpu_op', 'fan_out', 1, 90),
  ...Array.from({ length: 60 }, (_, i) => [
    call('cudaLaunchKernel', i + 2, i + 2.5, i + 1),
    kernel(`on_stream_${i + 10}`, 100, 26_000, i + 1, i + 10),
  ]).flat(),
];

const IN_CACHE = '3h/c3hjsf23tstaqp2kowprasxx3asnle6dxq37zgjbektuwql2ga2w.py';
const OPERATORS = operatorTrace([
  {
    name: 'aten::mm',
    inputs: [
      [BF16, [4096, 1024]],
      [BF16, [1024, 512]],
    ],
    kernels: [['nvjet', 40]],
  },
  { name: 'triton_poi_fused_add_0', more: { kernel_file: `/elsewhere/${IN_CACHE}` }, kernels: [['k', 9]] },
  { name: 'mine::relu', kernels: [['relu', 5]] },
]);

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
      'lagging.trace.json': JSON.stringify(laggingTrace()),
      'sparse.trace.json': JSON.stringify(SPARSE),
      'crowded.trace.json': JSON.stringify(CROWDED),
      'operators.trace.json': JSON.stringify(OPERATORS),
      [`cache/${IN_CACHE}`]: '@triton.jit\ndef triton_poi_fused_add_0(x):\n    pass\n',
      'hostile.json': hostile,
      'long.trace.json.gz': Buffer.concat([gzipSync('['), ...Array(300).fill(block)]),
      'nodes.trace.json': '{"schema": "1", "nodes": []}',
    },
    settings: { 'kernelLens.toolkitPath': '/nowhere' },
    environment: { CUDA_VISIBLE_DEVICES: '', TORCHINDUCTOR_CACHE_DIR: join(editor.workspace, 'cache') },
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
  await editor.headline('busy for 540 µs, 54% of the 1.00 ms from its first work to its last.').waitFor();
  await choose('#dropdown-range', 'ProfilerStep#2');
  await editor.headline('busy for 202 µs, 40.4% of the 500 µs step').waitFor();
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

  // A click on the axis leaves the range, to which a search then keeps.
  await mouse.click(x + xAt(900), y + 8);
  await editor.panel.locator('#field-search input').fill('nvjet');
  await shows('.matches', /^1 match in the selection$/);
  await press('Escape');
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
  await editor.panel.locator('.kernels th button', { hasText: 'Kernel' }).click();
  await editor.panel.locator('.kernels tbody tr:first-child', { hasText: 'flash_fwd_kernel' }).waitFor();
  await editor.panel.locator('.kernels vscode-link', { hasText: 'source' }).click();
  await editor.page.locator('.statusbar', { hasText: 'Ln 3, Col 1' }).waitFor();
  expect(await editor.page.locator('.editor-group-container.active .tab.active').textContent()).toContain(
    'relu.cu',
  );
});

test("Benchmark this opens an operator's benchmark or a generated kernel, and captures only with trust", async () => {
  await openAlone('operators.trace.json');
  await shows('.operators tr', /mm.*bfloat16\[4096, 1024\].*40.0 µs.*4.29 GFLOP/s);
  // A key is sent to the link itself, since the editors that open move the page about.
  const benchmark = (name: string) =>
    editor.panel.locator('.operators summary', { hasText: name }).locator('vscode-link a').press('Enter');
  await benchmark('mm');
  await editor.page.locator('.view-line', { hasText: /def.my_mm\(a,.b\)/ }).waitFor();
  await editor.lens('Benchmark').waitFor();
  await editor.page.locator('.tab', { hasText: 'Untitled' }).click();
  await editor.command('View: Revert and Close Editor');
  await editor.page.locator('.tab', { hasText: 'Untitled' }).waitFor({ state: 'detached' });
  await benchmark('triton_poi');
  await editor.page.locator('.view-line', { hasText: /def.triton_poi_fused_add_0/ }).waitFor();
  await benchmark('mine::relu');
  await editor.page.locator('.notification-toast', { hasText: 'runs nothing in an untrusted' }).waitFor();
  await editor.command('Notifications: Clear All Notifications');
});

test('the keys work from the moment of opening, after choosing a step, and after following a link', async () => {
  await openAlone('lagging.trace.json');
  await shows('.visible', '1.00 ms in view');
  await press('ArrowRight', 'ArrowRight', 'ArrowRight');
  await shows('.details h2', 'gemm_v2');
  await choose('#dropdown-range', 'ProfilerStep#2');
  await editor.headline('busy for 350 µs, 100% of the 350 µs step').waitFor();
  await shows('.visible', '517 µs in view');
  await press('w');
  await shows('.visible', '369 µs in view');
  await editor.panel.locator('.details vscode-link', { hasText: 'cudaLaunchKernel' }).click();
  await press('ArrowUp');
  await shows('.details', /^aten::mm.*35.00 µs/s);
});

test("a search finds a shown name, keeps to the step's own work, and drops no quick Enter", async () => {
  const search = editor.panel.locator('#field-search input');
  const shown = await editor.panel
    .locator('.kernels details', { hasText: ADD })
    .locator('summary')
    .textContent();
  await search.fill(shown!);
  await shows('.matches', /^1 match in the step$/);
  await search.fill('cudaLaunch');
  // In one task, so that no answer can arrive between them.
  await search.evaluate((input) => {
    for (let i = 0; i < 3; i++)
      input.dispatchEvent(new KeyboardEvent('keydown', { key: 'Enter', bubbles: true, composed: true }));
  });
  await shows('.matches', /^3 of 3 matches in the step$/);
  await search.fill('gemm');
  await shows('.matches', /^2 matches in the step$/);
  await press('Escape');
  await expect.poll(() => search.inputValue()).toBe('');
});

test('"Find in the chart" finds exactly that kernel in the step, and Escape clears that search', async () => {
  const row = editor.panel.locator('.kernels details', {
    has: editor.panel.locator('summary', { hasText: /^gemm$/ }),
  });
  await row.locator('summary').click();
  await row.locator('vscode-button').click();
  await shows('.matches', /^1 of 1 match in the step$/);
  await shows('.details', /^gemm.*Start220 µs/s);
  await press('Escape');
  await shows('.matches', /^$/, 'attached');
});

test('a step that gave the chosen device no work shows the device that it did', async () => {
  await choose('#dropdown-range', 'ProfilerStep#3');
  await editor.headline('GPU 1 was busy for 50.0 µs').waitFor();
  await shows('.actions', 'The step launched no work on GPU 0.');
  await choose('#dropdown-range', 'ProfilerStep#2');
  await editor.headline('GPU 0 was busy for 350 µs').waitFor();
});

test('range, zoom, search, selection and device survive a merged view and a reload', async () => {
  const isInPlace = async (): Promise<void> => {
    await editor.headline('The step launched no work on GPU 1.').waitFor();
    await shows('.visible', '110 µs in view');
    await shows('.details', /^gemm_v2.*Start420 µs/s);
    await shows('.matches', '1 match in the step');
    await shows('#dropdown-range .selected-value', 'ProfilerStep#2');
    expect(await editor.panel.locator('#field-search input').inputValue()).toBe('_v2');
  };
  await choose('#dropdown-device', 'GPU 1');
  await editor.panel.locator('#field-search input').fill('_v2');
  await press('Enter');
  await editor.panel.locator('.flame').press('Enter');
  await isInPlace();
  await choose('#dropdown-view', 'Merged by GPU time');
  await shows('.visible', '350 µs in view');
  await choose('#dropdown-view', 'Timeline');
  await isInPlace();
  await editor.reload();
  await isInPlace();
});

test('a rerun of a gzipped trace outside the workspace is shown once it is whole, at the same step', async () => {
  const path = join(editor.root, 'rerun.trace.json.gz');
  const packed = (events: object[]): Buffer => gzipSync(JSON.stringify({ traceEvents: events }));
  writeFileSync(path, packed(laggingTrace()));
  await editor.command('View: Close All Editors');
  await editor.quickOpen(path, 'rerun.trace.json.gz');
  await choose('#dropdown-range', 'ProfilerStep#2');
  await editor.headline('busy for 350 µs').waitFor();
  await press('w');
  await shows('.visible', '369 µs in view');

  const next = packed(withEarlierStep(laggingTrace(400)));
  writeFileSync(path, next.subarray(0, -40));
  await shows('.file-notice', 'is cut short');
  await press('ArrowRight');
  await shows('.details', /^gemm.*the file has changed/s);
  await editor.headline('busy for 350 µs').waitFor();
  appendFileSync(path, next.subarray(-40));
  await editor.headline('busy for 550 µs, 100% of the 550 µs step').waitFor();
  await shows('.file-notice', 'was read again at');
  // The step has grown from 470 to 670 µs, and the zoom with it.
  await shows('.visible', '526 µs in view');
  await press('ArrowRight');
  await shows('.details', /^gemm.*correlation/s);

  await press('Control+f');
  rmSync(path);
  await shows('.file-notice', 'has been deleted');
  writeFileSync(`${path}.new`, packed([kernel('k', 0, 70)]));
  renameSync(`${path}.new`, path);
  await editor.headline('busy for 70.0 µs').waitFor();
  await shows('.notices', 'ProfilerStep#2 is not in this trace');
  await editor.panel.locator('#field-search input:focus').waitFor();
});

/** The chart's pixels in its first row between two shares of its width, as red, green, blue and opacity. */
function pixels(from: number, to: number): Promise<number[][]> {
  return editor.panel.locator('.flame').evaluate(
    (canvas: HTMLCanvasElement, [left, right]) => {
      const { data } = canvas
        .getContext('2d')!
        .getImageData(left * canvas.width, 37, (right - left) * canvas.width, 14);
      return Array.from({ length: data.length / 4 }, (_, i) =>
        Array.from(data.subarray(4 * i, 4 * i + 4), (byte) => byte / 255),
      );
    },
    [from, to] as const,
  );
}
const mostOpaque = async (from: number, to: number): Promise<number> =>
  Math.max(...(await pixels(from, to)).map((pixel) => pixel[3]!));

test('a GPU that is hardly busy is pale, in the colour of its main class, and a search leaves labels', async () => {
  await openAlone('sparse.trace.json');
  await expect.poll(() => mostOpaque(0.8, 0.9), { timeout: 45_000 }).toBeCloseTo(0.6, 1);
  const drawn = (await pixels(0.1, 0.4)).filter((pixel) => pixel[3]! > 0);
  expect(drawn.length).toBeGreaterThan(1000);
  expect(drawn.filter(([red, , blue, opacity]) => opacity! > 0.25 || red! > blue!)).toEqual([]);

  await editor.panel.locator('#field-search input').fill('nccl');
  await expect.poll(() => mostOpaque(0.8, 0.9), { timeout: 45_000 }).toBeCloseTo(0.12, 1);
  // The label of the long kernel, which does not match.
  expect(await mostOpaque(0.505, 0.55)).toBeGreaterThan(0.6);
});

test('a key folds a track, and the scrollbar can be dragged', async () => {
  await openAlone('crowded.trace.json');
  await shows('.visible', '26.0 ms in view');
  const flame = editor.panel.locator('.flame[aria-busy="false"]');
  await press('ArrowRight', 'f');
  await shows('.details h2', 'on_stream_10');
  // The second track's header moves up into the first row, and its own row to where that header was.
  await expect.poll(() => mostOpaque(0.8, 0.9), { timeout: 45_000 }).toBe(1);
  await flame.click({ position: { x: 500, y: 66 } });
  await shows('.details h2', 'on_stream_11');

  const { x, y, width, height } = (await flame.boundingBox())!;
  const { mouse } = editor.page;
  await mouse.move(x + width - 5, y + 25);
  await mouse.down();
  await mouse.move(x + width - 5, y + height, { steps: 3 });
  await mouse.up();
  await flame.click({ position: { x: width / 2, y: height - 12 } });
  await shows('.details', /^ProfilerStep#1[23]\d.*rank 1/s);
});

test("lists that are cut say how many more there are, and a merged trace's steps name their rank", async () => {
  await editor.panel.locator('#field-search input').fill('fan_out');
  await press('Enter');
  await shows('.details', '52 more linked events');
  await shows('vscode-button', '35 more kernels');
  await editor.panel.locator('vscode-link', { hasText: '20 more steps' }).click();
  await shows('vscode-option', /^ProfilerStep#259 of rank 1/, 'attached');
});

test('any JSON opens as a trace on request, and names in it stay text', async () => {
  await openAlone('hostile.json');
  await editor.page.locator('.monaco-editor[data-uri$="hostile.json"]').waitFor();
  await editor.command('Kernel Lens: Open as Trace');
  await editor.panel.locator('#field-search input').fill('onerror');
  await editor.page.keyboard.press('Enter');
  for (const part of ['.details h2', '.kernels', '.operators', '.shares']) await shows(part, HOSTILE);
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
