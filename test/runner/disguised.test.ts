// Steps, padding, neutral inputs, narrow outputs and TF32 must not turn a verdict into its opposite.
import { afterAll, expect, test } from 'vitest';
import { DISGUISED_PAIRS, expectedOf, foundIn } from '../support/disguisedPairs';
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
