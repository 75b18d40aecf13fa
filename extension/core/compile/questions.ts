import { Pending } from '../expression/errors';
import type { Span } from '../source/tokens';
import type { Scalar } from './scalars';
import type { Type } from './types';

/** What the compiler can be asked about a piece of C++, and what it answers. */
export interface Answers {
  /**
   * The kernel's symbol and parameters. The question's text is its template arguments with `<>`, or empty.
   */
  entry: { symbol: string; parameters: readonly Type[] };
  constant: { value: bigint | number; scalar: Scalar } | { typeName: string; bytes: Uint8Array };
  /** A type, without the fields of its structs. */
  type: Type;
  /** A type, with the fields of its structs. */
  layout: Type;
  /** The symbol of a `__device__` or `__constant__` variable. */
  variable: string;
}

export interface Question<Kind extends keyof Answers = keyof Answers> {
  readonly kind: Kind;
  readonly text: string;
  /** For a layout: how many fields to expect, if the compiler cannot count them. */
  readonly fieldCount?: number | undefined;
  /** For a layout: the only fields that are wanted, which may be inherited or nested. */
  readonly names?: readonly string[] | undefined;
  /** For a layout: how far the compiler should count a struct's fields, if further than usual. */
  readonly mostFields?: number | undefined;
  /** Where the error is shown if the question does not compile. */
  readonly span: Span;
}

export function keyOf({ kind, fieldCount = 0, names = [], mostFields = 0, text }: Question): string {
  return `${kind} ${fieldCount} ${names.join()} ${mostFields} ${text}`;
}

/** Collects questions until a compile has answered them. */
export class Questionnaire {
  private readonly entries = new Map<string, { question: Question; answer?: unknown }>();

  /** Every question so far. Each compile answers them all, so the last binary is complete. */
  get questions(): Question[] {
    return [...this.entries.values()].map(({ question }) => question);
  }

  get hasOpenQuestions(): boolean {
    return [...this.entries.values()].some(({ answer }) => answer === undefined);
  }

  /** Throws `Pending` until the answer is known. */
  ask<Kind extends keyof Answers>(question: Question<Kind>): Answers[Kind] {
    const answer = this.note(question);
    if (answer === undefined) throw new Pending();
    return answer;
  }

  /** Records a question without throwing `Pending`, for an answer that will probably be needed. */
  note<Kind extends keyof Answers>(question: Question<Kind>): Answers[Kind] | undefined {
    const key = keyOf(question);
    const entry = this.entries.get(key) ?? { question };
    this.entries.set(key, entry);
    return entry.answer as Answers[Kind] | undefined;
  }

  /** Takes the answers in the order of `questions`. */
  answer(answers: readonly Answers[keyof Answers][]): void {
    [...this.entries.values()].forEach((entry, i) => (entry.answer = answers[i]));
  }
}
