import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { editor } from './editor';

/** Its body is on line 4. */
const kernel = (name: string, variables: string) => `// @bench ${variables}
// @bench ${name}<<<cdiv(n, block), block>>>(n, rand(n), zeros(n))
__global__ void ${name}(int n, const float* x, float* y) {
  y[threadIdx.x] = x[n - 1];
}
`;

beforeAll(() =>
  editor.startOver({
    'axes.cu': kernel('tunable', 'n = sweep(2048, 4096); block = sweep(64, 128, 512)'),
    'fixed.cu': kernel('tunable_fixed', 'n = 4096; block = 64'),
    'tuned.cu': kernel('tunable_picky_tuned', 'n = 4096; block = 512').replace(
      'threadIdx.x',
      'blockIdx.x * blockDim.x + $&',
    ),
    'long.cu': kernel('dawdles', 'n = 4096; block = sweep(steps(4, 1024, 4))'),
    'bare.cu': `__global__ void tunable_bare(int n, float* y) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] = 1;
}
int main() { int n = 4096; float* y; cudaMalloc(&y, 4 * n); tunable_bare<<<(n + 63) / 64, 64>>>(n, y); }
`,
    'pair.cu':
      kernel('tunable_picky', 'n = 4096; block = 64; reference = plain') +
      kernel('plain', 'n = 4096; block = 128'),
  }),
);

const rows = () => editor.panel.locator('table.points tbody tr');
const input = () => editor.page.locator('.quick-input-box input');
const confirmPicks = () =>
  editor.page.locator('.quick-input-widget .monaco-button:visible', { hasText: 'OK' }).click();
const sweepKernel = () => editor.quickOpen('>Kernel Lens: Sweep Kernel', /Sweep Kernel(?!s)/);

async function exported(format: string, name: string): Promise<string> {
  const path = join(editor.workspace, name);
  await editor.panel.locator('.exports vscode-button', { hasText: format }).click();
  await editor.choosePath(path);
  await expect.poll(() => readFileSync(path, 'utf8'), { timeout: 10_000 }).not.toBe('');
  return readFileSync(path, 'utf8');
}

test('the palette sweeps the axes of the annotation, and names the best point in panel and lens', async () => {
  await editor.goTo(4);
  await sweepKernel();
  await editor.headline('block = 128 is best: 20.0 µs. It leads or ties in every problem.').waitFor();
  await editor.lens(/sweep: block = 128 is best, 20.0 µs .* 6 points/).waitFor();
  expect(await rows().count()).toBe(6);
});

test('a point opens its full result, and Escape goes back', async () => {
  await rows().nth(2).click();
  expect(await editor.panel.locator('.opened .headline').textContent()).toContain('tunable takes 30.0 µs');
  expect(await editor.panel.locator('.opened').textContent()).toContain('tunable<<<4, 512>>>');
  await editor.page.keyboard.press('Escape');
  await rows().first().waitFor();
});

test('a point runs alone with its values, leaves the lens and the history, and leads back to its sweep', async () => {
  await rows().nth(2).click();
  await editor.panel.locator('#button-run-again').click();
  await editor.panel
    .locator('main:not(.sweep) .headline', { hasText: /takes 30.0 µs.*Memcheck is clean/ })
    .waitFor();
  expect(await editor.panel.locator('main').textContent()).toContain('tunable<<<4, 512>>>');
  expect(await editor.lens(/30\.0 µs/).count()).toBe(0);
  await editor.panel.locator('#button-back').click();
  await rows().first().waitFor();
  await editor.lens('Benchmark').click();
  expect(await editor.headline(/takes 30.0 µs.*Memcheck is clean/).textContent()).not.toContain('previous');
  await editor.lens(/sweep: block = 128/).click();
  await rows().first().waitFor();
});

