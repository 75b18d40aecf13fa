// Keeps a captured launch for as long as the code and the data that made its arguments stay the same.
import { join } from 'node:path';
import * as z from 'zod/mini';
import type { Call } from '../../../core/call/call';
import { siteSchema } from '../../../core/protocol/runner';
import { indexPython, type PythonIndex } from '../../../core/python/kernels';
import { Failure } from '../../../core/result/failure';
import type { Dependency, Warning } from '../../../core/result/result';
import type { Services } from '../../gpu/services';
import { digestOf } from '../../store/cache';
import { stampOf, type Unsaved } from '../../system/files';
import type { PythonBenchmark } from './benchmark';
import { runUntilLaunch, type ProgramRequest } from './program';
import { areUnchanged, inputsOf, programInputsSchema, textOf } from './programInputs';
import { runnersOf } from './runners';

export interface TritonCapture extends Pick<Call, 'site' | 'command'> {
  readonly folder: string;
  /** Whether the buffer has unsaved changes that the command, which reads the disk, has not seen. */
  readonly isBehind: boolean;
  /** Whether the user asked for its program to be run. */
  readonly isApproved: boolean;
  readonly warnings: readonly Warning[];
  /** Where its result is kept. The first run saves it, if the kernels are still those that were captured. */
  readonly result: { readonly path: string; readonly isOfThisKernel: boolean };
}

const recordSchema = z.object({
  site: z.optional(z.extend(siteSchema, { text: z.string() })),
  inputs: programInputsSchema,
  isApproved: z.boolean(),
  /** The digest of the file's text when it was captured. */
  digest: z.optional(z.string()),
  /** Python's major and minor version, which a saved function's code is tied to. */
  python: z.string(),
  /** For a launch by `torch.compile`, which settles the grid and the constants: the decorators' digest. */
  decorators: z.optional(z.string()),
  zeros: z.optional(z.string()),
});

function digestOfDecorators(text: string, { kernels }: PythonIndex, qualifiedName: string): string {
  const named = kernels.filter((kernel) => kernel.qualifiedName === qualifiedName);
  return digestOf(named.map(({ start, nameSpan }) => text.slice(start, nameSpan.start)));
}

const zeroIndicesWarning = (name: string): Warning => ({
  kind: 'constant-input',
  message: `\`${name}\` has only zeros, as Inductor's made-up integers do. If they are indices, real ones touch more memory.`,
  remedy: 'Capture the kernel from your program, with `kernel-lens capture`.',
});

/** Finds the launch's line again after edits have moved it. */
function movedSite(
  { file, line, text }: { file: string; line: number; text: string },
  unsaved: Unsaved,
): TritonCapture['site'] {
  const alike = textOf(file, unsaved)
    .split('\n')
    .flatMap((each, i) => (each.trim() === text ? [i + 1] : []));
  return { file, line: alike.sort((a, b) => Math.abs(a - line) - Math.abs(b - line))[0] ?? line };
}

/** Takes the capture from the cache, or runs the program. A failure of the program is returned. */
export async function captureLaunch(
  services: Services,
  benchmark: PythonBenchmark,
  request: ProgramRequest,
  onRun: () => void,
): Promise<{ capture: (TritonCapture & { python: string }) | Failure; dependencies: Dependency[] }> {
  const { platform, cache } = services;
  const runners = runnersOf(services);
  const { source, kernel } = benchmark;
  const { command, python, offline } = request;
  // A command reads its files from the disk.
  const seen = command.words.length === 0 ? source.unsaved : undefined;
  const text = seen ? source.text : textOf(source.file, undefined);
  const index = seen ? source.index : indexPython(text);
  const { hostCode } = index;
  const decorators = digestOfDecorators(text, index, kernel.qualifiedName);
  const nth = source.kernels.filter(({ name }) => name === kernel.name).indexOf(kernel);
  const key = digestOf([
    'capture',
    source.file,
    kernel.qualifiedName,
    nth,
    hostCode,
    command,
    python,
    offline,
  ]);

  const programView = { unsaved: seen, environment: platform.environment };
  let entry = benchmark.command ? undefined : cache.read(key, recordSchema);
  if (
    !entry ||
    (entry.record.decorators ?? decorators) !== decorators ||
    !areUnchanged(entry.record.inputs, programView)
  ) {
    // A script that failed to reach the launch is run again only when its inputs have changed.
    const earlier = seen && !request.isApproved ? runners.failedScripts.get(key) : undefined;
    if (earlier && areUnchanged(earlier.inputs, programView))
      return { capture: earlier.failure, dependencies: earlier.inputs.dependencies };
    onRun();
    const ran = await cache.withScratch(async (scratch) => {
      const { saved, used } = await runUntilLaunch(platform, scratch, request);
      const inputs = inputsOf(used, command.words, source.file, programView);
      if (saved instanceof Failure) return { failure: saved, inputs };
      const textAt = ({ file, line }: { file: string; line: number }): string =>
        (file === source.file && seen ? source.text : textOf(file, seen)).split('\n')[line - 1]?.trim() ?? '';
      const site = saved.site && { ...saved.site, text: textAt(saved.site) };
      const record = {
        python: saved.python,
        site,
        inputs,
        isApproved: request.isApproved,
        digest: digestOf(text),
        zeros: saved.zeros,
        decorators: saved.isCompiled ? decorators : undefined,
      };
      cache.publish(scratch, key, record);
      // Captures are large, so the cache is pruned after each one.
      cache.prune();
      return { folder: cache.entryFolder(key), record };
    });
    if (ran.failure) {
      if (ran.failure.problem.kind === 'needs-launch') runners.failedScripts.set(key, ran);
      return { capture: ran.failure, dependencies: ran.inputs.dependencies };
    }
    entry = ran;
  }
  const { site, python: version, isApproved, inputs, digest, zeros } = entry.record;
  const hasOtherDecorators =
    entry.record.decorators !== undefined &&
    decorators !== digestOfDecorators(source.text, source.index, kernel.qualifiedName);
  const capture = {
    folder: entry.folder,
    python: version,
    site: site && movedSite(site, new Map([...source.unsaved, [source.file, source.text]])),
    command: seen ? undefined : [...command.words],
    isBehind: hostCode !== source.index.hostCode || hasOtherDecorators,
    isApproved,
    warnings: zeros === undefined ? [] : [zeroIndicesWarning(zeros)],
    result: { path: join(entry.folder, 'result.pt'), isOfThisKernel: digest === digestOf(source.text) },
  };
  // A command's own modules, such as its tests, are not among those that the kernel's file imports.
  const others = seen ? [] : inputs.modules.map(({ path }) => ({ file: path, stamp: stampOf(path) }));
  return { capture, dependencies: [...others, ...inputs.dependencies] };
}
