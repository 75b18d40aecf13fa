// Measures, in real VS Code, what a large history costs when a window opens. It needs no GPU, and
// the tools of `npm test`. It exits 1 if a figure misses its target.
import { cpSync, existsSync, renameSync } from 'node:fs';
import { join } from 'node:path';
import { ascending, median, medianInterval } from '../../extension/core/statistics/quantiles';
import { History } from '../../extension/engine/store/history';
import { main } from '../../scripts/project';
import { fixture } from '../support/bench';
import { Editor } from '../support/editor';
import { multiplyRecord, recordFolders } from '../support/history';
import { kernelActing } from '../support/standIn';
import { exitStatus, printTable, verdict } from './figures';

const RESULTS = 10_000;
const WINDOWS = 21;

/** All of one kernel, which is the worst case. */
async function fill({ root, home, workspace }: Editor): Promise<void> {
  const stored = new History({ KERNEL_LENS_HOME: join(root, 'stored') });
  cpSync(fixture('history-v1'), stored.folder, { recursive: true });
  const owner = { file: '/kernels/k.cu', kernel: 'k', nth: 0 };
  const { run, result } = await stored.read(owner, (await stored.list(owner)).runs[0]!.id);
  const history = new History({ KERNEL_LENS_HOME: home });
  await history.add({ ...run, file: join(workspace, 'k.cu') }, result, await stored.readCode(owner, run.id));
  await history.settled();
  multiplyRecord(recordFolders(home)[0]!, RESULTS - 1);
}

async function openWindow(
  editor: Editor,
  hasHistory: boolean,
): Promise<{ activationMs: number; lensMs: number }> {
  const { page } = editor;
  const file = page.locator('.explorer-item', { hasText: 'k.cu' });
  // A window that brings the file back has activated already. VS Code stores its tabs every 5 s.
  do {
    await editor.command('View: Close All Editors');
    await page.waitForTimeout(6000);
    await page.reload();
    await file.waitFor();
    await page.waitForTimeout(4000);
  } while ((await page.locator('.editor-group-container .tab').count()) > 0);
  const startMs = performance.now();
  await file.dblclick();
  await page.waitForFunction("document.querySelector('.codelens-decoration a')");
  const lensMs = performance.now() - startMs;
  if (hasHistory) await editor.lens('stale').waitFor();
  await editor.command('Show Running Extensions');
  const row = page.locator('.runtime-extensions-editor .monaco-list-row', { hasText: 'Kernel Lens' });
  return {
    lensMs,
    activationMs: Number(/(\d+)ms/.exec((await row.locator('.activation-time').textContent())!)![1]),
  };
}

main(async () => {
  const editor = new Editor();
  try {
    await editor.start({ files: { 'k.cu': kernelActing('plainly') } });
    await fill(editor);
    const [present, away] = [join(editor.home, 'history'), join(editor.root, 'away')];
    const windows = [];
    for (let i = 0; i < 2 * WINDOWS; i++) {
      const hasHistory = !existsSync(present);
      renameSync(hasHistory ? away : present, hasHistory ? present : away);
      windows.push({ hasHistory, ...(await openWindow(editor, hasHistory)) });
    }
    const rows = [];
    for (const [name, key] of [
      ['Activation', 'activationMs'],
      ['Opening a file to its lenses', 'lensMs'],
    ] as const) {
      const [none, many] = [false, true].map((wanted) =>
        windows.flatMap((each) => (each.hasHistory === wanted ? each[key] : [])),
      ) as [number[], number[]];
      const intervalOf = (times: number[]) => medianInterval(ascending(times))!;
      const text = (times: number[]) =>
        `${median(times).toFixed(0)} (${intervalOf(times).map(Math.round).join(' to ')})`;
      rows.push([name, text(none), text(many), verdict(median(many) <= intervalOf(none)[1])]);
    }
    printTable(
      `In ms: the median and its 95% interval over ${WINDOWS} windows each, in alternation`,
      ['Step', 'No history', `${RESULTS} results`, 'Target'],
      rows,
    );
    return exitStatus();
  } finally {
    await editor.stop();
  }
});
