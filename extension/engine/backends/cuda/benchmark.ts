import type { Capture } from '../../../core/capture/capture';
import { hasSameDeclaration } from '../../../core/capture/signature';
import { acceptsOverride, applyOverrides, parseOverride, type Case } from '../../../core/launch/annotation';
import { usesCapture } from '../../../core/launch/checking';
import type { Point } from '../../../core/launch/evaluator';
import { listPoints, pointFinder } from '../../../core/launch/points';
import { annotationTemplate } from '../../../core/launch/template';
import type { Inference, Setting } from '../../../core/result/result';
import type { Kernel } from '../../../core/source/kernels';
import { spell } from '../../../core/source/tokens';
import { nameAxes, placeOf } from '../../../core/sweep/axes';
import { BLOCK } from '../../../core/sweep/blockVariable';
import { hasAxes, suggestAxes } from '../../../core/sweep/suggestions';
import { Captures } from '../../store/captures';
import type { Combination } from '../../../core/tuning/space';
import type { Benchmark, IndexedPoint, SweepPoint } from '../backend';
import type { PrepareRequest } from '../prepared';
import { cudaEditsFor } from './applying';
import { CudaBuildContext } from './buildContext';
import { listLaunches } from './capture/listing';
import { findOffers } from './capture/offers';
import { wantsCudaLaunch, withCudaLaunch } from './launch/finding';
import { withFreeBlock } from './launch/foundLaunch';
import { prepareCuda } from './preparing';
import type { CudaSource } from './source';
import { withTunableLaunch } from './tunableLaunch';
import { proposeCudaAxes } from './tuningAxes';

/** What compiling a launch needs to know. */
export interface KernelCase {
  readonly source: CudaSource;
  readonly kernel: Kernel;
  readonly case: Case;
  /** The point of a sweep. The default is the first point that `where` keeps. */
  readonly point?: Point | undefined;
  readonly capture?: { readonly saved: Capture; readonly annotation?: string; readonly variables: Setting[] };
  readonly inference?: Inference | undefined;
  /** With an inferred launch, the code of the kernel and of all that it calls. */
  readonly reachedCode?: string | undefined;
}

export type CudaBenchmark = KernelCase & Omit<Benchmark, keyof KernelCase>;

async function pointsOf(benchmark: CudaBenchmark, request: PrepareRequest): Promise<SweepPoint[]> {
  const { source, kernel, case: target } = benchmark;
  const context = await CudaBuildContext.of(request);
  if (!target.launch || target.errors.length > 0) return [{ benchmark, at: {} }];
  const unit = context.unitOf(source, kernel);
  const points = await listPoints(target, context.target.limits, (questionnaire, macros) =>
    unit.compile(questionnaire, macros),
  );
  const names = nameAxes(kernel, target);
  return points.map(({ point, evaluator }) => ({
    benchmark: { ...benchmark, point },
    at: placeOf(names, point, evaluator),
  }));
}

async function indexedPointsOf(
  benchmark: CudaBenchmark,
  combinations: readonly Combination[],
  request: PrepareRequest,
): Promise<IndexedPoint[]> {
  const { source, kernel, case: target } = benchmark;
  const context = await CudaBuildContext.of(request);
  const unit = context.unitOf(source, kernel);
  const find = pointFinder(target, context.target.limits, (questionnaire, macros) =>
    unit.compile(questionnaire, macros),
  );
  const names = nameAxes(kernel, target);
  const points: IndexedPoint[] = [];
  for (const combination of combinations) {
    const { point, evaluator, ...rest } = await find(combination);
    const own: CudaBenchmark = { ...benchmark, point };
    points.push({ benchmark: own, at: placeOf(names, point, evaluator), ...rest });
  }
  return points;
}

export function cudaBenchmark(source: CudaSource, kernel: Kernel, target: Case): CudaBenchmark {
  return {
    source,
    kernel,
    case: target,
    language: 'cuda',
    abilities() {
      return {
        hasLaunch: this.case.launch !== undefined,
        wantsLaunch: wantsCudaLaunch(this),
        capturesFrom: 'program',
        hasInstances: kernel.templateParameters.length > 0,
        takesCapture: !this.case.launch || usesCapture(this.case),
      };
    },
    variables() {
      return new Map(Array.from(this.case.definitions, ([name, { value }]) => [name, spell(value.tokens)]));
    },
    assignments() {
      return Array.from(this.case.definitions, ([name, { value }]) => ({
        name,
        text: spell(value.tokens),
        start: value.start,
        end: value.end,
      }));
    },
    argumentVariables() {
      const { launch, definitions } = this.case;
      const names = new Set(launch?.args.flatMap(({ tokens }) => tokens.map(({ text }) => text)));
      for (const name of names)
        for (const { text } of definitions.get(name)?.value.tokens ?? []) names.add(text);
      return names;
    },
    takesOverride(name) {
      return acceptsOverride(withFreeBlock(this).case, name);
    },
    withOverrides(overrides) {
      const setsBlock = overrides.some((text) => parseOverride(text).name === BLOCK);
      const base = setsBlock ? withFreeBlock(this) : this;
      return { ...base, case: applyOverrides(base.case, overrides) };
    },
    hasAxes() {
      return hasAxes(this.case);
    },
    suggestAxes() {
      return suggestAxes(withFreeBlock(this).case);
    },
    annotationTemplate: (instance) => annotationTemplate(kernel, source.text, instance),
    fitsStoredCapture(environment) {
      const capture = new Captures(environment).find(source.file, kernel.qualifiedName);
      return capture !== undefined && hasSameDeclaration(capture, kernel);
    },
    findLaunch(request) {
      return withCudaLaunch(this, request);
    },
    findOffers(conditions, environment) {
      return findOffers(this, conditions, environment);
    },
    listLaunches(request) {
      return listLaunches(this, request);
    },
    pointsAt(combinations, request) {
      return indexedPointsOf(this, combinations, request);
    },
    withTunableLaunch(request) {
      return withTunableLaunch(this, request);
    },
    proposeAxes(request) {
      return proposeCudaAxes(this, request);
    },
    editsFor(winners, request) {
      return cudaEditsFor(this, winners, request);
    },
    listPoints(request) {
      return pointsOf(this, request);
    },
    prepare(request) {
      return prepareCuda(this, request);
    },
  };
}
