import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { runCli } from '../../support/cli';
import { kernelNamed, STAND_IN_ENVIRONMENT } from '../../support/standIn';
import { editor } from './editor';

beforeAll(async () => {
  await editor.startOver({
    'one.cu': kernelNamed('alone'),
    'src/two.cu': kernelNamed('upper') + kernelNamed('write_past_end'),
    'src/host.cpp': 'int main() {}\n',
    'node_modules/other.cu': kernelNamed('excluded'),
  });
  await editor.command('Focus on Kernels View');
});

const names = () => editor.page.locator('.customview-tree .label-name').allTextContents();
const shows = (name: string, text: string | RegExp) =>
  editor.kernelRow(name).filter({ hasText: text }).waitFor();

async function play(name: string): Promise<void> {
  await editor.kernelRow(name).hover();
  await editor.kernelRow(name).getByRole('button', { name: 'Benchmark' }).click();
}

test('the view lists the kernels of closed files too, and runs one, a file or all', async () => {
  await expect.poll(names).toEqual(['one.cu', 'alone', 'two.cu', 'upper', 'write_past_end']);
  await play('alone');
  await shows('alone', /20.0 µs.*✓ memcheck/);
  expect(await editor.kernelRow('upper').textContent()).toBe('upper');
  await editor.panel.locator('h1', { hasText: 'alone' }).click();
  await editor.page.keyboard.press('Control+Alt+K');
  await shows('alone', 'same speed · ✓ memcheck');

  await play('two.cu');
  await shows('write_past_end', '1 memcheck error');
  await shows('upper', /20.0 µs.*✓ memcheck/);

  writeFileSync(join(editor.workspace, 'one.cu'), kernelNamed('alone', 'zeros(256)'));
  await shows('alone', 'stale: 20.0 µs');
  await editor.page.getByRole('button', { name: 'Benchmark All Kernels in Workspace' }).click();
  await shows('alone', /^alone20.0 µs.*✓ memcheck/);
});

test('a row leads to its kernel and its result, and the list follows the files', async () => {
  await editor.kernelRow('write_past_end').locator('.label-name').click();
  await editor.page.locator('.statusbar', { hasText: 'Ln 6, Col 1' }).waitFor();
  await editor.panel.locator('h1', { hasText: /^write_past_end$/ }).waitFor();

  rmSync(join(editor.workspace, 'src'), { recursive: true });
  writeFileSync(join(editor.workspace, 'new.cu'), kernelNamed('added'));
  await expect.poll(names).toEqual(['new.cu', 'added', 'one.cu', 'alone']);
});

test("after a refresh, a closed file's row has its last run of the history", async () => {
  const environment = { ...process.env, ...STAND_IN_ENVIRONMENT, KERNEL_LENS_HOME: editor.home };
  const run = runCli({ folder: editor.workspace, environment }, ['run', 'new.cu', '--no-counts']);
  expect(run.status).toBe(0);
  await editor.command('Refresh Kernels');
  await shows('added', /20.0 µs.*✓ memcheck/);
});
