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
    'long.cu': kernel('dawdles', 'n = 4096; block = sweep(steps(8, 320, 8))'),
    'pair.cu':
      kernel('tunable_picky', 'n = 4096; block = 64; reference = plain') +
      kernel('plain', 'n = 4096; block = 128'),
  }),
);

const rows = () => editor.panel.locator('table.points tbody tr');
const input = () => editor.page.locator('.quick-input-box input');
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

test('a sweep that is cancelled halfway keeps its finished points, and exports them', async () => {
  await editor.open('long.cu');
  await editor.goTo(4);
  await sweepKernel();
  await editor.panel.locator('.progress', { hasText: /Point [23]\d of 40, about .* left/ }).waitFor();
  await editor.panel.locator('#button-cancel').click();
  const headline = await editor.headline('Cancelled after').textContent();
  const kept = Number(/Cancelled after (\d+) of 40 points/.exec(headline!)![1]);
  expect(kept).toBeGreaterThanOrEqual(20);
  expect(kept).toBeLessThan(40);
  expect(headline).not.toContain('best');
  await editor.lens(`cancelled after ${kept} of 40 points`).waitFor();
  expect((await exported('CSV', 'half.csv')).match(/,ok,/g)).toHaveLength(kept);
});

test("without axes the lens offers the launch's variables, and their values can be edited", async () => {
  await editor.open('fixed.cu');
  await editor.lens(/^Sweep$/).click();
  await editor.pick(/block.*32, 64, 128, 256, 512, 1024/);
  await editor.page.locator('.quick-input-widget .monaco-button:visible', { hasText: 'OK' }).click();
  await expect.poll(() => input().inputValue()).toBe('block = 32, 64, 128, 256, 512, 1024');
  await input().fill('blok = 32, 256');
  await editor.page.locator('.quick-input-message', { hasText: 'No annotation here assigns blok' }).waitFor();
  await input().fill('block = 32, 256, 2048');
  await editor.page.locator('.quick-input-message', { hasText: 'Axes as' }).waitFor();
  await input().press('Enter');
  await editor.headline('block = 256 is best: 20.0 µs. 1 point failed.').waitFor();
  expect(await rows().last().textContent()).toContain('2048 × 1 × 1 threads is too large');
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
});

test('kernels of two files are swept against each other', async () => {
  await editor.command('Kernel Lens: Sweep Kernels Against Each Other');
  await editor.pick('plain');
  await editor.pick('tunable_fixed');
  await editor.page.locator('.quick-input-widget .monaco-button:visible', { hasText: 'OK' }).click();
  await expect.poll(() => input().inputValue()).toMatch(/^n = /);
  await input().fill('n = 1024, 2048');
  await input().press('Enter');
  await editor.headline('plain is best: 20.0 µs. It leads or ties in every problem.').waitFor();
  expect(await rows().count()).toBe(4);
});
