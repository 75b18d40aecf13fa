// Chooses the sanitizer's tools for a launch, and runs them.
import { Failure, problemOf } from '../../core/result/failure';
import type { Check, Inference, Tool } from '../../core/result/result';
import { lineOf } from '../backends/backend';
import type { StageRequest } from '../gpu/services';
import type { Conditions } from '../system/conditions';
import { runCheck, type Checked, type CheckRequest } from '../tools/sanitizer';
import { chooseSanitizer } from '../tools/sanitizerChoice';
import type { Stages } from './assemble';
import { smallerLaunch, type SmallerLaunch } from './smallerLaunch';

/** How long racecheck's launch may take when the user has not asked for it. */
const UNASKED_SECONDS = 3;

const TOO_SLOW = new Failure(
  'timeout',
  `The launch takes over ${UNASKED_SECONDS} s under it.`,
  'Ask for racecheck to give it more time, or use a smaller problem.',
);

interface ToolRequest extends Omit<CheckRequest, 'sanitizer'> {
  readonly isUnasked: boolean;
  readonly inference: Inference | undefined;
  readonly findSmaller: () => Promise<SmallerLaunch | undefined>;
}

const pendingCheck = (tool: Tool): Check => ({ tool, verdict: 'pending', findings: [] });

/** One pending check for each tool that the settings or the request ask for. */
export function pendingChecks({ settings, tools = [] }: Conditions & { tools?: readonly Tool[] }): Check[] {
  return [...new Set<Tool>([...(settings.memcheck ? ['memcheck' as const] : []), ...tools])].map(
    pendingCheck,
  );
}

/** A launch that faults has no time, but memcheck can still find the line. */
export function hasFaulted({ measurement, preparation }: Stages): boolean {
  const failure = (measurement ?? preparation)?.failure;
  return failure instanceof Failure && failure.problem.kind === 'fault';
}

/**
 * Racecheck slows a block thousands of times. So one block is tried if several take too long, and then one
 * block of a smaller problem.
 */
async function briefRacecheck(request: CheckRequest & Pick<ToolRequest, 'findSmaller'>): Promise<Check> {
  const [few = request.checked, one = few] = [undefined, 1].map((blocks) =>
    request.checked.forRaces?.(blocks),
  );
  const within = async (checked: Checked, sanitizerTimeoutSeconds: number): Promise<Check> => {
    const settings = { ...request.settings, sanitizerTimeoutSeconds };
    return { ...(await runCheck({ ...request, settings, checked })), blocks: checked.blocks };
  };
  const ifInTime = async (checked: Checked): Promise<Check | undefined> => {
    const check = await within(checked, UNASKED_SECONDS / 2);
    return check.problem?.kind === 'timeout' ? undefined : check;
  };
  const withLeastWork = async (): Promise<Check> => {
    const smaller = await request.findSmaller();
    const least = smaller?.checked.forRaces?.(1);
    if (!smaller || !least) return within(one, UNASKED_SECONDS);
    return (await ifInTime(one)) ?? { ...(await within(least, UNASKED_SECONDS)), sizes: smaller.sizes };
  };
  const check = (one.blocks === few.blocks ? undefined : await ifInTime(few)) ?? (await withLeastWork());
  if (check.verdict !== 'inconclusive') return check;
  const problem = check.problem?.kind === 'timeout' ? TOO_SLOW.problem : check.problem;
  return { ...check, verdict: 'skipped', problem };
}

async function verdictOf(request: ToolRequest): Promise<Check> {
  const { services, settings, folder, gpu, signal, inference, isUnasked } = request;
  const sanitizer = await chooseSanitizer(
    { ...settings, folder },
    services.platform.environment,
    gpu,
    signal,
  );
  const { checked } = request;
  const checkOf = (launch: Checked): Promise<Check> =>
    (isUnasked ? briefRacecheck : runCheck)({ ...request, sanitizer, checked: launch });
  const check = await checkOf(checked);
  if (check.verdict !== 'errors' || !inference?.isFixed || !checked.onZeros) return check;
  // Only the buffers' values were guessed. A finding that also occurs on zeros does not depend on that guess.
  const { findings } = await checkOf(checked.onZeros());
  const isCertain = check.findings.some(({ file, line }) =>
    findings.some((other) => other.file === file && other.line === line),
  );
  return { ...check, ...(isCertain && { isCertain }) };
}

