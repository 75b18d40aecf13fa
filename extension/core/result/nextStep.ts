// Chooses the one thing that is most worth doing about a result. Correctness comes before speed, and speed
// before the precision of the time.
import { wordOffer } from '../capture/offers';
import { costliestNote } from '../counts/lineNotes';
import { isNearLimit, shareOf } from '../roofline/wording';
import type { Place, Problem } from './failure';
import { isWrong } from './output';
import { checksOf, checksWithDiagnostics, type Result, type Warning } from './result';
import { effectsOf } from './warningKinds';
import { comparedText, flawOf } from './wording';

export interface NextStep {
  /** Where the step comes from. An `offer` is the first of the result's offers. */
  readonly kind: 'error' | 'finding' | 'mismatch' | 'problem' | 'offer' | 'warning' | 'line' | 'profile';
  /** What is the matter. Code stands between backticks. */
  readonly message: string;
  /** What to do, unless the message makes that plain. */
  readonly remedy?: string;
  readonly place?: Place;
  /** The source line, the command or the annotation that the step is about. */
  readonly code?: string;
}

type Source = (result: Result) => NextStep | undefined;

/** These concern the machine or the sampling, and no edit of the kernel answers them. */
const ABOUT_MEASURING: readonly Warning['kind'][] = [
  'throttled',
  'shared-gpu',
  'noisy',
  'two-peaked',
  'imprecise',
  'unsteady',
  'ungated',
  'reference-in-doubt',
];

const compileError: Source = ({ diagnostics }) => {
  const error = diagnostics.find(({ severity }) => severity === 'error');
  if (!error) return undefined;
  const { file, line, column, message } = error;
  return { kind: 'error', message, place: { file, line, column } };
};

/** What is found under a guessed launch may be the guess's fault, so it is no step. */
const finding: Source = (result) => {
  const [first] = checksWithDiagnostics(result).flatMap(({ findings }) => findings);
  return first && { kind: 'finding', message: first.message, place: { file: first.file, line: first.line } };
};

const mismatch: Source = ({ output }) => {
  const wrong = output.verdict === 'mismatch' ? output.compared?.find(isWrong) : undefined;
  return wrong && { kind: 'mismatch', message: comparedText(wrong) };
};

const changedOutput: Source = ({ baseline, output }) => {
  // A kernel that matches its reference has been put right, however much it differs from before.
  const wrong = output.verdict === 'match' ? undefined : baseline?.output?.compared?.find(isWrong);
  return (
    wrong && {
      kind: 'warning',
      message: comparedText(wrong, 'the baseline'),
      remedy: 'Check that the edit was meant to change the output.',
    }
  );
};

const offer: Source = ({ offers: [first] = [] }) => {
  if (!first) return undefined;
  const { action, reason, shown } = wordOffer(first, (path) => path);
  return { kind: 'offer', message: `${action} to get a launch.`, remedy: reason, code: shown };
};

const stepOf = (problem: Problem | undefined): NextStep | undefined =>
  problem && { kind: 'problem', message: problem.cause, remedy: problem.remedy };

const missingVerdict: Source = (result) =>
  stepOf(
    result.reference?.problem ??
      checksOf(result).find(({ verdict, isUnasked }) => verdict === 'inconclusive' && !isUnasked)?.problem,
  );

const warning =
  (applies: (warning: Warning) => boolean): Source =>
  ({ warnings }) => {
    const found = warnings.find(applies);
    return found && { kind: 'warning', message: found.message, remedy: found.remedy };
  };

const has = (each: Warning, effect: 'flaw' | 'doubt'): boolean => effectsOf([each], effect).length > 0;

const slowLine: Source = (result) => {
  const note = costliestNote(result);
  const [advice] = note?.advice ?? [];
  if (!note || !advice) return undefined;
  const { file, line, text } = note;
  return { kind: 'line', message: advice.sentence, remedy: advice.remedy, place: { file, line }, code: text };
};

const profile: Source = (result) => {
  const { roofline, resources } = result;
  const canProfile = !result.profile && resources?.staticSharedBytes !== undefined && !flawOf(result);
  if (!canProfile || !roofline || roofline.isCounting) return undefined;
  if (shareOf(roofline) === undefined || isNearLimit(roofline)) return undefined;
  return {
    kind: 'profile',
    message: "It is far from the hardware's limit.",
    remedy: 'Profile it to see where the time goes.',
  };
};

const FAULTS: readonly Source[] = [compileError, finding, mismatch];
const WITHOUT_TIME: readonly Source[] = [...FAULTS, offer, ({ problem }) => stepOf(problem)];
const WITH_TIME: readonly Source[] = [
  ...FAULTS,
  warning((each) => has(each, 'flaw')),
  changedOutput,
  warning((each) => has(each, 'doubt') && !ABOUT_MEASURING.includes(each.kind)),
  slowLine,
  missingVerdict,
  warning(({ kind }) => !ABOUT_MEASURING.includes(kind)),
  warning((each) => has(each, 'doubt')),
  offer,
  profile,
];

/** Undefined if nothing is known to be worth doing. */
export function nextStepOf(result: Result): NextStep | undefined {
  for (const source of result.timing ? WITH_TIME : WITHOUT_TIME) {
    const step = source(result);
    if (step) return step;
  }
  return undefined;
}
