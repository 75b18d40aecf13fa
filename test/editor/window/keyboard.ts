import { beforeAll, expect, test } from 'vitest';
import { editor } from './editor';

const SOURCE = `#define ACT acts_slow_going
__device__ __noinline__ float ACT(float x) { return x * x; }
// @bench k<<<8, 32>>>(rand(128))
__global__ void k(float* out) {
  out[threadIdx.x] = ACT(out[0]);
}
`;

beforeAll(() => editor.startOver({ 'loop.cu': SOURCE }));

/** Types into the open picker, and takes the entry that then has the focus. */
async function choose(typed: string, shown: string): Promise<void> {
  const { page } = editor;
  await page.keyboard.insertText(typed);
  await page.locator('.quick-input-list .monaco-list-row.focused:visible', { hasText: shown }).waitFor();
  await page.keyboard.press('Enter');
}

async function takeAction(name: string): Promise<void> {
  await editor.page.keyboard.press('Control+p');
  await choose('>More Actions for Kernel', 'More Actions for Kernel');
  await editor.page.locator('.quick-input-title', { hasText: /^k$/ }).waitFor();
  await choose(name, name);
}

test('an edit-and-save loop needs only the keyboard, and the focus never leaves the code', async () => {
  const { page } = editor;
  const press = async (...keys: string[]) => {
    for (const key of keys) await page.keyboard.press(key);
  };
  await takeAction('Benchmark on Save');
  await editor.lens(/40.0 µs.*✓ memcheck/).waitFor();

  await press('Control+Home', 'End', 'Control+Backspace');
  await page.keyboard.insertText('acts_plainly');
  await press('Control+S');
  await editor.lens('20.0 µs · 2.00× faster · ✓ memcheck').waitFor();

  await press('Control+End', 'ArrowUp', 'ArrowUp', 'End');
  await page.keyboard.insertText(' oops();');
  await press('Control+S');
  await editor.lens('compile error').waitFor();
  await press('Control+Home', 'F8');
  await page.locator('.marker-widget', { hasText: 'identifier "oops" is undefined' }).waitFor();
  await press('Escape', 'Shift+End', 'Delete', 'Control+S');
  await editor.lens('20.0 µs · same speed · ✓ memcheck').waitFor();

  await takeAction('Stop Benchmarking on Save');
  await editor.lens('Benchmark').locator('.codicon-eye').waitFor({ state: 'detached' });
  expect(await page.locator('.monaco-editor.focused[data-uri$="loop.cu"]').count()).toBe(1);
});
