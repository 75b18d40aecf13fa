// What can be done with a Python call whose launch is known.
import type { CallFacts } from '../../../core/call/report';
import type { Gpu } from '../../../core/gpu/gpu';
import { boundedSources, type Code } from '../../../core/history/record';
import type { CallPlan, Observation } from '../../../core/protocol/runner';
import type { PythonVersions } from '../../../core/result/result';
import type { File } from '../../../core/source/preprocessor';
import type { StringCode } from '../cuda/extensions';
import { placedDiagnostics } from '../failures';
import type { Preparation, Prepared, Report } from '../prepared';
import { alternateCalls, identityOf, remadeTensors } from './alternation';
import type { PythonBenchmark } from './benchmark';
import { countableCall } from './countable';
import { confirmCallTime, followCall } from './followUp';
import { importedModules } from './imports';
import { tunedPlanOf } from './plan';
import { openCallSession, type Bursts } from './session';
import type { StreamTrial } from './streamTrial';
import { checkableCall, profilableCall } from './underTool';

const GUESSED_TYPES =
  'Its launch is inferred, so the guessed types and constants may be the cause. Correct the kernel, or write the launch above it.';

export interface FoundCall {
  readonly benchmark: PythonBenchmark;
  readonly folder: string;
  readonly report: Report;
  /** Present once the call has been compiled. */
  readonly observation?: Observation;
  /** The code of a kernel whose string a library has compiled. */
  readonly stringCode?: StringCode | undefined;
  /** The sources and headers of the extensions that it uses. */
  readonly extensionFiles?: readonly File[];
}

export interface ReadyCall extends FoundCall {
  readonly plan: CallPlan;
  readonly versions: PythonVersions;
  readonly gpu: Gpu;
  readonly skipsReference: boolean;
  /** Present once the call has been timed. */
  readonly facts?: CallFacts;
  /** Present if a trace was asked for. */
  readonly bursts?: Bursts;
  /** Present for a point of a sweep, unless it is a bare launch. */
  readonly streamTrial?: StreamTrial;
}

export interface PreparedCall extends Prepared {
  readonly call: ReadyCall;
}

function codeOf({
  benchmark: { source },
  folder,
  observation,
  stringCode,
  extensionFiles = [],
}: FoundCall): Code {
  const { symbol, ptx, binaryPath } = observation?.kernel ?? stringCode ?? {};
  const modules = [...importedModules(source, folder), ...extensionFiles].map(
    ({ path, text }) => [path, text] as const,
  );
  return { sources: boundedSources([[source.file, source.text], ...modules]), symbol, ptx, binaryPath };
}

export function preparationOf(call: FoundCall): Preparation {
  const { benchmark, report } = call;
  const suggestion = benchmark.inference?.annotation;
  return {
    benchmark,
    report,
    code: () => codeOf(call),
    // Whether a Triton kernel compiles depends on its arguments' types and its constexprs.
    explain: (problem) =>
      problem.kind === 'compile' && suggestion !== undefined
        ? { problem: { ...problem, remedy: GUESSED_TYPES }, suggestion }
        : {},
  };
}

export function preparedCall(call: ReadyCall): PreparedCall {
  const plan = tunedPlanOf(call);
  return {
    ...preparationOf(call),
    call,
    code() {
      const code = codeOf(call);
      // A later run of this plan must see the modules as they are now, whatever the disk has by then.
      const unsaved = {
        ...plan.source.unsaved,
        ...Object.fromEntries(Object.entries(code.sources).slice(1)),
      };
      const identity = call.facts && identityOf(call.facts);
      return { ...code, plan: { ...plan, source: { ...plan.source, unsaved } }, identity };
    },
    open: (request) => openCallSession(call, request),
    withoutReference({ problem, cause }) {
      const reference = { name: call.report.reference?.name ?? '', problem };
      const report = { ...call.report, reference, diagnostics: placedDiagnostics(cause) };
      return preparedCall({ ...call, report, skipsReference: true });
    },
    followUp: (measurement, request) => followCall({ ...measurement, prepared: preparedCall(call) }, request),
    confirmTime: (measurement, request) =>
      confirmCallTime({ ...measurement, prepared: preparedCall(call) }, request),
    alternate: (baseline, request) => alternateCalls(call, baseline, request),
    doubtsAbout: (baseline) => remadeTensors(plan, baseline),
    countable: (result) => countableCall(call, result),
    checkable: (services) => checkableCall(call, services),
    profilable: (services, result) => profilableCall(call, services, result),
  };
}
