// Decides whether a point's output is right, by the reference or else by the start's output.
import { Failure } from '../../core/result/failure';
import type { Baseline, Result } from '../../core/result/result';
import { isSound } from '../../core/sweep/points';
import { differenceOf } from './problems';
import type { Trial, Trials } from './trials';

/** The tuning gives up if this many of its first leaders cannot be compared. */
const MAX_UNCOMPARED = 3;

const warns = ({ warnings }: Result, ...kinds: Result['warnings'][number]['kind'][]): boolean =>
  warnings.some(({ kind }) => kinds.includes(kind));

export const hasReference = ({ reference }: Result): boolean => reference !== undefined && !reference.problem;

export class Verifier {
  private uncomparedCount = 0;
  private hasCompared = false;

  constructor(
    private readonly trials: Trials,
    private readonly start: Trial,
  ) {}

  /** A finalist is measured in full, and is right only if it could also be timed against a sound start. */
  async isRight(trial: Trial, isFinalist: boolean): Promise<boolean> {
    const { trials, start } = this;
    const { point } = trial;
    const difference = differenceOf(start.point.result, point.result);
    if (difference === 'problem') return false;
    // With other scalars the reference may compute something else too, so only the start's output counts.
    const matches = (): boolean => difference === 'none' && point.result.output.verdict === 'match';
    if (isFinalist || (difference === 'none' && hasReference(start.point.result) && !matches()))
      await trials.time(trial, { withReference: true, isBrief: !isFinalist });
    if (!isSound(point.result) || warns(point.result, 'other-inputs-differ', 'second-call-differs'))
      return false;
    this.hasCompared ||= matches();
    // The start's output covers what the reference leaves out.
    const matchesWholly = matches() && !warns(point.result, 'output-unchecked');
    if (!isSound(start.point.result) || (matchesWholly && !isFinalist)) return matches();

    const baseline = await trials.compare(trial, start, !matchesWholly);
    const isKnown = matches() || this.isConclusive(baseline);
    this.hasCompared ||= isKnown;
    if (!this.hasCompared && ++this.uncomparedCount >= MAX_UNCOMPARED)
      throw new Failure(
        'input',
        [
          "The faster points' outputs cannot be compared with the start's, so none can win.",
          ...baseline.notes,
          baseline.problem?.cause,
        ]
          .filter(Boolean)
          .join(' '),
        'Give the annotation a `reference`, or name the buffers that count with `output = ...`.',
      );
    return isKnown && isSound(point.result) && baseline.times !== undefined;
  }

  /**
   * A match has notes if it left out some of what the kernel writes. A point could skip that part, so such a
   * match counts only if the annotation says which outputs matter.
   */
  private isConclusive({ output, notes }: Baseline): boolean {
    if (output?.verdict !== 'match') return output?.verdict === 'mismatch';
    const assignments = this.start.point.stages.benchmark.assignments();
    return notes.length === 0 || assignments.some(({ name }) => name === 'output');
  }
}
