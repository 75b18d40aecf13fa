import * as protocol from '../../../core/protocol/runner';
import {
  assignmentsOf,
  caseOfText,
  isReservedName,
  settingsOf,
  variablesOf,
  type PythonCase,
} from '../../../core/python/annotation';
import type { PythonKernel } from '../../../core/python/kernels';
import { hasPythonAxes, pythonTemplate, suggestPythonAxes } from '../../../core/python/suggesting';
import type { Combination } from '../../../core/tuning/space';
import type { CallOptions, Child } from '../../system/child';
import type { Benchmark, IndexedPoint, SweepPoint } from '../backend';
import type { PrepareRequest } from '../prepared';
import { pythonEditsFor } from './applying';
import type { TritonCapture } from './captures';
import { compileCallAhead } from './compilingAhead';
import { wantsPythonLaunch, withPythonLaunch } from './finding';
import { findOffers } from './offers';
import { hasOwnLaunch, planOf } from './plan';
import { preparePython } from './preparing';
import { awaitRunner, runnersOf, whileLoading } from './runners';
import type { PythonSource } from './source';
import { proposePythonAxes } from './tuningAxes';

export interface PythonBenchmark extends Benchmark {
  readonly source: PythonSource;
  readonly kernel: PythonKernel;
  readonly case: PythonCase;
  /** The point of a sweep, as an index into each axis. */
  readonly point?: readonly number[];
  readonly capture?: TritonCapture;
  /** Present for a kernel in a string that the file's script launches. */
  readonly script?: { readonly site: { readonly file: string; readonly line: number } };
}

function askRunner<Answer>(
  request: PrepareRequest,
  ask: (child: Child, options: CallOptions) => Promise<Answer>,
): Promise<Answer> {
  const runners = runnersOf(request.services);
  return runners.withCurrentBuilds('time', async () => {
    const { child } = await awaitRunner(await runners.open('time', request), request.signal);
    return ask(child, whileLoading(request.signal));
  });
}

async function pointsOf(benchmark: PythonBenchmark, request: PrepareRequest): Promise<SweepPoint[]> {
  if (benchmark.inference?.reason !== undefined) return [{ benchmark, at: {} }];
  const plan = planOf(benchmark, request.folder);
  const points = await askRunner(request, (child, options) => child.call(protocol.points, { plan }, options));
  return points.map(({ point, at }) => ({ benchmark: { ...benchmark, point }, at }));
}

async function indexedPointsOf(
  benchmark: PythonBenchmark,
  combinations: readonly Combination[],
  request: PrepareRequest,
): Promise<IndexedPoint[]> {
  const asked = {
    plan: planOf(benchmark, request.folder),
    combinations: combinations.map((each) => [...each]),
  };
  const points = await askRunner(request, (child, options) => child.call(protocol.pointsAt, asked, options));
  return points.map(({ point, ...rest }) => ({ benchmark: { ...benchmark, point }, ...rest }));
}

export function pythonBenchmark(
  source: PythonSource,
  kernel: PythonKernel,
  target: PythonCase,
): PythonBenchmark {
  return {
    source,
    kernel,
    case: target,
    language: kernel.language,
    abilities() {
      return {
        hasLaunch:
          hasOwnLaunch(this) || (this.capture ?? this.script ?? this.inference?.annotation) !== undefined,
        wantsLaunch: wantsPythonLaunch(this),
        isSweepOnly: kernel.isReport && !this.case.launch,
        capturesFrom: kernel.language === 'triton' ? 'script' : undefined,
        takesCapture: !this.case.launch,
      };
    },
    variables() {
      const texts = new Map(settingsOf(this.case).map(({ name, text }) => [name, text]));
      const inferred = caseOfText(this.inference?.annotation ?? '');
      const names = variablesOf({ statements: [...inferred.statements, ...this.case.statements] });
      return new Map(names.map((name) => [name, texts.get(name) ?? '']));
    },
    assignments() {
      return assignmentsOf(this.case);
    },
    takesOverride(name) {
      return isReservedName(name) || this.variables().has(name);
    },
    withOverrides(overrides) {
      // The launch is inferred again, and takes the values then.
      return { ...this, inference: undefined, overrides: [...(this.overrides ?? []), ...overrides] };
    },
    hasAxes() {
      return hasPythonAxes(kernel, this.case);
    },
    suggestAxes() {
      const annotation = this.inference?.annotation;
      return suggestPythonAxes(kernel, annotation === undefined ? this.case : caseOfText(annotation));
    },
    annotationTemplate: () => pythonTemplate(kernel),
    async findLaunch(request) {
      await runnersOf(request.services).discardIfOutdated();
      runnersOf(request.services).announceStart(request);
      return withPythonLaunch(this, request);
    },
    findOffers(conditions, environment) {
      return findOffers(this, conditions, environment);
    },
    pointsAt(combinations, request) {
      return indexedPointsOf(this, combinations, request);
    },
    proposeAxes(request) {
      return proposePythonAxes(this, request);
    },
    editsFor(winners, request) {
      return pythonEditsFor(this, winners, request);
    },
    listPoints(request) {
      return pointsOf(this, request);
    },
    compileAhead(request) {
      return compileCallAhead(this, request);
    },
    prepare(request) {
      return preparePython(this, request);
    },
  };
}
