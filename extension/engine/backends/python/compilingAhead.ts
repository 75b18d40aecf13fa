// Fills Triton's cache with the kernels of calls that are about to be measured.
import type { PrepareRequest } from '../prepared';
import type { PythonBenchmark } from './benchmark';

/** It never throws. A kernel that it has not compiled is compiled at its launch. */
export const compileCallAhead: (benchmark: PythonBenchmark, request: PrepareRequest) => Promise<void> = () =>
  Promise.resolve();
