// Judges a replay's output by the result that its program got.
import type { Expectation } from '../launch/plan';
import { differs, type PartOutcome } from '../reference/comparing';
import { judgeSensitivity, comparedOf, whyInconclusive, type Judgement } from '../reference/judging';
import { listWords, plural } from '../result/format';
import { quoted, warnings } from '../result/warnings';

const nameOf = ({ part }: PartOutcome): string => part.name;

/**
 * If repeating the captured launch gave a different result, `reruns` hold the comparison of those two runs.
 */
export function judgeReplay(
  expectations: readonly Expectation[],
  outcomes: readonly PartOutcome[],
  reruns: readonly PartOutcome[],
): Judgement {
  const untyped = new Set(
    expectations.flatMap(({ isTyped, parts }) => (isTyped ? [] : parts.map(({ name }) => name))),
  );
  const unrepeatable = reruns.filter(differs).map(nameOf);
  const close = reruns.filter((each) => !differs(each) && each.totals.worstError > 0).map(nameOf);
  const repeatable = outcomes.filter((each) => !unrepeatable.includes(nameOf(each)));
  const typed = repeatable.filter((each) => !untyped.has(nameOf(each)));
  const decisive = typed.filter((each) => !whyInconclusive(each));
  const changed = repeatable.filter((each) => untyped.has(nameOf(each)) && differs(each));
  const isEmpty = outcomes.length === 0;
  const isWrong = decisive.some(differs);
  const proof = judgeSensitivity(outcomes.some(differs) ? [] : outcomes);
  const isOpen = !isWrong && (isEmpty || proof.isEmpty || outcomes.some(differs));
  const verdict = isWrong ? 'mismatch' : isOpen ? 'unchecked' : 'match';
  const compared = (isWrong ? decisive : outcomes).map(comparedOf);
  const excuses = isWrong ? [] : typed.flatMap((each) => whyInconclusive(each) ?? []).slice(0, 1);
  return {
    output: isOpen ? { verdict } : { verdict, compared },
    warnings: [
      ...proof.warnings,
      ...excuses,
      ...warnings(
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
          `The output differs from the captured result in ${listWords(changed.map(({ part, totals }) => `${plural(totals.mismatchCount, 'byte')} of \`${part.name}\``))}. Without a type, rounding cannot be told from an error.`,
          'If the edit leaves the arithmetic as it was, it is wrong.',
        ],
        [
          unrepeatable.length,
          isOpen ? 'output-unchecked' : 'unrepeatable',
          `In its own program, a rerun gave another ${quoted(unrepeatable)}, so a difference there proves nothing.`,
          'Say what to compare with `output = ...`, or how closely with `atol` and `rtol`.',
        ],
        [
          close.length,
          'unrepeatable',
          `In its own program, a rerun changed the last digits of ${quoted(close)}, as atomics do.`,
          'The tolerance allows for that.',
        ],
      ),
    ],
  };
}
