import { readFileSync, writeFileSync } from 'node:fs';
import { groupBy } from '../../extension/core/aggregation';
import { applyEdits, type FileEdit } from '../../extension/core/tuning/applying/edits';
import type { Benchmark } from '../../extension/engine/backends/backend';
import type { PrepareRequest } from '../../extension/engine/backends/prepared';
import { Scope, type Services } from '../../extension/engine/gpu/services';
import type { Bench, BenchOptions } from './bench';

/** A file's benchmark with its launch, and a request on the services of the bench's engine. */
export async function withLaunch<Kind extends Benchmark>(bench: Bench, file: string, options?: BenchOptions) {
  const { benchmark, ...conditions } = bench.requestFor(file, options);
  const services = (bench.engine as unknown as { local: Services }).local;
  const request: PrepareRequest = { ...conditions, services, role: 'single', scope: new Scope() };
  return { benchmark: (await benchmark.findLaunch(request)) as Kind, request };
}

export function saveEdits(edits: readonly FileEdit[]): void {
  for (const [file, own] of groupBy(edits, (edit) => edit.file))
    writeFileSync(file, applyEdits(readFileSync(file, 'utf8'), own));
}
