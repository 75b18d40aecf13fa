import { beforeAll, describe, expect, test, vi } from 'vitest';
import type { Parse } from '../../extension/core/infer/parsing/syntax';
import { preprocess } from '../../extension/core/source/preprocessor';
import { REGRESSIONS } from '../fuzz/regressions';
import { loadGrammar, TARGETS } from '../fuzz/targets';
import { inputOf, tryInput } from '../fuzz/trial';
import { scratchFolder } from '../support/scratch';

const SEED = 1;
const ROUNDS = 40;
/** Larger ones are left to `npm run fuzz`. */
const MAX_INPUT_BYTES = 100_000;
/** Of processor time. Code that is not bundled, and has not run before, is slower than in `npm run fuzz`. */
const SLOW_MS = 4000;

const { folder } = scratchFolder();
let parse: Parse;
beforeAll(async () => void (parse = await loadGrammar()));

test.each(Object.keys(TARGETS))('the parser %s reads or refuses samples with random edits', (target) => {
  const trials = Array.from({ length: ROUNDS }, (_, round) => ({
    round,
    input: inputOf(target, SEED, round),
  }))
    .filter(({ input }) => input.length < MAX_INPUT_BYTES)
    .map(({ round, input }) => ({
      again: `npm run fuzz -- 0 ${SEED} ${target} ${round}`,
      ...tryInput(target, input, folder, SLOW_MS),
    }));
  expect(trials.filter(({ detail }) => detail !== undefined)).toEqual([]);
  // Inputs that are all refused at the door would test nothing behind it.
  expect(trials.map(({ outcome }) => outcome)).toContain('read');
});

describe.each(Object.entries(REGRESSIONS))('the parser %s quickly reads or refuses', (target, inputs) => {
  test.each(Object.entries(inputs))('%s', (_, make) => {
    expect(tryInput(target, Buffer.from(make()), folder, SLOW_MS).detail).toBeUndefined();
  });
});

test('a parse that runs out of time gives nothing, and the next one starts afresh', () => {
  const syntaxOf = (text: string) =>
    parse(preprocess({ path: 'k.cu', text }, () => undefined, undefined).tokens);
  const clock = vi.spyOn(Date, 'now').mockReturnValueOnce(0);
  expect(syntaxOf(`void slow() { ${'f(1);'.repeat(500)} }`)).toBeUndefined();
  clock.mockRestore();
  expect(syntaxOf('int next;')).toMatchObject({ type: 'declaration', text: 'int next ;' });
});
