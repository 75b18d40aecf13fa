// Builds a result from the outputs of a run's stages. Nothing here has side effects.
import { AnnotationError } from '../../core/expression/errors';
import { annotationDiagnostic } from '../../core/launch/checking';
import { problemOf, type Problem } from '../../core/result/failure';
import { discardFailedGuess } from '../../core/result/guess';
import type { Check, Result } from '../../core/result/result';
import { Secrets } from '../../core/result/secrets';
import { flawOf, wordResult } from '../../core/result/wording';
import { computeRoofline, type CountedFacts, type RooflineFacts } from '../../core/roofline/limit';
import { rooflineWarnings, workWarnings } from '../../core/roofline/warnings';
import { lineOf, type Benchmark } from '../backends/backend';
import { placedDiagnostics } from '../backends/failures';
import type { Measurement } from '../backends/measure';
import { mergeReports, type Preparation, type Report } from '../backends/prepared';
import type { StageRequest } from '../gpu/services';

/** The outputs of the stages that have run so far. */
export interface Stages
  extends Pick<Result, 'createdAt' | 'point' | 'baseline' | 'profile' | 'history' | 'offers'>, CountedFacts {
  readonly benchmark: Benchmark;
  /** Masks the secrets of the run's environment, flags and command. */
  readonly secrets: Secrets;
  readonly preparation?: Preparation;
  readonly measurement?: Measurement;
  readonly checks?: readonly Check[];
}

export function firstStages(benchmark: Benchmark, { services, settings }: StageRequest): Stages {
  const secrets = new Secrets(services.platform.environment);
  // A message may quote these although the result has no field with them.
  secrets.inWords([...settings.flags, ...settings.defines.map((define) => `-D${define}`)]);
  secrets.inWords([...(benchmark.command?.words ?? []), ...(benchmark.command?.args ?? [])]);
  return { benchmark, secrets, createdAt: new Date().toISOString(), isCounting: settings.countWork };
}

/** The preparation with all that measuring has added to it. */
export const latestPreparation = ({ measurement, preparation }: Stages): Preparation | undefined =>
  measurement?.prepared ?? preparation;

const STATUS_OF: Partial<Record<Problem['kind'], Result['status']>> = {
  'needs-launch': 'needs-launch',
  machine: 'not-timed',
};

function failureReport(error: unknown, preparation: Preparation): Report {
  const { source, case: target, inference } = preparation.benchmark;
  const { capture, diagnostics = [] } = preparation.report;
  if (!(error instanceof AnnotationError)) {
    const problem = problemOf(error);
    return {
      status: STATUS_OF[problem.kind] ?? 'failed',
      problem,
      diagnostics: [...placedDiagnostics(error), ...diagnostics],
      ...preparation.explain?.(problem),
    };
  }
  // The text of a launch that was found stands in no file, so its error has no place.
  if ((inference?.annotation ?? capture?.annotation) !== undefined)
    return { status: 'failed', problem: { kind: 'launch', cause: error.message, remedy: '' } };
  const errors = target.errors.includes(error) ? target.errors : [error];
  const cause = `The annotation has an error on line ${source.lines.lineOf(error.span.start)}.`;
  return {
    status: 'failed',
    problem: { kind: 'input', cause, remedy: error.message },
    diagnostics: [
      ...errors.map((each) => annotationDiagnostic(each, source.file, source.lines)),
      ...diagnostics,
    ],
  };
}

function withRoofline(result: Result, facts: RooflineFacts | undefined, counting: CountedFacts): Result {
  const roofline = facts && computeRoofline(facts, counting);
  if (!roofline) return result;
  const warnings = [
    ...result.warnings,
    ...rooflineWarnings(roofline, facts.hardware?.l2Bytes ?? 0),
    ...(counting.counts ? workWarnings(roofline, counting.counts, facts) : []),
  ];
  return { ...result, roofline, warnings };
}

/** All that the stages found, before anything is withheld or worded. */
export function combine(stages: Stages): Result {
  const {
    benchmark,
    secrets,
    preparation: given,
    measurement,
    checks = [],
    counts,
    sharedWork,
    sharedWriteBackUs,
    isCounting,
    ...fields
  } = stages;
  const preparation = measurement?.prepared ?? given;
  const failure = (measurement ?? given)?.failure;
  const empty: Result = {
    kernel: benchmark.kernel.name,
    case: benchmark.case.name,
    file: benchmark.source.file,
    line: lineOf(benchmark),
    ...fields,
    ...(counts && { counts }),
    status: 'not-timed',
    message: '',
    diagnostics: [],
    variables: {},
    memcheck: checks.find(({ tool }) => tool === 'memcheck') ?? {
      tool: 'memcheck',
      verdict: 'skipped',
      findings: [],
    },
    checks: checks.filter(({ tool }) => tool !== 'memcheck'),
    output: { verdict: 'unchecked' },
    warnings: [],
    environment: {},
  };
  const failed = preparation && failure !== undefined ? failureReport(failure, preparation) : undefined;
  const reports = [preparation?.report, measurement?.report, failed];
  const { rooflineFacts, ...result } = reports.reduce<Result & Report>(mergeReports, empty);
  const counting = {
    counts,
    sharedWork,
    sharedWriteBackUs,
    isCounting: isCounting && result.timing !== undefined,
  };
  return secrets.copy().inResult(withRoofline(result, rooflineFacts, counting));
}

/** The warnings which say that the output matches, but not on other inputs or in a later call. */
const MATCHES_ONLY_HERE = ['other-inputs-differ', 'second-call-differs'];

/** Removes the ratios of a launch that is wrong, or is not yet known to be right. */
function withoutUnprovenRatios(result: Result): Result {
  const matchesOnlyHere = result.warnings.some(({ kind }) => MATCHES_ONLY_HERE.includes(kind));
  if (!flawOf(result) && !matchesOnlyHere && result.output.verdict !== 'pending') return result;
  const { reference, baseline } = result;
  const { kind = 'previous', name = '', createdAt, changes = [], diff = [] } = baseline ?? {};
  return {
    ...result,
    reference: reference && { ...reference, speedup: undefined, verdict: undefined },
    baseline: baseline && { kind, name, createdAt, changes, diff, verdict: 'unclear', notes: [] },
  };
}

export function assemble(stages: Stages): Result {
  const result = withoutUnprovenRatios(discardFailedGuess(combine(stages)));
  return { ...result, message: wordResult(result).headline };
}
