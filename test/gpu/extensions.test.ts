import { describe, test } from 'vitest';
import { Bench, type BenchOptions } from '../support/bench';
import { fileExtension, inlineExtension } from '../support/extensions';

describe.concurrent('an edit to the kernel of an extension', () => {
  test.for([
    ['a string', inlineExtension],
    ['a .cu file', fileExtension],
  ] as const)(
    'in %s is timed, compared and checked without a build',
    async ([, make], { expect, onTestFinished }) => {
      const bench = new Bench({ memcheck: false, budgetSeconds: 0.2 });
      onTestFinished(() => bench.dispose());
      const { file, kernel, store, edited } = make(bench);
      const builds: string[] = [];
      const run = async (from: string, to: string, options: BenchOptions = {}) => {
        const onProgress = (stage: string) => void (stage.startsWith('Building') && builds.push(stage));
        const result = await bench.run(file, { kernel, unsaved: edited(from, to), onProgress, ...options });
        return {
          ...result,
          why: result.message + JSON.stringify([result.memcheck, result.baseline?.notes]) + bench.log,
        };
      };

      const first = await run('', '', { fingerprint: 'first' });
      expect(first, first.why).toMatchObject({
        output: { verdict: 'match' },
        launch: { block: [512, 1, 1] },
      });
      const waiting = 'for (auto start = clock64(); i == 0 && clock64() - start < 200000;);\n  if (i < n)';
      const slower = await run('if (i < n)', waiting, { baseline: { kind: 'latest' } });
      expect(slower, slower.why).toMatchObject({
        output: { verdict: 'match' },
        timing: { medianUs: expect.toSatisfy((us: number) => us > 80) },
        baseline: { verdict: 'slower', times: { isAlternated: true } },
      });
      const wrong = await run('2 * x[i]', '3 * x[i]');
      expect(wrong.output.verdict, wrong.why).toBe('mismatch');
      const overrun = await run('i < n', 'i <= n', { settings: { memcheck: true } });
      expect(overrun.memcheck, overrun.why).toMatchObject({ verdict: 'errors', findings: [store] });
      expect(builds).toHaveLength(1);
    },
  );
});
