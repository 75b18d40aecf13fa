// The verdicts on a CUDA kernel whose arithmetic the stand-in really does: see sum_rows there.
import { afterAll, expect, test } from 'vitest';
import type { Result } from '../../extension/core/result/result';
import { comparedText, wordResult } from '../../extension/core/result/wording';
import { warningKinds, type BenchOptions } from '../support/bench';
import { expectedOf, foundIn } from '../support/disguisedPairs';
import { standInBench } from '../support/standIn';

const bench = standInBench();
afterAll(() => bench.dispose());

const PARAMETERS = '(const __nv_bfloat16* in, __nv_bfloat16* out)';
const HEADER = '#include <cuda_bf16.h>\n// @bench rows = 2048; in = randn(rows * 16); out = empty(rows)\n';

const run = (mine: string, theirs: string, more = '', options?: BenchOptions) =>
  bench.runText(
    `${HEADER}// @bench ${mine}_mine<<<8, 32>>>(in, out); reference = ${theirs}<<<8, 32>>>(in, out); ${more}
__global__ void ${mine}_mine${PARAMETERS} {}
__global__ void ${theirs}${PARAMETERS} {}
`,
    options,
  );

test('other roundings on the way match, also in rows that are far larger than the rest', async () => {
  const { output, message } = await run('sums', 'sums_rounding');
  expect(output.verdict, message).toBe('match');
  const [compared] = output.compared!;
  expect(compared!.toleranceUsed).toBeGreaterThan(0.05);
  expect(compared!.toleranceUsed).toBeLessThan(1);
  expect(comparedText(compared!)).toMatch(/using [\d.]+% of the tolerance/);
});

test('one term that one row lacks is found, also beside a mask that covers most of the output', async () => {
  const { output } = await run('sums_masked_short', 'sums_masked');
  expect(output).toMatchObject({
    verdict: 'mismatch',
    compared: [{ mismatchCount: 1, first: { index: 5 } }],
  });
});

test('a gain that no single value shows is a mismatch, with no speed-up in the JSON', async () => {
  const result = await run('sums_gaining', 'sums');
  expect(result.output).toMatchObject({
    verdict: 'mismatch',
    compared: [{ mismatchCount: 0, gain: expect.closeTo(0.015, 2) }],
  });
  expect(result.message).toMatch(/Its output is wrong: it is 1\.\d% too large beside that of sums/);
  expect(JSON.stringify(result.reference)).not.toMatch(/speedup|verdict/);
});

test.each([
  ['sums_gaining', 'sums', 'rtol = 0.03', 'match'],
  ['sums', 'sums_rounding', 'atol = 0; rtol = 0', 'mismatch'],
])("%s against %s goes by the annotation's %s: %s", async (mine, theirs, given, verdict) => {
  expect((await run(mine, theirs, given)).output.verdict).toBe(verdict);
});

test('a tolerance that zeros would pass proves nothing', async () => {
  const { output, warnings } = await run('sums', 'sums', 'atol = 1e6');
  expect([output.verdict, warnings[0]?.message]).toEqual([
    'unchecked',
    'For `out`, zeros would pass the comparison too, so it proves nothing.',
  ]);
});

test("a kernel that is right only on the annotation's values is wrong", async () => {
  const result = await run('sums_remembering', 'sums');
  expect([result.output.verdict, warningKinds(result)]).toEqual(['mismatch', ['other-inputs-differ']]);
});

const runOn = (buffers: string, mine: string, theirs: string, body = '') =>
  bench.runText(`#include <cuda_bf16.h>
// @bench rows = 256; ${buffers}; ${mine}_mine<<<8, 32>>>(in, out); reference = ${theirs}<<<8, 32>>>(in, out)
__global__ void ${mine}_mine${PARAMETERS} {}
__global__ void ${theirs}${PARAMETERS} { ${body} }
`);
const ON_ONES = 'in = ones(rows * 16); out = empty(rows)';
const INTO_ZEROS = 'in = randn(rows * 16); out = zeros(rows)';
const INTO_EMPTY = 'in = randn(rows * 16); out = empty(rows)';

