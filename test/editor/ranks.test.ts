import { afterAll, beforeAll, beforeEach, expect, test } from 'vitest';
import { Editor } from '../support/editor';
import { onClock, simulate } from '../support/ranks';

const HOSTILE = '<img src=x onerror=alert(1)>';
const editor = new Editor();

// Untrusted, without a toolkit, a GPU or the native parts.
beforeAll(async () => {
  const job = simulate({
    ranks: 3,
    fault: (rank, step) =>
      rank === 1 && step > 1
        ? { gpu: ({ kernel }) => (kernel.includes('wgrad_indexed') ? 2 : 1) }
        : undefined,
  });
  const traces = job.map((trace, rank) => [
    `job/rank${rank}.json`,
    JSON.stringify(onClock(trace, 4e9 * rank)).replaceAll('aten::convolution_backward', HOSTILE),
  ]);
  await editor.start({
    files: { 'relu.cu': '__global__ void relu(float* x) {}\n', ...Object.fromEntries(traces) },
    settings: { 'kernelLens.toolkitPath': '/nowhere' },
    environment: { CUDA_VISIBLE_DEVICES: '' },
    restricted: true,
    universal: true,
  });
});
beforeEach(({ onTestFailed, task }) => onTestFailed(() => editor.explain(task.name)));
afterAll(() => editor.stop());

test("a folder's menu names the straggler, and a row opens its timeline at the slow kernel", async () => {
  await editor.page.locator('.explorer-item', { hasText: 'job' }).click({ button: 'right' });
  const entry = editor.page.getByRole('menuitem', { name: 'Open Traces as Ranks' });
  await entry.waitFor();
  // A menu ignores clicks in its first moments.
  while (await entry.isVisible()) await entry.click({ timeout: 1000 }).catch(() => undefined);
  await editor.headline(/Rank 1 is the straggler: .* more on <img src=x/).waitFor();
  await editor.panel.getByRole('button', { name: HOSTILE }).press('Enter');

  await editor.page.locator('.tab.active', { hasText: 'rank1.json' }).waitFor();
  const inView = async (): Promise<string[]> => {
    const texts = editor.page.frames().map((frame) => frame.locator('.trace .visible').allTextContents());
    return (await Promise.all(texts.map((each) => each.catch(() => [])))).flat();
  };
  // The kernel takes 1.5 ms of the trace's 25.
  await expect.poll(inView, { timeout: 45_000 }).toEqual([expect.stringMatching(/^[12]\.\d+ ms in view$/)]);
});
