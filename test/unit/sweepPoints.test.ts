import { mkdtempSync, readdirSync, rmSync, utimesSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, describe, expect, test } from 'vitest';
import { assignmentsOf, caseOfText, variablesOf } from '../../extension/core/python/annotation';
import type { Diagnostic } from '../../extension/core/result/result';
import { withBlockVariable } from '../../extension/core/sweep/blockVariable';
import { markedPointOf } from '../../extension/core/sweep/marked';
import { assignmentsAt, editsFor, withValueFirst } from '../../extension/core/sweep/pointValues';
import { wordSweep } from '../../extension/core/sweep/wording';
import { KeptSweeps } from '../../extension/engine/store/sweeps';
import { blockSweep, pointOf } from '../support/sweeps';

describe("a point's values", () => {
  test.each([
    ['sweep(1 << 20, 1 << 22)', 4194304, '1 << 22'],
    ['sweep(2**20, 2**22)', 1048576, '2**20'],
    ['sweep(pow2(4, 8))', 64, '64'],
    ['sweep(1.0f, 2.0f)', 2, '2.0f'],
    ['sweep(steps(0.5, 2, 0.5))', 1, '1.0'],
    ['sweep(0x1f, 0x1)', 1, '0x1'],
    ['sweep(dim3(8, 8), dim3(32, 4))', 'dim3(32, 4, 1)', 'dim3(32, 4)'],
    ['sweep(Pair<int, int>, float)', 'Pair<int, int>', 'Pair<int, int>'],
    ['sweep(True, False)', false, 'False'],
    ['sweep("sum", \'mean\')', 'mean', "'mean'"],
    ['sweep(torch.float16, torch.bfloat16)', 'torch.bfloat16', 'torch.bfloat16'],
  ])('in %s, %j is written as %s', (axis, value, written) => {
    expect(assignmentsAt({ x: value }, [`x = ${axis}`, 'n=64'])).toEqual([`x = ${written}`, 'n = 64']);
  });

  test.each([
    [['x = 2**sweep(10, 11)']],
    [['x = sweep(10, 11) + sweep(1)']],
    [[]],
    [['x = sweep(10)', 'y = sweep()']],
  ])('are refused, and not guessed, for %j', (swept) => {
    expect(() => assignmentsAt({ x: 10 }, swept)).toThrow('cannot be written as an assignment');
  });

  test.each([
    ['sweep(64, 128, 512)', 'sweep(128, 64, 512)'],
    ['sweep(pow2(5, 10))', 'sweep(128, pow2(5, 10))'],
    ['256', '128'],
  ])('turn %s into %s', (text, changed) => {
    expect(withValueFirst(text, '128')).toBe(changed);
  });

  test('have their places in a Python annotation', () => {
    const text = '# @bench n = sweep(1,\n#   2); meta.num_warps=4\n# @bench f(n, k=1)';
    const found = assignmentsOf(caseOfText(text));
    expect(found.map(({ name, start, end }) => [name, text.slice(start, end)])).toEqual([
      ['n', 'sweep(1,\n#   2)'],
      ['meta.num_warps', '4'],
    ]);
    expect(found[0]?.text).toMatch(/^sweep\(1, +2\)$/);
  });
});

describe("an inferred launch's block", () => {
  const BODY = 'int i = blockIdx.x * blockDim.x + threadIdx.x;';
  const launch = (shape: string, args = 'n') => `// @bench n = 4096\n// @bench k<<<${shape}>>>(${args})`;

  test('becomes a variable that the grid follows', () => {
    expect(withBlockVariable(launch('cdiv(n / 4, 256), 256'), BODY)).toBe(
      '// @bench block = 256\n// @bench n = 4096\n// @bench k<<<cdiv(n / 4, block), block>>>(n)',
    );
  });

  test.each([
    ['a block for each row', launch('n, 256'), BODY],
    ['several items for each thread', launch('cdiv(n, 1024), 256'), BODY],
    ['a sum of grids', launch('cdiv(n, 2) + cdiv(n, 256), 256'), BODY],
    ['dynamic shared memory', launch('cdiv(n, 256), 256, 1024'), BODY],
    ['a buffer with an item for each block', launch('cdiv(n, 256), 256', 'zeros(cdiv(n, 256))'), BODY],
    ['a kernel that does not read blockDim', launch('cdiv(n, 256), 256'), 'int i = blockIdx.x * SIZE;'],
    ['a kernel with shared memory', launch('cdiv(n, 256), 256'), `${BODY} __shared__ float part[SIZE];`],
  ])('stays as it is with %s', (_, annotation, body) => {
    expect(withBlockVariable(annotation, body)).toBeUndefined();
  });
});

