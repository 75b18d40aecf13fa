// A buffer may be larger than the result. What the reference leaves unwritten is no standard for the kernel.
import { quoted } from '../result/warnings';
import { differs, type PartOutcome } from './comparing';
import { hasChanged, unchecked, type Examined, type Judgement } from './judging';

/** Whether the differences fill most of the part from the first of them to its end. */
function differsAtEnd({ part, totals, first }: PartOutcome): boolean {
  return first !== undefined && first.index > 0 && 2 * totals.mismatchCount >= part.count - first.index;
}

/**
 * A mismatch is `unchecked` if it lies only in values that the reference does not write. `compareWritten`
 * compares again without those, and with `isFinal` measures no tolerance. Zeros may be a part of the result, as in a sparse one, so they count as
 * padding only at a buffer's end.
 */
export async function unlessInPadding(
  own: Examined,
  compareWritten: (isFinal: boolean) => Promise<Examined | undefined>,
): Promise<Judgement> {
  const differing = own.outcomes.filter(differs);
  const mayBePadding = differing.every(
    (each) =>
      each.part.isWritten && (each.part.blank === 'poison' || (each.part.blank && differsAtEnd(each))),
  );
  if (own.output.verdict !== 'mismatch' || differing.length === 0 || !mayBePadding) return own;
  const glance = await compareWritten(true);
  const hasUnwritten =
    glance && (hasChanged('digest', own, glance) || hasChanged('expectedDigest', own, glance));
  if (!hasUnwritten || (await compareWritten(false))?.output.verdict !== 'match') return own;
  return unchecked(
    `The two differ only in values of ${quoted(differing.map(({ part }) => part.name))} that the reference does not write. That is harmless in padding, and an error anywhere else.`,
    'Have both sides write the same values. In Python, `output = out[:n]` leaves padding out.',
  );
}
