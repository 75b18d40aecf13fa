// A `.nsys-rep` has no public format, so Nsight Systems itself converts it.
import { join } from 'node:path';
import { quote } from 'shell-quote';
import * as z from 'zod/mini';
import { Failure } from '../../../core/result/failure';
import { digestOf, type Cache } from '../../store/cache';
import type { Environment } from '../../system/environment';
import { isFile, realPathOf } from '../../system/files';
import { runTool } from '../../system/processes';
import { findNsys } from '../../tools/toolchain';
import { currentStamp } from '../fileStamp';
import type { TraceOrigin } from '../traceSource';

const EXPORT = 'export.sqlite';
const EXPORT_TIMEOUT_MS = 3_600_000;

/** Gives the path of the report's export, which is kept in the cache until the report changes. */
export async function exportReport(
  { path, isTrusted }: TraceOrigin,
  cache: Cache,
  environment: Environment,
): Promise<string> {
  const key = digestOf(['nsys', realPathOf(path), await currentStamp(path)]);
  const exported = join(cache.entryFolder(key), EXPORT);
  if (cache.read(key, z.object({})) && isFile(exported)) return exported;

  const command = `\`${quote(['nsys', 'export', '--type', 'sqlite', path])}\``;
  const needs = 'An Nsight Systems report has to be exported by `nsys`';
  if (!isTrusted)
    throw new Failure(
      'input',
      `${needs}, and nothing is run in an untrusted workspace.`,
      `Trust the workspace, or run ${command} and open the .sqlite file.`,
    );
  const nsys = findNsys(environment);
  if (nsys === undefined)
    throw new Failure(
      'machine',
      `${needs}, which was not found.`,
      `Run ${command} where it is installed, and open the .sqlite file.`,
    );

  await cache.withScratch(async (scratch) => {
    const target = join(scratch, EXPORT);
    const { succeeded, output } = await runTool(
      nsys,
      ['export', '--type', 'sqlite', '--output', target, path],
      {
        environment,
        folder: scratch,
        timeoutMs: EXPORT_TIMEOUT_MS,
      },
    );
    if (!succeeded || !isFile(target)) {
      const said = output.replace(/\s+/g, ' ').trim().slice(-300);
      throw new Failure(
        'input',
        `${nsys} could not export the report: ${said}`,
        `Run ${command} with the version that recorded it, or a newer one.`,
      );
    }
    cache.publish(scratch, key, {});
  });
  return exported;
}
