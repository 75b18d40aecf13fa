// Finds the file of a kernel that `torch.compile` generated. The trace's path is untrusted, so it may only name
// a file that lies, and reads, like one in Inductor's cache.
import { Failure } from '../../../result/failure';

/** Inductor names a file by a hash, and its folder by the hash's second and third letters. */
const IN_CACHE = /\/(([a-z2-7]{2})\/c\2[a-z2-7]{49}\.py)$/;
/** An absolute path on this machine, without steps upwards or characters that steer a terminal. */
const PLAIN_PATH = /^(?:\/(?!\.\.?\/)[^/\\\p{C}]+)+$/u;
const MAX_PATH_LENGTH = 4096;
const KERNEL = /^@triton\.jit\b/m;

export interface GeneratedSource {
  readonly path: string;
  readonly line: number;
}

/** Where Inductor keeps its files by default, as its `cache_dir` decides. */
export function inductorCache(environment: Readonly<Record<string, string | undefined>>): string {
  const { TORCHINDUCTOR_CACHE_DIR: chosen, TMPDIR: temporary = '/tmp', LOGNAME, USER } = environment;
  return chosen ?? `${temporary}/torchinductor_${LOGNAME ?? USER ?? ''}`;
}

/** A trace from another machine may name a kernel that this one has in `cache`. `read` may throw. */
export function findGeneratedSource(
  recordedPath: string,
  cache: string,
  read: (path: string) => string,
): GeneratedSource {
  const isPlain = recordedPath.length <= MAX_PATH_LENGTH && PLAIN_PATH.test(recordedPath);
  const inCache = isPlain ? IN_CACHE.exec(recordedPath)?.[1] : undefined;
  const remedy =
    'Run the program on this machine with `TORCH_LOGS=output_code`, which prints where its kernels are.';
  if (inCache === undefined)
    throw new Failure('input', "The trace's path for this kernel is not one in Inductor's cache.", remedy);
  for (const path of [recordedPath, `${cache}/${inCache}`]) {
    let text: string;
    try {
      text = read(path);
    } catch {
      continue;
    }
    const start = text.search(KERNEL);
    if (start >= 0) return { path, line: text.slice(0, start).split('\n').length + 1 };
  }
  throw new Failure('input', `This machine has no generated kernel at ${recordedPath}.`, remedy);
}
