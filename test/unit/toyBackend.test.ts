import { afterAll, expect, test, vi } from 'vitest';
import type * as vscode from 'vscode';
import { readSources } from '../../extension/cli/selection';
import { Lenses } from '../../extension/editor/lenses';
import type { Results } from '../../extension/editor/results';
import { BACKENDS, ownerOf } from '../../extension/engine';
import { Bench } from '../support/bench';
import { toyBackend } from '../support/toy/backend';

vi.mock('vscode', () => ({
  EventEmitter: class {},
  Range: class {
    constructor(readonly line: number) {}
  },
  CodeLens: class {
    constructor(
      readonly range: unknown,
      readonly command: unknown,
    ) {}
  },
  languages: {
    match: (filters: vscode.DocumentFilter[], { languageId }: vscode.TextDocument) =>
      Number(filters.some(({ language }) => language === languageId)),
  },
}));

// This line is all that the product is told of it.
BACKENDS.push(toyBackend());

const bench = new Bench();
afterAll(() => bench.dispose());

const TEXT = 'copy: width = 20\n\nblur: tile = 30, 10, 20\n';
const file = bench.write('kernels/k.toy', TEXT);

test('its kernels get lenses', () => {
  const uri = { path: file, fsPath: file, toString: () => `file://${file}` };
  const document = { uri, languageId: 'toy', version: 1, getText: () => TEXT };
  const lenses = new Lenses({ get: () => undefined } as unknown as Results, { has: () => false });
  expect(lenses.provideCodeLenses(document as unknown as vscode.TextDocument)).toMatchObject(
    [0, 2].flatMap((line) =>
      ['Benchmark', 'Sweep', 'Trace', 'More…'].map((title) => ({ range: { line }, command: { title } })),
    ),
  );
});

test('the command line finds them in a folder', () => {
  const { sources } = readSources([bench.folder]);
  expect(sources.map(({ kernels }) => kernels.map(({ name }) => name))).toEqual([['copy', 'blur']]);
});

test('a kernel gets a time, and the stages that the back end lacks are skipped', async () => {
  expect(await bench.run(file, { kernel: 'copy', set: ['width=25'] })).toMatchObject({
    status: 'ok',
    message: expect.stringContaining('25.0 µs'),
    memcheck: { verdict: 'skipped' },
  });
});

test('a sweep times each point, and ranks the fastest', async () => {
  const { axes, results } = await bench.sweep(file, { kernel: 'blur' });
  expect(axes).toEqual([{ name: 'tile', values: [30, 10, 20], setsProblem: false }]);
  expect(results.map(({ timing, point }) => [timing?.medianUs, point?.rank])).toEqual([
    [30, undefined],
    [10, 'fastest'],
    [20, undefined],
  ]);
});

test('its runs are kept, and the next one is compared with the last', async () => {
  const first = await bench.run(file, { kernel: 'copy', fingerprint: 'first' });
  const second = await bench.run(file, {
    kernel: 'copy',
    set: ['width=10'],
    fingerprint: 'second',
    baseline: { kind: 'previous' },
  });
  expect(second.baseline).toMatchObject({ name: first.history!.id, verdict: 'faster' });
  const { runs } = await bench.engine.history.list(ownerOf(bench.requestFor(file).benchmark));
  expect(runs.map(({ fingerprint, medianUs }) => [fingerprint, medianUs])).toEqual([
    ['second', 10],
    ['first', 20],
  ]);
});
