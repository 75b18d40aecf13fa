import { afterAll, expect, test } from 'vitest';
import { blocksOf, shrunk } from '../support/manual';
import { standInBench } from '../support/standIn';

const bench = standInBench();
afterAll(() => bench.dispose());

test.each(blocksOf('python'))(
  'each case and point at $place is timed, and matches its reference',
  async ({ text }) => {
    // A page may leave out the import that every such file has.
    const { results } = await bench.sweep(bench.write('example.py', `import torch\n${shrunk(text)}`));
    const cases = Array.from(text.matchAll(/@bench\[(\w+)\]/g), ([, name]) => name);
    expect(new Set(results.map((result) => result.case))).toEqual(
      new Set(cases.length > 0 ? cases : [undefined]),
    );
    for (const result of results) {
      const hasReference = new RegExp(`@bench(?:\\[${result.case ?? ''}\\])? .*\\breference =`).test(text);
      expect(result, result.message).toMatchObject({
        status: 'ok',
        diagnostics: [],
        warnings: [],
        launch: { origin: 'annotation' },
        output: { verdict: hasReference ? 'match' : 'unchecked' },
      });
    }
  },
);
