// The wait after an edit to the kernel of a PyTorch extension, beside PyTorch's own rebuild. It needs a GPU.
import { execFile } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { median } from '../../extension/core/statistics/quantiles';
import { findPython } from '../../extension/engine/backends/python/interpreter';
import { main } from '../../scripts/project';
import { Bench } from '../support/bench';
import { fileExtension, inlineExtension } from '../support/extensions';
import { answersTo } from './edits';
import { exitStatus, printTable, verdict } from './figures';

const EDITS = 9;
const AIM_MS = 500;
const KINDS = { '`load_inline`': inlineExtension, '`load` of a `.cu` file': fileExtension };

/** An edit that no compiler has seen, and that leaves the output as it is. */
const anEdit = () => ['i < n', `i < n && n != ${-Math.ceil(1e9 * Math.random())}`] as const;

const TIME_OF_LOADING = `import runpy, sys, time, torch.utils.cpp_extension
start = time.perf_counter()
runpy.run_path(sys.argv[1])
print(1000 * (time.perf_counter() - start))`;

/** PyTorch builds again only the source that has changed. Starting Python is left out. */
async function rebuildMs(make: typeof inlineExtension): Promise<number> {
  const bench = new Bench();
  const { file, edited } = make(bench);
  const python = findPython({ pythonPath: '' }, bench.folder, process.env);
  const env = { ...process.env, TORCH_EXTENSIONS_DIR: join(bench.folder, 'built') };
  const load = () => promisify(execFile)(python, ['-c', TIME_OF_LOADING, file], { env });
  try {
    await load();
    for (const [path, text] of Object.entries(edited(...anEdit()))) writeFileSync(path, text);
    return Number((await load()).stdout);
  } finally {
    await bench.dispose();
  }
}

main(async () => {
  const sides = Object.entries(KINDS).map(([name, make]) => {
    const bench = new Bench({ memcheck: false });
    return { name, make, bench, ...make(bench) };
  });
  try {
    const [rebuilds] = await Promise.all([
      Promise.all(sides.map(({ make }) => rebuildMs(make))),
      ...sides.map(({ bench, file, kernel }) => bench.run(file, { kernel })),
    ]);
    const rows = [];
    for (const [i, { name, bench, file, kernel, edited }] of sides.entries()) {
      const answers = await answersTo(EDITS, (_, options) =>
        bench.run(file, { ...options, kernel, unsaved: edited(...anEdit()) }),
      );
      const timeMs = median(answers.map((answer) => answer.timeMs));
      const matches = answers.every(({ result }) => result.output.verdict === 'match');
      rows.push([
        name,
        timeMs,
        median(answers.map(({ outputMs }) => outputMs)),
        rebuilds[i]!,
        verdict(matches && timeMs <= AIM_MS),
      ]);
    }
    const header = [
      'Extension',
      'To the time',
      "From there to the output's verdict",
      "PyTorch's rebuild",
      `Within ${AIM_MS}`,
    ];
    printTable(`An edit to a kernel, in ms as medians of ${EDITS} edits`, header, rows);
    return exitStatus();
  } finally {
    await Promise.all(sides.map(({ bench }) => bench.dispose()));
  }
});
