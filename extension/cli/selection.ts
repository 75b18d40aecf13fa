import { Failure, messageOf } from '../core/result/failure';
import { readSource, type Benchmark, type Source } from '../engine';
import { printAside } from './output';
import { Search, type Root, type Unreadable } from './search';

/**
 * Reads the files, and the files under the folders that may hold kernels.
 * Whatever cannot be read in a folder is named on standard error, and left out.
 */
export function readSources(paths: readonly string[]): {
  sources: Source[];
  roots: Root[];
  unreadable: Unreadable[];
} {
  const { files, roots, unreadable } = new Search(paths);
  for (const { message } of unreadable) printAside(`error: ${message} Any kernels there are left out.\n`);
  return { sources: files.map((file) => readSource(file)), roots, unreadable };
}

/** Gives the `unreadable` field of a JSON document, which is absent if everything was read. */
export const listed = (unreadable: Unreadable[]): { unreadable?: Unreadable[] } =>
  unreadable.length > 0 ? { unreadable } : {};

export interface Selection {
  readonly kernel?: readonly string[];
  readonly case?: string;
  readonly set?: readonly string[];
  readonly instance?: string;
  readonly origin?: Benchmark['origin'];
}

function choices(names: readonly (string | undefined)[], none: string): string {
  const distinct = [...new Set(names.filter((name) => name !== undefined))];
  return distinct.length === 0
    ? none
    : `Choose from: ${distinct.slice(0, 30).join(', ')}${distinct.length > 30 ? ', …' : '.'}`;
}

function nameIn(source: Source, text: string): string {
  try {
    return source.backend.overriddenName(text);
  } catch (error) {
    throw new Failure('input', `Cannot read --set ${text}.`, messageOf(error));
  }
}

/** The kernels and cases that the options pick. Picking none is an error. */
export function selectBenchmarks(
  sources: readonly Source[],
  { kernel: wanted = [], case: caseName, set = [], origin, instance }: Selection,
): Benchmark[] {
  const names = sources.flatMap((source) => set.map((text) => nameIn(source, text)));
  const all = sources.flatMap((source) => source.kernels.map((kernel) => ({ source, kernel })));
  const named = (name: string): typeof all =>
    all.filter(({ kernel }) => [kernel.name, kernel.qualifiedName].includes(name));
  const kernels = wanted.length === 0 ? all : [...new Set(wanted.flatMap(named))];
  const missing = wanted.find((name) => named(name).length === 0);
  if (kernels.length === 0 || missing !== undefined) {
    const cause = missing === undefined ? 'No kernel was found.' : `There is no kernel named ${missing}.`;
    throw new Failure(
      'input',
      cause,
      choices(
        all.map(({ kernel }) => kernel.name),
        'Give a source file that defines a __global__ function, a Triton kernel or a function with a @bench comment.',
      ),
    );
  }

  const cases = kernels.flatMap(({ source, kernel }) => source.benchmarksOf(kernel, set, origin));
  const benchmarks = cases.filter((benchmark) => caseName === undefined || benchmark.case.name === caseName);
  if (benchmarks.length === 0) {
    throw new Failure(
      'input',
      `There is no case named ${caseName ?? ''}.`,
      choices(
        cases.map((benchmark) => benchmark.case.name),
        'No annotation here has cases.',
      ),
    );
  }
  const unknown = names.find(
    (name) =>
      !benchmarks.some((benchmark) => benchmark.takesOverride(name) || benchmark.case.errors.length > 0),
  );
  // A launch that has yet to be found checks the variable itself, later.
  if (unknown !== undefined && !benchmarks.every((each) => each.abilities().wantsLaunch)) {
    const variables = benchmarks.flatMap((each) => [...each.variables().keys()]);
    throw new Failure(
      'input',
      `No annotation here assigns ${unknown}.`,
      choices(variables, '--set changes a variable of a @bench comment.'),
    );
  }
  if (instance === undefined) return benchmarks;
  if (kernels.length > 1 && wanted.length === 0)
    throw new Failure('input', '--instance is for one kernel.', 'Name it with --kernel.');
  const inferred = benchmarks.flatMap((each) => (each.abilities().hasInstances ? { ...each, instance } : []));
  if (inferred.length === 0)
    throw new Failure('input', '--instance is for a kernel template, and this is none.', 'Leave it out.');
  if (inferred.some((benchmark) => benchmark.case.launch ?? (origin !== undefined && origin !== 'inferred')))
    throw new Failure(
      'input',
      '--instance is for a launch that is inferred, since an annotation or a capture names its own.',
      'Change the annotation, or add --origin inferred.',
    );
  return inferred;
}
