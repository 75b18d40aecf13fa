import { setImmediate as nextTurn } from 'node:timers/promises';
import { keyOf, type Question } from '../../../../core/compile/questions';

interface Batch<Outcome> {
  readonly questions: Map<string, Question>;
  isOpen: boolean;
  readonly outcome: Promise<Outcome>;
}

/**
 * Merges the questions that a sweep's points put to the compiler about the same binary, so that it
 * is compiled once. A batch takes all that are asked before the next turn of the event loop.
 */
export class Batches<Outcome> {
  private readonly byBinary = new Map<string, Batch<Outcome>[]>();

  /** `isUsable` may refuse a batch that failed over another point's question. */
  async ask(
    binary: string,
    questions: readonly Question[],
    compile: (questions: readonly Question[]) => Promise<Outcome>,
    isUsable: (outcome: Outcome) => boolean,
  ): Promise<Outcome> {
    const batches = this.byBinary.get(binary) ?? [];
    this.byBinary.set(binary, batches);
    const keys = questions.map(keyOf);
    const refused = new Set<Batch<Outcome>>();
    for (;;) {
      const batch =
        batches.find((each) => !refused.has(each) && keys.every((key) => each.questions.has(key))) ??
        batches.find(({ isOpen }) => isOpen) ??
        open(batches, compile);
      if (batch.isOpen) for (const question of questions) batch.questions.set(keyOf(question), question);
      const outcome = await batch.outcome;
      if (isUsable(outcome) || batch.questions.size === keys.length) return outcome;
      refused.add(batch);
    }
  }
}

function open<Outcome>(
  batches: Batch<Outcome>[],
  compile: (questions: readonly Question[]) => Promise<Outcome>,
): Batch<Outcome> {
  const batch: Batch<Outcome> = {
    questions: new Map(),
    isOpen: true,
    outcome: nextTurn().then(() => {
      batch.isOpen = false;
      return compile([...batch.questions.values()]);
    }),
  };
  batches.push(batch);
  return batch;
}
