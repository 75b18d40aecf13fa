// Keeps a captured launch for as long as the code that made its arguments stays the same.
import * as z from 'zod/mini';
import { siteSchema } from '../../core/protocol/runner';
import { indexPython } from '../../core/python/kernels';
import { Failure } from '../../core/result/failure';
import { digestOf } from '../cache';
import { isFile, readText, type Unsaved } from '../files';
import type { Services } from '../workshop';
import { runUntilLaunch, type ProgramRequest } from './program';
import type { Capture, PythonSubject } from './subject';

const recordSchema = z.object({
  site: z.optional(z.extend(siteSchema, { text: z.string() })),
  files: z.array(z.object({ path: z.string(), digest: z.string() })),
  /** Its major and minor version, which a saved function's code is tied to. */
  python: z.string(),
});

function textOf(path: string, unsaved: Unsaved | undefined): string {
  return unsaved?.has(path) || isFile(path) ? readText(path, unsaved) : '';
}

/** An edit to a kernel moves the lines below it. */
function movedSite(
  { file, line, text }: { file: string; line: number; text: string },
  unsaved: Unsaved,
): Capture['site'] {
  const alike = textOf(file, unsaved)
    .split('\n')
    .flatMap((each, i) => (each.trim() === text ? [i + 1] : []));
  return { file, line: alike.sort((a, b) => Math.abs(a - line) - Math.abs(b - line))[0] ?? line };
}

/** From the cache, or else by running the program. `subject.command` always runs. */
export async function captureLaunch(
  { host, cache, runners }: Services,
  subject: PythonSubject,
  request: ProgramRequest,
  onRun: () => void,
): Promise<Capture & { python: string }> {
  const { source, kernel } = subject;
  const { command, python, offline } = request;
  // A command reads its files from the disk.
  const seen = command.words.length === 0 ? source.unsaved : undefined;
  const hostCode = seen ? source.index.hostCode : indexPython(textOf(source.file, undefined)).hostCode;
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

  let entry = subject.command ? undefined : cache.read(key, recordSchema);
  if (!entry?.record.files.every(({ path, digest }) => digestOf(textOf(path, seen)) === digest)) {
    // A script that does not get to the launch is not run again for every edit either.
    const earlier = runners.memory.get(key);
    if (earlier instanceof Failure && !subject.command && seen) throw earlier;
    onRun();
    entry = await cache.withScratch(async (scratch) => {
      const saved = await runUntilLaunch(host, scratch, request).catch((error: unknown) => {
        if (error instanceof Failure && error.problem.kind === 'needs-launch') runners.memory.set(key, error);
        throw error;
      });
      const textAt = ({ file, line }: { file: string; line: number }): string =>
        (file === source.file && seen ? source.text : textOf(file, seen)).split('\n')[line - 1]?.trim() ?? '';
      const record = {
        python: saved.python,
        site: saved.site && { ...saved.site, text: textAt(saved.site) },
        files: saved.files
          .filter((path) => path !== source.file)
          .map((path) => ({ path, digest: digestOf(textOf(path, seen)) })),
      };
      cache.publish(scratch, key, record);
      // Captures are large, so each one pays for the tidying.
      cache.prune();
      return { folder: cache.entryFolder(key), record };
    });
  }
  const { site } = entry.record;
  return {
    folder: entry.folder,
    python: entry.record.python,
    site: site && movedSite(site, new Map([...source.unsaved, [source.file, source.text]])),
    command: seen ? undefined : [...command.words],
    isBehind: hostCode !== source.index.hostCode,
  };
}
