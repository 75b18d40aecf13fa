// Steps, padding, neutral inputs, narrow outputs and TF32 must not turn a verdict into its opposite.
import { afterAll, expect, test } from 'vitest';
import { DISGUISED_PAIRS, expectedOf, foundIn } from '../support/disguisedPairs';
import { IMPORTS } from '../support/python';
import { standInBench } from '../support/standIn';

const bench = standInBench({ budgetSeconds: 0.02 });
afterAll(() => bench.dispose());

test.each(DISGUISED_PAIRS)('$name: $verdict', async (pair) => {
  const result = await bench.runPython(pair.text, { kernel: 'f' });
  expect(foundIn(result), result.message).toEqual(expectedOf(pair));
});

test("a module's count of steps does not carry over to the next benchmark", async () => {
  const { text } = DISGUISED_PAIRS.find(({ name }) => name.endsWith('in a global'))!;
  const file = bench.write('steps.py', text);
  for (let run = 0; run < 2; run++)
    expect(foundIn(await bench.run(file, { kernel: 'f' }))).toEqual(['match']);
});

const LAYER = `${IMPORTS}
# @bench x, w = (torch.randn(32, 32, device="cuda") / 2 for _ in range(2)); out = torch.empty_like(x)
# @bench error = 0.5; s = 1.0; scale = 3.1; HALF = False; layer[(1,)](x, w, out, error, s, scale, HALF)
# @bench reference = (scale * x @ w).sin() * s + 0.5
@triton.jit
def layer(x, w, out, error, s, scale, HALF: tl.constexpr):
    at = tl.arange(0, 32)[:, None] * 32 + tl.arange(0, 32)[None, :]
    a, b = tl.load(x + at) * scale, tl.load(w + at)
    if HALF:
        a, b = a.to(tl.float16), b.to(tl.float16)
    tl.store(out + at, tl.sin(tl.dot(a, b)) * s + error)
`;

test.each([
  ['is right', [], 'match', undefined],
  ["errs by less than TF32's error", ['error=0.501'], 'mismatch', 'made exact'],
  ['multiplies in half', ['HALF=True'], 'match', 'only to the precision of f16'],
])('a launch that rounds a computed factor and %s', async (_, set, verdict, reason) => {
  const result = await bench.runPython(LAYER, { set });
  expect(foundIn(result), result.message).toEqual(expectedOf({ verdict, reason }));
  expect(result.message.includes('checked only to')).toBe(set.includes('HALF=True'));
});