test('a sweep is exported in each format, and its JSON opens again', async () => {
  const csv = (await exported('CSV', 'out.csv')).trim().split('\r\n');
  expect(csv.map((line) => line.split(',').slice(2, 7).join(' ').replace(/ +/g, ' ').trim())).toEqual([
    'n block status flaw rank',
    ...[2048, 4096].flatMap((n) => [`${n} 64 ok`, `${n} 128 ok best`, `${n} 512 ok`]),
  ]);
  expect(await exported('Markdown', 'out.md')).toContain('block = 128 is best');
  expect(await exported('HTML', 'out.html')).toMatch(/^<!doctype html>/i);
  expect(JSON.parse(await exported('JSON', 'out.json')).results).toHaveLength(6);

  await editor.command('Kernel Lens: Open Result');
  await editor.choosePath(join(editor.workspace, 'out.json'));
  await editor.panel.locator('header', { hasText: 'out.json' }).waitFor();
  expect(await rows().count()).toBe(6);
});

test("a sweep outlasts another kernel's picker, and keeps its finished points when it is cancelled", async () => {
  const progress = editor.panel.locator('.progress', { hasText: /Point \d+ of 256, about .* left/ });
  const reached = async () => Number(/Point (\d+)/.exec((await progress.textContent())!)![1]);
  await editor.open('long.cu');
  await editor.goTo(4);
  await sweepKernel();
  await progress.waitFor();
  await editor.open('bare.cu');
  await editor.lens(/^Sweep$/).click();
  await editor.page.locator('.quick-input-list', { hasText: /block.*32, 64, 128/ }).waitFor();
  await editor.page.keyboard.press('Escape');
  const atEscape = await reached();
  await expect.poll(reached, { timeout: 20_000 }).toBeGreaterThan(atEscape + 2);

  await editor.panel.locator('#button-cancel').click();
  const headline = await editor.headline('Cancelled after').textContent();
  const kept = Number(/Cancelled after (\d+) of 256 points/.exec(headline!)![1]);
  expect(kept).toBeGreaterThan(atEscape);
  expect(kept).toBeLessThan(256);
  expect(headline).toMatch(/^Of the finished points, block = \d+ leads.*not called best/);
  expect((await exported('CSV', 'half.csv')).match(/,ok,/g)).toHaveLength(kept);
});

test("an unannotated kernel's block is swept, and a point's values become its annotation", async () => {
  await editor.lens(/^Sweep$/).click();
  await editor.pick(/block.*32, 64, 128/);
  await confirmPicks();
  await expect.poll(() => input().inputValue()).toMatch(/^block = /);
  await input().fill('block = 64, 128');
  await input().press('Enter');
  await editor.headline('block = 128 is best').waitFor();
  await rows().nth(1).click();
  await editor.panel.locator('#button-use-these-values').click();
  await editor.page.locator('.view-line', { hasText: /block\s=\s128/ }).waitFor();
  await editor.saveAll();
  expect(readFileSync(join(editor.workspace, 'bare.cu'), 'utf8')).toMatch(
    /^\/\/ @bench block = 128\n[^]*<<<cdiv\(n, block\), block>>>.*\n__global__/,
  );
});

test("without axes the lens offers the launch's variables, and their values can be edited", async () => {
  await editor.open('fixed.cu');
  await editor.lens(/^Sweep$/).click();
  await editor.pick(/block.*32, 64, 128, 256, 512, 1024/);
  await confirmPicks();
  await expect.poll(() => input().inputValue()).toBe('block = 32, 64, 128, 256, 512, 1024');
  await input().fill('blok = 32, 256');
  await editor.page.locator('.quick-input-message', { hasText: 'No annotation here assigns blok' }).waitFor();
  await input().fill('block = 32, 256, 2048');
  await editor.page.locator('.quick-input-message', { hasText: 'Axes as' }).waitFor();
  await input().press('Enter');
  await editor.headline('block = 256 is best: 20.0 µs. 1 point failed.').waitFor();
  expect(await rows().last().textContent()).toContain('2048 × 1 × 1 threads is too large');
  await editor.lens(/sweep: block = 256 is best/).waitFor();
  expect(await editor.page.locator('.monaco-editor:visible .squiggly-error').count()).toBe(0);
});