test.each([
  ['uses an input of ones', ON_ONES, 'sums', 'sums', 'match', []],
  ['ignores an input of ones', ON_ONES, 'sums_counting', 'sums', 'mismatch', ['other-inputs-differ']],
  [
    'ignores zeros that the reference scales',
    INTO_ZEROS,
    'sums',
    'sums_decaying',
    'unchecked',
    ['output-unchecked'],
  ],
  ['scales them wrongly', INTO_ZEROS, 'sums_adding', 'sums_decaying', 'unchecked', ['output-unchecked']],
  ['scales them as the reference does', INTO_ZEROS, 'sums_decaying', 'sums_decaying', 'match', []],
  [
    'adds to zeros that the reference overwrites',
    INTO_ZEROS,
    'sums_adding',
    'sums',
    'match',
    ['neutral-input'],
  ],
  ['does so beside padding', INTO_ZEROS, 'sums_adding_padded', 'sums_padded', 'match', ['neutral-input']],
  ['overwrites zeros as the reference does', INTO_ZEROS, 'sums', 'sums', 'match', []],
  ['also writes the padding', INTO_EMPTY, 'sums', 'sums_padded', 'unchecked', ['output-unchecked']],
  ['also writes padding of zeros', INTO_ZEROS, 'sums', 'sums_padded', 'unchecked', ['output-unchecked']],
  ['writes the padding and errs elsewhere', INTO_EMPTY, 'sums_short', 'sums_padded', 'mismatch', []],
  ['leaves out the end', INTO_ZEROS, 'sums_padded', 'sums', 'mismatch', []],
  ['gives two values', 'in = randn(32); out = empty(2)', 'sums', 'sums', 'unchecked', ['output-unchecked']],
  [
    'gives two values within a set tolerance',
    'in = randn(32); out = empty(2); rtol = 0.01',
    'sums',
    'sums',
    'match',
    [],
  ],
])('a kernel that %s', async (_, buffers, mine, theirs, verdict, kinds) => {
  const result = await runOn(buffers, mine, theirs);
  expect([result.output.verdict, warningKinds(result)], result.message).toEqual([verdict, kinds]);
});

test('a kernel may overwrite the zeros that a reference needs for its atomics', async () => {
  const result = await runOn(INTO_ZEROS, 'sums', 'sums_adding', 'atomicAdd(out, *in);');
  expect([result.output.verdict, warningKinds(result)], result.message).toEqual(['match', []]);
});

const IGNORES = 'It ignores `factor`';
const HOLDS_ONLY = 'The match holds only for `factor = 1`';

test.each([
  ['uses a factor of 1', 'sums_scaling', 'sums_scaling', '1.0f', 'f', 'match', undefined],
  ['ignores a factor of 1', 'sums', 'sums_scaling', '1.0f', 'f', 'mismatch', IGNORES],
  ['uses a factor of 0 for an empty buffer', 'sums_keeping', 'sums_keeping', '0', 'f', 'match', undefined],
  ['ignores that factor', 'sums', 'sums_keeping', '0', 'f', 'mismatch', IGNORES],
  ['applies a factor twice', 'sums_scaling_twice', 'sums_scaling', '1', 'f', 'unchecked', 'they differ'],
  [
    'ignores what the reference has as a literal',
    'sums',
    'sums_scaling',
    '1',
    '1.0f',
    'unchecked',
    'does not',
  ],
  [
    'uses what the reference has as a literal',
    'sums_scaling',
    'sums_scaling',
    '1',
    '1.0f',
    'match',
    undefined,
  ],
  ['uses a factor that the reference ignores', 'sums_scaling', 'sums', '1', 'f', 'match', HOLDS_ONLY],
  ['has a factor that the reference lacks', 'sums_scaling', 'sums', '1', '2', 'match', HOLDS_ONLY],
])('a kernel that %s', async (_, mine, theirs, value, given, verdict, reason) => {
  const parameters = PARAMETERS.replace('(', '(float factor, ');
  const result = await bench.runText(`#include <cuda_bf16.h>
// @bench rows = 256; ${INTO_EMPTY}; f = ${value}
// @bench ${mine}_mine<<<8, 32>>>(f, in, out); reference = ${theirs}<<<8, 32>>>(${given}, in, out)
__global__ void ${mine}_mine${parameters} {}
__global__ void ${theirs}${parameters} {}
`);
  expect(foundIn(result), result.message).toEqual(expectedOf({ verdict, reason }));
});

test('the time comes first, and the ratio only with the verdict', async () => {
  const updates: Result[] = [];
  await run('sums', 'sums_rounding', '', { onUpdate: (result) => updates.push(result) });
  expect(updates.map(({ output, reference }) => [output.verdict, reference?.verdict])).toEqual(
    [
      ['pending', undefined],
      ['match', 'same'],
      ['match', 'same'],
    ].slice(0, updates.length),
  );
  expect(wordResult(updates[0]!).brief).toMatch(/^20.0 µs · .*checking the output…/);
  expect(updates.at(-1)?.output.verdict).toBe('match');
});

test.each([
  ['sums_rounding', 'match'],
  ['sums_gaining', 'mismatch'],
])('the same rule compares %s with its baseline: %s', async (words, verdict) => {
  const text = (own: string) => `#include <cuda_bf16.h>
__device__ __noinline__ float acts_${own}(float x) { return x * x; }
// @bench k<<<8, 32>>>(randn(2048 * 16), empty(2048))
__global__ void k${PARAMETERS} { *out = acts_${own}(*in); }
`;
  const { history } = await bench.runText(text('sums'), { fingerprint: '' });
  const { baseline } = await bench.runText(text(words), { baseline: { kind: 'run', id: history!.id! } });
  expect(baseline?.output?.verdict).toBe(verdict);
});
