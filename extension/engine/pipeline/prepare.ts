import type { Benchmark } from '../backends/backend';
import { logUnexpected } from '../backends/failures';
import type { Preparation, PrepareRequest } from '../backends/prepared';

/** Prepares a benchmark, and logs a failure that is a defect in Kernel Lens. */
export async function prepare(benchmark: Benchmark, request: PrepareRequest): Promise<Preparation> {
  const preparation = await benchmark.prepare(request);
  logUnexpected(request.services.platform, preparation.failure);
  return preparation;
}