test('a sweep outlives the next benchmark and a reload, and its axes are offered again', async () => {
  await editor.lens('Benchmark').click();
  await editor.headline(/takes 30.0 µs.*Memcheck is clean/).waitFor();
  await editor.reload();
  await editor.lens(/(?<!stale: )sweep: block = 256 is best/).waitFor();
  await editor.lens(/30\.0 µs/).click();
  await editor.panel.locator('[aria-haspopup]').click();
  await editor.panel.locator('[role=menuitem]', { hasText: 'Show last sweep' }).click();
  await editor.headline('block = 256 is best: 20.0 µs. 1 point failed.').waitFor();
  // Soon after a reload, VS Code may show cached lenses without links until the editor has the focus again.
  await editor.focusEditor();
  await editor.lens(/^Sweep$/).click();
  await confirmPicks();
  await expect.poll(() => input().inputValue()).toBe('block = 32, 256, 2048');
  await input().press('Escape');
});

test('a faster kernel with wrong output is no win, alone or among the kernels of its file', async () => {
  await editor.open('pair.cu');
  await editor.lens('Benchmark').click();
  const headline = await editor.headline(/output is wrong.*Memcheck is clean/).textContent();
  expect(headline).not.toContain('faster');
  expect(await editor.lens('wrong output').textContent()).not.toMatch(/faster|limit|✓/);

  await editor.goTo(4);
  await editor.command('Kernel Lens: Benchmark All Kernels in File');
  await editor.headline(/plain is best: 20.0 µs. 1 point is set apart: wrong output/).waitFor();
  await editor.lens(/^20.0 µs.*✓ memcheck/).waitFor();

  // Its rows are benchmarks, and no points of a sweep.
  await rows().first().click();
  await editor.panel.locator('#button-run-again').click();
  await editor.panel.locator('main:not(.sweep) .headline', { hasText: /Memcheck is clean/ }).waitFor();
  expect(await editor.panel.locator('#button-back').count()).toBe(0);
});

test('kernels of two files are swept against each other', async () => {
  await editor.command('Kernel Lens: Sweep Kernels Against Each Other');
  await editor.pick('plain');
  await editor.pick('tunable_fixed');
  await confirmPicks();
  await expect.poll(() => input().inputValue()).toMatch(/^n = /);
  await input().fill('n = 1024, 2048');
  await input().press('Enter');
  await editor.headline('plain is best: 20.0 µs. It leads or ties in every problem.').waitFor();
  expect(await rows().count()).toBe(4);

  // An edit to either kernel makes the sweep stale at both.
  await editor.open('fixed.cu');
  await editor.goTo(1);
  await editor.page.keyboard.press('End');
  await editor.page.keyboard.type('; other = 1');
  await editor.panel
    .getByText(/stale|has changed/i)
    .first()
    .waitFor();
  await editor.open('pair.cu');
  await editor.lens(/stale: sweep: plain is best/).waitFor();
});

test("Tune in the lens's menu finds a winner, and applying it is one edit that can be undone", async () => {
  const annotation = (text: RegExp) =>
    editor.page.locator('.monaco-editor[data-uri$="tuned.cu"] .view-line', { hasText: text });
  await editor.open('tuned.cu');
  await editor.lensAction(/Tune/);
  await editor
    .headline(/block = (?:128|256) wins: 20.0 µs.*memcheck is clean.*1 faster point was passed over/)
    .waitFor();
  await editor.lens(/20.0 µs, 1.50× the start/).waitFor();
  await editor.panel.locator('#button-apply-the-winner').click();
  await annotation(/block\s=\s(?:128|256)/).waitFor();
  await editor.panel.locator('#button-tune-again').waitFor();
  await editor.goTo(3);
  await editor.page.keyboard.press('Control+z');
  await annotation(/block\s=\s512/).waitFor();
});
