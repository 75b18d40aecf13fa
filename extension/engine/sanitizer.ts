import { readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import type { Gpu } from '../core/gpu/gpu';
import type { FindingContext, PlacedBuffer } from '../core/memcheck/findings';
import { judge } from '../core/memcheck/verdict';
import * as protocol from '../core/protocol/worker';
import { Failure, problemOf, type Problem } from '../core/result/failure';
import { checkSchema, type Check, type Tool } from '../core/result/result';
import type { Settings } from '../core/settings';
import type { Build } from './build';
import { digestOf, type Cache } from './cache';
import { Child, workerProgram, type CallOptions, type Program } from './child';
import { isFile } from './files';
import { acquireGpu, DRIVER_LIMIT } from './gpuWorker';
import type { Host } from './host';

/** Without padding, a write just past one buffer lands in the next and passes. */
const PADDING_BYTES = 65_536;

/** What is run under the tool. */
export interface Checked {
  /** Whatever the verdict depends on. Without it, the verdict is not cached. */
  readonly identity: unknown;
  readonly program: Program;
  /** Why a memcheck that finds nothing is not clean, if it is not. */
  readonly doubt?: Problem | undefined;
  /** What needs no lock on the GPU. */
  readonly load?: (child: Child, signal: AbortSignal | undefined) => Promise<void>;
  /** Adds to `buffers` even if it then fails. */
  readonly launch: (child: Child, options: CallOptions, buffers: PlacedBuffer[], tool: Tool) => Promise<void>;
}

export function checkedBuild(host: Host, { plan: timed, binaryDigest, replay }: Build): Checked {
  // The tool sees no bounds inside a mapping, so each allocation gets one of its own where it can.
  const plan = timed.addresses === 'preferred' ? { ...timed, addresses: undefined } : timed;
  return {
    identity: { ...plan, binaryPath: binaryDigest, doubt: replay?.doubt },
    doubt: replay?.doubt,
    program: workerProgram(host, 'measure'),
    launch: async (child, options, buffers, tool) => {
      const request = { plan, leaveEmptyUnwritten: tool === 'initcheck' };
      const { addresses } = await child.call(protocol.prepare, request, { ...options, limit: DRIVER_LIMIT });
      buffers.push(
        ...plan.allocations.map((allocation, i) => ({ ...allocation, address: BigInt(addresses[i] ?? 0) })),
      );
      await child.call(protocol.check, { survey: 'none' }, options);
    },
  };
}

export interface CheckRequest extends Omit<FindingContext, 'buffers'> {
  readonly tool: Tool;
  readonly sanitizer: string;
  readonly checked: Checked;
  readonly gpu: Gpu;
  readonly settings: Settings;
  readonly signal: AbortSignal | undefined;
}

function toolArguments(tool: Tool, scratch: string): string[] {
  // The tool expands % in these paths.
  const path = (name: string): string => join(scratch, name).replaceAll('%', '%%');
  return [
    ...['--tool', tool, '--xml', '--save', path('report.xml'), '--log-file', path('report.txt')],
    ...['--show-backtrace', 'device', '--target-processes', 'application-only'],
    ...(tool === 'memcheck' ? ['--padding', String(PADDING_BYTES), '--report-api-errors', 'no'] : []),
    // initcheck must see the harness write the inputs. To exclude, and not to select, can never skip the kernel.
    ...(tool === 'initcheck' ? [] : ['--kernel-name-exclude', 'kns=kl_harness_']),
  ];
}

/** Runs a launch once under compute-sanitizer, in a worker of its own. Verdicts are cached. */
export async function runCheck(host: Host, cache: Cache, request: CheckRequest): Promise<Check> {
  const { tool, sanitizer, checked, gpu, kernel } = request;
  const key = digestOf([
    toolArguments(tool, ''),
    checked.identity,
    kernel,
    gpu.name,
    gpu.driverCudaVersion,
    sanitizer,
    statSync(sanitizer).mtimeMs,
  ]);
  const isCacheable = checked.identity !== undefined;
  const cached = isCacheable && cache.read(key, checkSchema);
  if (cached) return cached.record;

  return cache.withScratch(async (scratch) => {
    const child = new Child({ ...host, log: () => undefined }, checked.program, [
      sanitizer,
      ...toolArguments(tool, scratch),
    ]);
    const { buffers, problem } = await launchOnce(child, request);
    if (problem?.kind === 'cancelled' || problem?.kind === 'timeout') await child.kill();
    else await child.stop();
    if (problem?.kind === 'cancelled') throw new Failure(problem.kind, problem.cause, problem.remedy);

    const read = (name: string): string =>
      isFile(join(scratch, name)) ? readFileSync(join(scratch, name), 'utf8') : '';
    const log = read('report.txt') || child.lastOutput;
    const judged = judge(
      { tool, log, xml: read('report.xml'), output: child.lastOutput, problem },
      { ...request, buffers },
    );
    const isDoubted = tool === 'memcheck' && judged.verdict === 'clean' && checked.doubt;
    const check: Check = isDoubted ? { ...judged, verdict: 'inconclusive', problem: checked.doubt } : judged;
    if (judged.verdict === 'inconclusive') host.log(`${log.slice(0, 8192).trimEnd()}\n`);
    else if (isCacheable) await cache.withScratch((entry) => cache.publish(entry, key, check));
    return check;
  });
}

async function launchOnce(
  child: Child,
  { tool, checked, settings, signal }: CheckRequest,
): Promise<{ buffers: PlacedBuffer[]; problem?: Problem }> {
  const seconds = settings.sanitizerTimeoutSeconds;
  const failure = new Failure(
    'timeout',
    `The launch did not finish within ${seconds} s under ${tool}.`,
    "Check a smaller problem, or raise the sanitizer's time limit.",
  );
  const buffers: PlacedBuffer[] = [];
  try {
    await child.call(protocol.open, { ordinal: settings.gpu }, { signal, limit: DRIVER_LIMIT });
    await checked.load?.(child, signal);
    await acquireGpu(child, signal, () => undefined);
    await checked.launch(child, { signal, limit: { ms: seconds * 1000, failure } }, buffers, tool);
    return { buffers };
  } catch (error) {
    return { buffers, problem: problemOf(error) };
  }
}
