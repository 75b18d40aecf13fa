// Measures reading and viewing on a large trace, and prints Markdown. It needs no GPU.
// Usage: npm run benchmark:traces -- TRACE [--no-viewer]. For the viewer it needs the editor that `npm test` sets
// up.
import { spawnSync } from 'node:child_process';
import { appendFileSync, mkdtempSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { cpus, tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { gunzipSync, gzipSync } from 'node:zlib';
import { ascending, median, quantile } from '../../extension/core/statistics/quantiles';
import { DIST, main } from '../../scripts/project';
import { Editor } from '../support/editor';
import { traceOfLongNames } from '../support/longNames';

const RUNS = 11;
const LARGE_COPIES = 15;
const LONG_NAMES = 20_000;

/** The trace's events again and again, each copy later than the last and with ids of its own. */
function writeCopies(text: string, copies: number, path: string): void {
  const { traceEvents } = JSON.parse(text) as { traceEvents: { ts?: number }[] };
  const times = ascending(traceEvents.flatMap(({ ts }) => ts ?? []));
  const periodUs = Math.ceil(1.01 * (quantile(times, 1) - quantile(times, 0)));
  const open = text.indexOf('[', text.indexOf('"traceEvents"')) + 1;
  const events = text.slice(open, text.lastIndexOf(']'));
  writeFileSync(path, text.slice(0, open));
  for (let copy = 0; copy < copies; copy++) {
    const shifted = events.replace(
      /("(ts|id|correlation)": ?)(\d+)/g,
      (_, head, key, value) => head + (Number(value) + copy * (key === 'ts' ? periodUs : 1e8)),
    );
    appendFileSync(path, shifted + (copy < copies - 1 ? ',' : ']}'));
  }
}

/** A Node process's wall time and peak memory. */
function cost(folder: string, args: string[]): { seconds: number; megabytes: number } {
  const probe = join(folder, 'probe.cjs');
  // Not `maxRSS`, which is at least the size that this process had when it started the other.
  writeFileSync(
    probe,
    "process.on('exit', () => console.error(require('fs').readFileSync('/proc/self/status', 'utf8')));",
  );
  const startMs = performance.now();
  const { status, stderr } = spawnSync(process.execPath, ['--require', probe, ...args], {
    encoding: 'utf8',
    stdio: ['ignore', 'ignore', 'pipe'],
  });
  if (status !== 0) throw new Error(stderr);
  return {
    seconds: (performance.now() - startMs) / 1000,
    megabytes: (Number(/VmHWM:\s*(\d+)/.exec(stderr)![1]) * 1024) / 1e6,
  };
}

// Runs in the page: the script time of each frame, and the time from an input until its detail has arrived.
const INSTRUMENT = `(() => {
  const flame = document.querySelector('.flame'), raf = requestAnimationFrame;
  const log = (window.timings = { frames: [], details: [] });
  let inputMs;
  window.requestAnimationFrame = (draw) => raf((time) => { const start = performance.now(); draw(time); log.frames.push(performance.now() - start); });
  flame.addEventListener('keydown', () => (inputMs = performance.now()), true);
  new MutationObserver(() => flame.ariaBusy === 'false' && log.details.push(performance.now() - inputMs)).observe(flame, { attributeFilter: ['aria-busy'] });
})()`;

async function view(text: string, copies: number): Promise<void> {
  const editor = new Editor();
  try {
    await editor.start({ files: { 'k.cu': '__global__ void k() {}' } });
    writeCopies(text, copies, join(editor.workspace, 'large.trace.json'));
    const startMs = performance.now();
    await editor.page.locator('.explorer-item', { hasText: 'large.trace.json' }).dblclick();
    await editor.panel.locator('.loading', { hasText: '%' }).waitFor();
    // A command that the extension host has to answer, in the middle of the read.
    await editor.command('Kernel Lens: Export Sweep');
    const askedMs = performance.now();
    await editor.page.locator('.notification-list-item', { hasText: 'shows no sweep' }).waitFor();
    const answeredMs = performance.now() - askedMs;
    await editor.headline('busy').waitFor({ timeout: 300_000 });
    const openSeconds = (performance.now() - startMs) / 1000;

    const flame = editor.panel.locator('.flame[aria-busy="false"]');
    await flame.focus();
    await editor.page.waitForTimeout(1000);
    await flame.evaluate((_, script) => (0, eval)(script), INSTRUMENT);
    for (const key of 'wdwawdwawwddwwaawwddwwwwddwwwwaassssssssssssssssssdsa') {
      await editor.page.keyboard.press(key);
      await editor.page.waitForTimeout(250);
    }
    const { frames, details } = await flame.evaluate(
      () => (window as never as { timings: Record<'frames' | 'details', number[]> }).timings,
    );
    const spread = (times: number[]) => `${median(times).toFixed(1)} / ${Math.max(...times).toFixed(1)}`;
    const events = /[\d,]+(?= events over)/.exec((await editor.panel.locator('main').textContent())!);
    console.log(
      `| ${events} | ${openSeconds.toFixed(1)} | ${answeredMs.toFixed(0)} | ${spread(frames)} | ${spread(details)} |`,
    );
  } finally {
    await editor.stop();
  }
}

main(async () => {
  const { values, positionals } = parseArgs({
    options: { 'no-viewer': { type: 'boolean' } },
    allowPositionals: true,
  });
  const bytes = readFileSync(positionals[0] ?? '');
  const text = (bytes[0] === 0x1f ? gunzipSync(bytes) : bytes).toString();
  const folder = mkdtempSync(join(tmpdir(), 'kernel-lens-traces-'));
  try {
    console.log(
      `# ${cpus().length} × ${cpus()[0]?.model}, Node ${process.version}\n\n| Reader | MB of JSON | Seconds | Peak MB |\n| --- | --- | --- | --- |`,
    );
    const path = join(folder, 'trace.json');
    const readers = {
      'JSON.parse': ['-e', 'JSON.parse(fs.readFileSync(process.argv[1], "utf8"))', path],
      'kernel-lens trace': [join(DIST, 'cli.js'), 'trace', path],
      'kernel-lens trace, gzipped': [join(DIST, 'cli.js'), 'trace', `${path}.gz`],
      'kernel-lens trace --json': [join(DIST, 'cli.js'), 'trace', path, '--json'],
    };
    // In alternation, so that the machine's drift falls on both.
    const printRows = (names: (keyof typeof readers)[], runs: number, note = '') => {
      const rounds = Array.from({ length: runs }, () => names.map((name) => cost(folder, readers[name])));
      return names.map((name, i) => {
        const [seconds, megabytes] = (['seconds', 'megabytes'] as const).map((key) =>
          median(rounds.map((round) => round[i]![key])),
        );
        console.log(
          `| ${name}${note} | ${(statSync(path).size / 1e6).toFixed(0)} | ${seconds!.toFixed(2)} | ${megabytes!.toFixed(0)} |`,
        );
        return seconds!;
      });
    };
    writeFileSync(path, text);
    const [parsingSeconds, readingSeconds] = printRows(['JSON.parse', 'kernel-lens trace'], RUNS);
    writeFileSync(`${path}.gz`, gzipSync(text));
    printRows(['kernel-lens trace, gzipped'], RUNS);
    writeCopies(text, LARGE_COPIES, path);
    printRows(['kernel-lens trace'], 1);
    writeFileSync(path, traceOfLongNames(LONG_NAMES));
    printRows(['kernel-lens trace', 'kernel-lens trace --json'], RUNS, ', 20,000 names of 4 KB');
    console.log(
      `\nkernel-lens trace takes ${(readingSeconds! / parsingSeconds!).toFixed(2)} times as long as JSON.parse.`,
    );
  } finally {
    rmSync(folder, { recursive: true });
  }
  if (values['no-viewer']) return 0;
  console.log(
    '\n| Events | Seconds to open | Command during the read, ms | Frame, ms: median / most | Fresh detail, ms: median / most |\n| --- | --- | --- | --- | --- |',
  );
  await view(text, Math.ceil(1e6 / JSON.parse(text).traceEvents.length));
  await view(text, LARGE_COPIES);
  return 0;
});
