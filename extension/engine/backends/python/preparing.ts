// Finds a Python benchmark's launch and starts its runner. Without a GPU, it also compiles the call.
import { reportCall } from '../../../core/call/report';
import * as protocol from '../../../core/protocol/runner';
import { cancelled, Failure, problemOf } from '../../../core/result/failure';
import { OpenWorker, releaseIn } from '../../gpu/worker';
import { joined } from '../../store/dependencies';
import { mergeReports, type Preparation, type PrepareRequest } from '../prepared';
import type { PythonBenchmark } from './benchmark';
import { CompilerPool } from './compilingAhead';
import { withPythonLaunch } from './finding';
import { planOf } from './plan';
import { preparationOf, preparedCall, type FoundCall } from './prepared';
import { awaitRunner, runnersOf, whileLoading, type Runner, type StartingRunner } from './runners';
import { completeReport, dependenciesOf, launchOriginOf } from './session';
import { inspectString } from './stringKernels';

function needsLaunch({ kernel, inference }: PythonBenchmark): Failure {
  const remedy = kernel.language === 'triton' ? ', or capture it from a command or a test' : '';
  return new Failure(
    'needs-launch',
    `No launch was found for \`${kernel.name}\`. ${inference?.reason ?? 'It has no annotation.'}`,
    `Write its launch in a \`@bench\` comment above ${kernel.language === 'cuda' ? 'its string' : 'it'}${remedy}.`,
  );
}

async function startRunners(
  { kernel, case: target }: PythonBenchmark,
  request: PrepareRequest,
): Promise<StartingRunner> {
  const { services, role, recordTrace } = request;
  const runners = runnersOf(services);
  // Between the points of a sweep, the GPU worker still holds its buffers and the lock.
  if (role === 'point') await services.worker.release();
  if (role === 'single') await runners.discardIfOutdated();
  runners.announceStart(request);
  const starting = await runners.open('time', request);
  starting.child.resetLog();
  const isCall = target.launch !== undefined && !/^[\w.]+\[/.test(target.launch.text);
  // The profiler's runner imports PyTorch at the same time as the other.
  if (role === 'single' && !starting.offline && (recordTrace || isCall || kernel.isReport))
    runners
      .open('profile', request)
      .then(({ begin }) => begin())
      .catch(() => undefined);
  return starting;
}

/** Compiles the call in a runner that has no GPU, or was asked only for the report. */
async function inspect(found: FoundCall, runner: Runner, request: PrepareRequest): Promise<Preparation> {
  const { child, target, worker } = runner;
  const plan = planOf(found.benchmark, found.folder);
  const options = whileLoading(request.signal);
  let failure: unknown = worker;
  let inspected = found;
  request.onProgress?.('Compiling', 'compiling');
  try {
    const prepared = await child.call(protocol.prepare, { plan, forGraph: false }, options);
    const observation = await child.call(protocol.inspect, {}, options);
    const report = reportCall({ prepared, observation, target, origin: launchOriginOf(found.benchmark) });
    inspected = {
      ...found,
      observation,
      report: mergeReports(found.report, completeReport(report, found.benchmark, runner, observation)),
    };
  } catch (error) {
    // The code may fail only because it needs a real GPU, so the lack of one is reported instead.
    if (!(worker instanceof Failure) || problemOf(error).kind !== 'launch') failure = error;
  }
  const report = { ...inspected.report, dependencies: await dependenciesOf(found, child, request) };
  await releaseIn(child);
  return { ...preparationOf({ ...inspected, report }), failure };
}

export async function preparePython(given: PythonBenchmark, request: PrepareRequest): Promise<Preparation> {
  const { folder, signal, role } = request;
  let found: FoundCall = { benchmark: given, folder, report: {} };
  try {
    if (signal?.aborted) throw cancelled();
    const [error] = given.case.errors;
    if (error) throw error;
    await request.scope.find(CompilerPool)?.handOver(given);
    const starting = await startRunners(given, request);
    if (starting.offline && given.kernel.language === 'cuda')
      return await inspectString(found, await awaitRunner(starting, signal), request);
    const benchmark = await withPythonLaunch(given, request);
    const { hasLaunch } = benchmark.abilities();
    const report = {
      inference: benchmark.inference,
      dependencies: joined(benchmark.dependencies),
      ...(!hasLaunch && { suggestion: benchmark.annotationTemplate() }),
    };
    found = { benchmark, folder, report };
    if (!hasLaunch) throw needsLaunch(benchmark);

    const runner = await awaitRunner(starting, signal);
    const { versions, worker, target } = runner;
    const gpu = worker instanceof OpenWorker ? worker.gpu : undefined;
    const assumedGpu = gpu ? undefined : (target.standsFor ?? target.hardware?.name);
    found = { ...found, report: { ...report, environment: { python: versions, gpu, assumedGpu } } };
    if (!gpu) return await inspect(found, runner, request);
    const plan = planOf(benchmark, folder);
    return preparedCall({ ...found, plan, versions, gpu, skipsReference: role === 'baseline' });
  } catch (failure) {
    return { ...preparationOf(found), failure };
  }
}
