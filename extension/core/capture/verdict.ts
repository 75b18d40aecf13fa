// Judges a replay's output by the result that its program got.
import type { Expectation } from '../launch/plan';
import type { SavedComparison } from '../protocol/worker';
import { listWords, plural } from '../result/format';
import { comparedSchema, type Output, type Warning } from '../result/result';
import { quoted, warnings } from '../result/warnings';

export function judgeReplay(
  expectations: readonly Expectation[],
  comparisons: readonly SavedComparison[],
): { output: Output; warnings: Warning[] } {
  const differs = ({ mismatchCount }: SavedComparison): boolean => mismatchCount > 0;
  const untyped = new Set(
    expectations.flatMap(({ isTyped, parts }) => (isTyped ? [] : parts.map(({ name }) => name))),
  );
  const repeatable = comparisons.filter(({ repeats }) => repeats !== 'no');
  const decisive = repeatable.filter(({ name }) => !untyped.has(name));
  const changed = repeatable.filter((each) => untyped.has(each.name) && differs(each));
  const namesOf = (how: SavedComparison['repeats']): string =>
    quoted(comparisons.filter(({ repeats }) => repeats === how).map(({ name }) => name));
  const isEmpty = comparisons.length === 0;
  const isWrong = decisive.some(differs);
  const isOpen = !isWrong && (isEmpty || comparisons.some(differs));
  const verdict = isWrong ? 'mismatch' : isOpen ? 'unchecked' : 'match';
  const compared = (isWrong ? decisive : comparisons).map((each) => comparedSchema.parse(each));
  return {
    output: isOpen ? { verdict } : { verdict, compared },
    warnings: warnings(
      [
        isEmpty,
        'output-unchecked',
        expectations.length === 0
          ? 'The capture has no result, since the launch failed in its program.'
          : 'The captured launch changed none of its memory, which may have held the answer already.',
        'Capture another launch.',
      ],
      [
        changed.length,
        'bytes-differ',
        `The output differs from the captured result in ${listWords(changed.map(({ name, mismatchCount }) => `${plural(mismatchCount, 'byte')} of \`${name}\``))}. Without a type, rounding cannot be told from an error.`,
        'If the edit leaves the arithmetic as it was, it is wrong.',
      ],
      [
        namesOf('no'),
        isOpen ? 'output-unchecked' : 'unrepeatable',
        `In its own program, a rerun gave another ${namesOf('no')}, so a difference there proves nothing.`,
        'Say what to compare with `output = ...`, or how closely with `atol` and `rtol`.',
      ],
      [
        namesOf('closely'),
        'unrepeatable',
        `In its own program, a rerun changed the last digits of ${namesOf('closely')}, as atomics do.`,
        'The tolerance allows for that.',
      ],
    ),
  };
}
