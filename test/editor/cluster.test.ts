import { chmodSync, existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, afterEach, beforeAll, expect, test } from 'vitest';
import { ROOT } from '../../scripts/project';
import { Editor } from '../support/editor';
import { processesWith } from '../support/processes';
import { STAND_IN_EDITOR_SETTINGS, STAND_IN_ENVIRONMENT } from '../support/standIn';

const editor = new Editor();
const [launcher, turn] = [join(editor.root, 'queue'), join(editor.root, 'turn')];
const jobProcesses = () =>
  processesWith(editor.root).filter(
    (pid) => existsSync(`/proc/${pid}`) && /agent\.js/.test(readFileSync(`/proc/${pid}/cmdline`, 'utf8')),
  );

beforeAll(() => {
  writeFileSync(
    launcher,
    `#!/bin/sh\necho "job 7 queued" >&2\nwhile [ ! -e "${turn}" ]; do sleep 0.1; done\nCUDA_VISIBLE_DEVICES=0 exec "$@"\n`,
  );
  chmodSync(launcher, 0o755);
  return editor.start({
    files: {
      'patterns.cu': readFileSync(join(ROOT, 'examples/patterns.cu'), 'utf8').replaceAll(
        '1 << 24',
        '1 << 12',
      ),
    },
    settings: {
      ...STAND_IN_EDITOR_SETTINGS,
      'kernelLens.launcher': launcher,
      'kernelLens.lockClockMhz': 1500,
    },
    environment: { ...STAND_IN_ENVIRONMENT, CUDA_VISIBLE_DEVICES: '', STAND_IN_NVML: 'on' },
  });
});
afterEach(({ task }) => (task.result?.state === 'fail' ? editor.explain(task.name) : undefined));
afterAll(() => editor.stop());

test('a queued job shows as waiting, and its result has the state of the GPU', async () => {
  await editor.goTo(19);
  await editor.command('Kernel Lens: Benchmark Kernel at Cursor');
  await editor.lens(/Waiting for a GPU from queue/).waitFor();
  await editor.panel.locator('.progress', { hasText: 'job 7 queued' }).waitFor();
  writeFileSync(turn, '');
  await editor.headline(/clock locked at 1,500 MHz.*Memcheck is clean/).waitFor();
  expect(await editor.panel.locator('.gpu-state').innerText()).toBe(
    'SM 1,500 MHz (locked at 1,500), memory 1,000 MHz · 41 °C · 124 of 700 W · not throttled',
  );
});

test('Profile explains the kernel and marks its line, until that line is edited', async () => {
  await editor.act('Profile');
  await editor.headline(/uncoalesced accesses on line 19.*Memcheck is clean/).waitFor();
  expect(await editor.panel.locator('.readings').innerText()).toMatch(
    /Sectors per request\s+▲ 32.0 for loads, 4.0 for stores/,
  );
  // A mark is the content of a pseudo-element.
  const marks = () =>
    editor.page.locator('.view-line').evaluateAll((lines) =>
      lines.flatMap((line) =>
        [...line.querySelectorAll('span')]
          .map((span) => getComputedStyle(span, '::after').content)
          .filter((content) => content.includes('uncoalesced'))
          .map(() => line.textContent!.replaceAll('\u00a0', ' ').trim().slice(0, 16)),
      ),
    );
  await expect.poll(marks).toEqual(['float value = in']);
  await editor.goTo(12);
  await editor.page.keyboard.press('Enter');
  await editor.page.waitForTimeout(500);
  expect(await marks()).toEqual(['float value = in']);
  await editor.goTo(20);
  await editor.page.keyboard.type(' ');
  await expect.poll(marks).toEqual([]);

  await editor.panel.getByText('Save the report…').click();
  await editor.choosePath(join(editor.workspace, 'kept.ncu-rep'));
  await expect.poll(() => existsSync(join(editor.workspace, 'kept.ncu-rep'))).toBe(true);
});

test('the job ends when the window is reloaded', async () => {
  expect(jobProcesses()).not.toEqual([]);
  await editor.command('Developer: Reload Window');
  await expect.poll(jobProcesses, { timeout: 30_000 }).toEqual([]);
});
