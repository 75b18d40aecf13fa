// Looks for the wrappers, tests and benchmarks that lead to a Triton kernel. It only reads files.
import { setImmediate as nextTurn } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { LRUCache } from 'lru-cache';
import type { Offer } from '../../../core/capture/offers';
import { tritonCallersOf, type TritonCallers } from '../../../core/capture/tritonCallers';
import { outlineOf, type Outline } from '../../../core/python/outline';
import { cancelled } from '../../../core/result/failure';
import type { File } from '../../../core/source/preprocessor';
import type { Conditions } from '../../system/conditions';
import { chosenPython, type Environment } from '../../system/environment';
import { filesMatching, rootOf } from '../../system/workspace';
import type { PythonBenchmark } from './benchmark';

const FILES_PER_TURN = 100;
const MAX_OFFERS = 3;
const MAX_TESTS = 4;
/** The plugin in runner/site, which is on a command's PYTHONPATH. */
const LARGEST_FIRST = ['-p', 'kernel_lens_largest_first'];

const outlines = new LRUCache<string, { text: string; outline: Outline }>({ max: 500 });

/** The last search, which serves again while only the bodies of kernels are edited. */
let last: { inputs: readonly string[]; callers: TritonCallers } | undefined;

async function rememberedOutline({ path, text }: File): Promise<Outline> {
  const known = outlines.get(path);
  if (known?.text === text) return known.outline;
  await nextTurn();
  const outline = outlineOf(text);
  outlines.set(path, { text, outline });
  return outline;
}

export async function findCallers(
  { source, kernel }: PythonBenchmark,
  { folder, signal }: Pick<Conditions, 'folder' | 'signal'>,
): Promise<TritonCallers> {
  const { file, text, unsaved } = source;
  const root = rootOf(file, folder);
  const files: File[] = [{ path: file, text }];
  let readCount = 0;
  for (const each of filesMatching({ root, listedSinceMs: performance.now() }, /import/, file, unsaved)) {
    if (each.path.endsWith('.py')) files.push(each);
    if (++readCount % FILES_PER_TURN === 0) await nextTurn();
    if (signal?.aborted) throw cancelled();
  }
  const [name = ''] = kernel.qualifiedName.split('.');
  const inputs = [
    root,
    file,
    name,
    source.index.hostCode,
    ...files.slice(1).flatMap((each) => [each.path, each.text]),
  ];
  if (last && isDeepStrictEqual(last.inputs, inputs)) return last.callers;
  const callers = await tritonCallersOf({ name, file }, files, root, rememberedOutline);
  last = { inputs, callers };
  return callers;
}

export async function findOffers(
  benchmark: PythonBenchmark,
  conditions: Conditions,
  environment: Environment,
): Promise<Offer[]> {
  if (benchmark.kernel.language !== 'triton' || benchmark.case.launch) return [];
  const python = chosenPython(conditions.settings.pythonPath, conditions.folder, environment) ?? 'python3';
  const { programs } = await findCallers(benchmark, conditions);
  return programs.slice(0, MAX_OFFERS).map(({ file, tests, wrapper }) => {
    const named = tests.slice(0, MAX_TESTS).map((test) => `${file}::${test}`);
    const words = tests.length > 0 ? ['-m', 'pytest', ...LARGEST_FIRST, ...named] : [file];
    return { kind: 'caller', file, wrapper, command: [python, ...words] };
  });
}
