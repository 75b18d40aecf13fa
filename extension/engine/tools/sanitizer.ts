import { statSync } from 'node:fs';
import { join } from 'node:path';
import type { Gpu } from '../../core/gpu/gpu';
import type { FindingContext } from '../../core/memcheck/findings';
import { toolArguments } from '../../core/memcheck/options';
import { judge, withErrors, withOversizedDescriptors } from '../../core/memcheck/verdict';
import { Failure, type Problem } from '../../core/result/failure';
import { checkSchema, type Check, type Tool } from '../../core/result/result';
import type { StageRequest } from '../gpu/services';
import { digestOf, type Cache } from '../store/cache';
import type { Limit } from '../system/child';
import { isFile, textIfPresent } from '../system/files';
import type { Platform } from '../system/platform';
import { runTool } from '../system/processes';
import type { Sanitizer } from './sanitizerChoice';
import { launchUnder, toolPath, type Launchable, type LaunchOrder } from './underTool';

/** What is run under the tool. */
export interface Checked {
  /** Whatever the verdict depends on. Without it, the verdict is not cached. */
  readonly identity: unknown;
  /** If present, a memcheck that finds nothing is inconclusive for this reason. */
  readonly doubt?: Problem | undefined;
  /** Memory errors that are known without the tool, as sentences. Memcheck reports them at the kernel. */
  readonly overruns?: readonly string[] | undefined;
  readonly launchableBy: (tool: Tool) => Launchable;
  /** How many of the grid's blocks run, if not all. */
  readonly blocks?: number | undefined;
  /** Present if the kernel uses shared memory. It gives the launch's first blocks, which suffice to show races. */
  readonly forRaces?: ((mostBlocks?: number) => Checked) | undefined;
  /** Gives the same launch with zeros in place of its random values. */
  readonly onZeros?: () => Checked;
}

export interface CheckRequest extends StageRequest, LaunchOrder, Omit<FindingContext, 'buffers'> {
  readonly tool: Tool;
  readonly sanitizer: Sanitizer;
  readonly checked: Checked;
  readonly gpu: Gpu;
}

function argumentsOf({ help }: Sanitizer, tool: Tool, scratch: string): string[] {
  const path = (name: string): string => toolPath(join(scratch, name));
  return toolArguments(help, tool, { xml: path('report.xml'), log: path('report.txt') });
}

/** Throws unless the tool takes memcheck's command line. It needs no GPU. */
export function tryArguments({ environment }: Platform, cache: Cache, sanitizer: Sanitizer): Promise<void> {
  return cache.withScratch(async (scratch) => {
    const args = [...argumentsOf(sanitizer, 'memcheck', scratch), '/bin/true'];
    const { output } = await runTool(sanitizer.path, args, { environment, timeoutMs: 30_000 });
    // The tool fails any program without CUDA, but it opens its log only after accepting its options.
    if (isFile(join(scratch, 'report.txt'))) return;
    throw new Failure(
      'machine',
      `${sanitizer.path} refuses the options of memcheck: ${output.trim().split('\n')[0] ?? ''}`,
      'Install that of CUDA 12 or 13, or set the sanitizer path.',
    );
  });
}

/** Runs a launch once under compute-sanitizer, in a worker of its own. Verdicts are cached. */
export async function runCheck(request: CheckRequest): Promise<Check> {
  const { tool, sanitizer, checked, gpu, kernel } = request;
  const { platform, cache } = request.services;
  const key = digestOf([
    argumentsOf(sanitizer, tool, ''),
    checked.identity,
    kernel,
    gpu.name,
    gpu.driverCudaVersion,
    sanitizer.path,
    sanitizer.help.version,
    statSync(sanitizer.path).mtimeMs,
  ]);
  const isCacheable = checked.identity !== undefined;
  const cached = isCacheable && cache.read(key, checkSchema);
  if (cached) return cached.record;

  return cache.withScratch(async (scratch) => {
    const { buffers, oversized, problem, output } = await launchUnder(
      [sanitizer.path, ...argumentsOf(sanitizer, tool, scratch)],
      checked.launchableBy(tool),
      limitOf(request),
      request,
    );
    if (problem?.kind === 'cancelled') throw Failure.of(problem);

    const read = (name: string): string => textIfPresent(join(scratch, name));
    const log = read('report.txt') || output;
    const found = judge({ tool, log, xml: read('report.xml'), output, problem }, { ...request, buffers });
    const judged =
      tool === 'memcheck'
        ? withOversizedDescriptors(withErrors(found, checked.overruns ?? [], kernel), oversized, kernel)
        : found;
    const isDoubted = tool === 'memcheck' && judged.verdict === 'clean' && checked.doubt;
    const check: Check = isDoubted ? { ...judged, verdict: 'inconclusive', problem: checked.doubt } : judged;
    if (found.verdict === 'inconclusive') platform.log(`${log.slice(0, 8192).trimEnd()}\n`);
    else if (isCacheable) await cache.withScratch((entry) => cache.publish(entry, key, check));
    return check;
  });
}

function limitOf({ tool, settings: { sanitizerTimeoutSeconds: seconds } }: CheckRequest): Limit {
  const failure = new Failure(
    'timeout',
    `The launch did not finish within ${seconds} s under ${tool}.`,
    "Check a smaller problem, or raise the sanitizer's time limit.",
  );
  return { ms: seconds * 1000, failure };
}
