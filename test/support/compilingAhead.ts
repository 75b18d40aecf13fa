// Sweeps with one process that compiles ahead, whatever the machine's cores and speed.
import { join } from 'node:path';
import { globSync } from 'tinyglobby';
import type { Benchmark, SweepPoint } from '../../extension/engine/backends/backend';
import { CompilerPool } from '../../extension/engine/backends/python/compilingAhead';
import type { Bench } from './bench';

const ONE_PROCESS = { mostProcesses: 1, compileMsPerProcess: 1e-6 };

/**
 * The file gets an empty cache for Triton. After the first point, the sweep waits until all others are compiled
 * ahead. `ahead` has the binaries in the cache at that moment, and `atEnd` those after the sweep.
 */
export async function sweepCompilingAhead(bench: Bench, name: string, text: string) {
  const cache = join(bench.folder, 'home', `triton-${name}`);
  const file = bench.write(name, `import os\nos.environ["TRITON_CACHE_DIR"] = "${cache}"\n${text}`);
  const binaries = () => globSync('*/*.cubin', { cwd: cache }).sort();
  const { benchmark, settings, folder } = bench.requestFor(file, {
    settings: { memcheck: false, countWork: false },
  });
  const compiled: Promise<void>[] = [];
  let ahead: string[] = [];

  const watched = ({ benchmark: own, at }: SweepPoint, index: number): SweepPoint => ({
    at,
    benchmark: {
      ...own,
      compileAhead(request) {
        request.scope.get(CompilerPool, () => new CompilerPool(request, ONE_PROCESS));
        return (compiled[index] = own.compileAhead!(request));
      },
      async prepare(request) {
        if (index === 1) ahead = await Promise.all(compiled).then(binaries);
        return own.prepare(request);
      },
    },
  });
  const swept: Benchmark = {
    ...benchmark,
    listPoints: async (request) => (await benchmark.listPoints(request)).map(watched),
  };
  const { results } = await bench.engine.sweep({ benchmarks: [swept], settings, folder });
  return { results, ahead, atEnd: binaries() };
}