async function checkWith(request: ToolRequest): Promise<Check> {
  const { tool, isUnasked } = request;
  const check = await verdictOf(request).catch((error: unknown): Check => {
    const problem = problemOf(error);
    const cause =
      problem.kind === 'cancelled' ? 'It was cancelled, or gave way to a newer benchmark.' : problem.cause;
    const verdict = problem.kind === 'crash' && !isUnasked ? 'inconclusive' : 'skipped';
    return { tool, verdict, findings: [], problem: { ...problem, cause } };
  });
  return { ...check, ...(isUnasked && { isUnasked }) };
}

/**
 * Most of a tool's time goes to starting and ending its process, so racecheck's starts beside memcheck's, and
 * launches after it. It is dropped if memcheck finds errors or cannot finish.
 */
async function memcheckWithRaces(
  run: (tool: Tool, how: Partial<ToolRequest>) => Promise<Check>,
  signal: AbortSignal | undefined,
): Promise<{ memcheck: Check; racecheck: Promise<Check> | undefined }> {
  const dropping = new AbortController();
  let onLaunched = (): void => undefined;
  const launchesAfter = new Promise<void>((resolve) => (onLaunched = resolve));
  const running = run('memcheck', { onLaunched });
  const racecheck = run('racecheck', {
    isUnasked: true,
    launchesAfter,
    signal: AbortSignal.any([dropping.signal, ...(signal ? [signal] : [])]),
  });
  const memcheck = await running;
  const { verdict, problem } = memcheck;
  const hasRun = (verdict === 'clean' || verdict === 'inconclusive') && problem?.kind !== 'timeout';
  if (!hasRun) dropping.abort();
  onLaunched();
  if (!hasRun) await racecheck;
  return { memcheck, racecheck: hasRun ? racecheck : undefined };
}

/**
 * Runs the pending checks on a launch that was timed or has faulted. Racecheck follows memcheck unasked if the
 * kernel uses shared memory. `onStart` gets all the checks as each tool starts. The process that timed the launch is
 * left alone until `workerIsFree`. It never throws.
 */
export async function runChecks(
  stages: Stages,
  pending: readonly Check[],
  request: StageRequest,
  onStart: (checks: Check[]) => void,
  workerIsFree?: Promise<void>,
): Promise<Check[]> {
  const { benchmark, measurement } = stages;
  const isTimed = measurement?.report.timing !== undefined;
  const isWanted = pending.length > 0 && (isTimed || hasFaulted(stages));
  const checkable = isWanted ? measurement?.prepared.checkable?.(request.services) : undefined;
  if (!checkable || !measurement) return pending.map((check) => ({ ...check, verdict: 'skipped' }));
  const kernel = { file: benchmark.source.file, line: lineOf(benchmark) };
  const inference = measurement.prepared.report.inference;
  const run = (tool: Tool, how: Partial<ToolRequest> = {}): Promise<Check> =>
    checkWith({
      ...{ ...request, ...checkable, tool, kernel, inference },
      isUnasked: false,
      findSmaller: async () => {
        await workerIsFree;
        return smallerLaunch(measurement.prepared, request);
      },
      ...how,
    });
  const addsRacecheck =
    isTimed && checkable.checked.forRaces !== undefined && !pending.some(({ tool }) => tool === 'racecheck');
  const checks = [...pending];
  let started: Promise<Check> | undefined;
  for (const [i, { tool }] of checks.entries()) {
    onStart([...checks]);
    request.onProgress?.(`Running ${tool}`, 'checking');
    if (tool === 'memcheck' && addsRacecheck) {
      ({ memcheck: checks[i], racecheck: started } = await memcheckWithRaces(run, request.signal));
      if (started) checks.push(pendingCheck('racecheck'));
    } else {
      checks[i] = await (i >= pending.length && started ? started : run(tool));
    }
    if (tool !== 'memcheck' || checks[i].verdict !== 'errors') continue;
    onStart([...checks]);
    await workerIsFree;
    // A stray write may have hit the harness's own memory.
    checkable.discard();
  }
  return checks;
}