describe("writing a point's values", () => {
  function editsIn(annotation: string, value: string) {
    const own = caseOfText(`# @bench ${annotation}`);
    const variables = new Map(variablesOf(own).map((name) => [name, '']));
    return editsFor([value], {
      assignments: () => assignmentsOf(own),
      variables: () => variables,
      takesOverride: (name) => variables.has(name) || name.startsWith('meta.'),
    });
  }

  test('replaces a value, or adds an option', () => {
    expect([editsIn('M = 1', 'M = 2'), editsIn('M = 1', 'meta.num_warps = 8')]).toMatchObject([
      { replaced: [{ name: 'M', text: '2' }], added: [] },
      { replaced: [], added: ['meta.num_warps = 8'] },
    ]);
  });

  test.each([
    ['M = N = 4096', 'together with other names'],
    ['N = M = 4096', 'together with other names'],
    ['M = 1; M, N = 1024, 2048', 'together with other names'],
    ['N = 1', 'no longer assigns M'],
  ])('into `%s` is refused', (annotation, cause) => {
    expect(() => editsIn(annotation, 'M = 2')).toThrow(cause);
  });
});

describe('the errors that a sweep marks', () => {
  const failing = (source: Diagnostic['source'], message = 'Too large.') =>
    pointOf({}, 0, { diagnostics: [{ file: '/k.cu', line: 1, severity: 'error', source, message }] });
  const [sound, refused, broken] = [pointOf({}, 1), failing('annotation'), failing('compiler')];

  test.each([
    ['one point fails', [refused, sound], true, false, 0],
    ['one point does not compile', [broken, sound], true, false, 0],
    ['each point fails for its own value', [refused, failing('annotation', 'Larger.')], true, false, 0],
    ['only the first point is done', [refused], false, false, 0],
    ['every typed value fails', [refused, refused], true, true, 0],
    ['the only typed value does not compile', [broken], true, true, 0],
    ["every point has the annotation's error", [refused, refused], true, false, 1],
    ['no typed value compiles', [broken, broken], true, true, 1],
  ])('when %s', (_, points, isFinished, isTyped, count) => {
    expect(markedPointOf(points, { isFinished, isTyped })?.diagnostics).toHaveLength(count);
  });
});

describe('a kept sweep', () => {
  const root = mkdtempSync(join(tmpdir(), 'kernel-lens-sweeps-'));
  afterAll(() => rmSync(root, { recursive: true }));
  const view = { sweep: blockSweep(), fingerprint: 'f' };
  const kept = { fingerprint: 'f', wording: wordSweep(view.sweep) };
  const owner = (kernel: string) => ({ file: '/k.cu', kernel, nth: 0 });
  const storeIn = (name: string, limits = {}) => ({
    store: new KeptSweeps(
      { KERNEL_LENS_HOME: join(root, name) },
      { sweepBytes: 1e6, allBytes: 1e6, count: 9, ...limits },
    ),
    entries: () => readdirSync(join(root, name, 'sweeps')).map((entry) => join(root, name, 'sweeps', entry)),
  });

  test('comes back for each of its kernels, and is refused by name once it is damaged', async () => {
    const { store, entries } = storeIn('whole');
    await store.keep(view, [
      [owner('a'), kept],
      [owner('b'), kept],
    ]);
    expect([store.find(owner('b')), store.find(owner('c'))]).toMatchObject([kept, undefined]);
    expect(wordSweep((await store.read(owner('a'))).sweep!)).toEqual(kept.wording);
    for (const entry of entries()) writeFileSync(join(entry, 'sweep.json.gz'), 'cut');
    await expect(store.read(owner('a'))).rejects.toThrow('The last sweep of a is deleted or damaged.');
  });

  test('is bounded in size, and pushes out the one that was used longest ago', async () => {
    await expect(storeIn('small', { sweepBytes: 1024 }).store.keep(view, [])).rejects.toThrow('over 1 KiB');
    const { store, entries } = storeIn('few', { count: 1 });
    await store.keep(view, [[owner('old'), kept]]);
    utimesSync(entries()[0]!, 0, 0);
    await store.keep(view, [[owner('new'), kept]]);
    expect([store.find(owner('old')), store.find(owner('new'))]).toMatchObject([undefined, kept]);
  });
});
