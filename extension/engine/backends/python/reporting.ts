// Turns what the runner saw of a call into a report.
import { reportCall, type CallFacts } from '../../../core/call/report';
import { callWarnings } from '../../../core/call/warnings';
import type { CallOutcome } from '../../../core/protocol/runner';
import { constantInputWarnings } from '../../../core/result/constantInput';
import type { Dependency, Launch, Warning } from '../../../core/result/result';
import { launchWarnings, printingWarnings } from '../../../core/result/warnings';
import type { StageRequest } from '../../gpu/services';
import { joined } from '../../store/dependencies';
import type { Child } from '../../system/child';
import type { Report } from '../prepared';
import type { Description, Timed } from '../session';
import type { PythonBenchmark } from './benchmark';
import { followedFiles } from './imports';
import type { FoundCall } from './prepared';
import { runnersOf, type Runner } from './runners';

const LATER_LAUNCH =
  "A program's first launch is often a small check. Take a later one with `kernel-lens capture --launch N`, or write one in a `@bench` comment.";

const QUEUE_FULL: Warning = {
  kind: 'ungated',
  message: "The call could not be queued ahead, so the host's delays are in the samples.",
  remedy:
    'It waits for the GPU, allocates, or has over about 1,000 launches. The graph mode gives the time of the GPU alone.',
};

const UNSAVED: Warning = {
  kind: 'capture-outdated',
  message: 'The arguments come from the file as it is saved, without your changes outside the kernels.',
  remedy: 'Save it, and the command runs again.',
};

export const originOf = ({ capture, inference }: PythonBenchmark): Launch['origin'] =>
  capture ? 'captured' : inference ? 'inferred' : 'annotation';

/** The files that the search for the launch read, and those that the runner has read since. */
export async function dependenciesOf(
  { benchmark, folder }: FoundCall,
  child: Child,
  { services }: StageRequest,
): Promise<Dependency[] | undefined> {
  const read = await runnersOf(services).filesReadBy(child, followedFiles(benchmark.source, folder));
  return joined(benchmark.dependencies, read);
}

/** Adds what the capture and the compiler contribute. */
export function completeReport(
  report: Report,
  { capture }: PythonBenchmark,
  { versions, target }: Runner,
): Report {
  const { call, warnings = [] } = report;
  const compiler = { name: 'Triton' as const, version: versions.triton ?? '', arch: target.arch, flags: [] };
  return {
    ...report,
    call: call && { ...call, site: capture?.site, command: capture?.command },
    warnings: [...warnings, ...(capture?.isBehind ? [UNSAVED] : [])],
    environment: { compiler: call?.kernel === undefined ? undefined : compiler },
  };
}

export function describeCall(
  facts: CallFacts & Pick<Timed, 'timing'>,
  outcome: CallOutcome,
  benchmark: PythonBenchmark,
  runner: Runner,
): Description {
  const { prepared, observation, timing, origin, target } = facts;
  const { kernel } = observation;
  const report = reportCall(facts);
  const synchronises = observation.waits.length > 0;
  const isHostBound = timing.gated && timing.hostUs > timing.medianUs;
  const call = {
    ...report.call,
    peakBytes: outcome.peakBytes,
    synchronises,
    isHostBound,
    sideStreams: outcome.streams,
  };
  const geometry = prepared.isLaunch && kernel && { grid: kernel.grid };
  const warnings = (
    geometry ? launchWarnings({ geometry, limits: target.limits, unsetConstants: [], unusedMacros: [] }) : []
  ).map((warning) => (origin === 'captured' ? { ...warning, remedy: LATER_LAUNCH } : warning));
  const printing = printingWarnings(kernel?.ptx ?? '', runner.child.hasLogged);
  const tritonName = benchmark.kernel.language === 'triton' ? benchmark.kernel.name : undefined;
  return {
    report: completeReport({ ...report, call, warnings }, benchmark, runner),
    outputWarnings: (judgement) => [
      ...callWarnings(outcome, judgement, tritonName),
      ...judgement.warnings,
      ...constantInputWarnings(outcome.constantInput),
      ...printing,
    ],
    // A call that synchronises has a warning of its own.
    ungatedWarnings: synchronises ? [] : [QUEUE_FULL],
  };
}
