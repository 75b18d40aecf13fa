import { existsSync, readdirSync, statSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { globSync, isDynamicPattern } from 'tinyglobby';
import { mayHoldPythonKernels } from '../core/python/kernels';
import { Failure, messageOf } from '../core/result/failure';
import { fileKindOf, mayHoldKernels } from '../core/source/fileKinds';
import {
  overriddenName,
  readAnySource,
  subjectsOfOrigin,
  takesOverride,
  variableNamesOf,
  wantsLaunch,
  type AnySource,
  type AnySubject,
} from '../engine/anySubject';
import { readText } from '../engine/files';

const FOREIGN_FOLDERS = /^(?:\.|(?:node_modules|site-packages|CMakeFiles|__pycache__)$)/;

function holdsKernels(path: string): boolean {
  const kind = fileKindOf(path);
  try {
    if (kind === 'python') return mayHoldPythonKernels(readText(path));
    return kind === 'cpp' ? mayHoldKernels(readText(path)) : kind === 'cuda';
  } catch {
    // Nothing says that it has any, so it must not stop the search.
    return false;
  }
}

function filesIn(folder: string): string[] {
  const entries = readdirSync(folder, { withFileTypes: true }).sort((a, b) => (a.name < b.name ? -1 : 1));
  return entries.flatMap((entry) => {
    if (FOREIGN_FOLDERS.test(entry.name)) return [];
    const path = join(folder, entry.name);
    return entry.isDirectory() ? filesIn(path) : holdsKernels(path) ? [path] : [];
  });
}

/** A glob that a shell has not expanded. One that matches nothing stays, and is then said to be missing. */
function expanded(path: string): string[] {
  if (existsSync(path) || !isDynamicPattern(path)) return [path];
  const found = globSync(path, { expandDirectories: false }).filter(holdsKernels).sort();
  return found.length > 0 ? found : [path];
}

/** Reads the files, and under the folders the CUDA files and the C++ and Python files that may hold kernels. */
export function readSources(paths: readonly string[]): AnySource[] {
  const files = paths
    .flatMap(expanded)
    .map((path) => resolve(path))
    .flatMap((path) => {
      try {
        return statSync(path).isDirectory() ? filesIn(path) : [path];
      } catch {
        // Reading it gives the reason.
        return [path];
      }
    });
  return [...new Set(files)].map((file) => readAnySource(file));
}

export interface Selection {
  readonly kernel?: readonly string[];
  readonly case?: string;
  readonly set?: readonly string[];
  readonly origin?: AnySubject['origin'];
}

function choices(names: readonly (string | undefined)[], none: string): string {
  const distinct = [...new Set(names.filter((name) => name !== undefined))];
  return distinct.length === 0
    ? none
    : `Choose from: ${distinct.slice(0, 30).join(', ')}${distinct.length > 30 ? ', …' : '.'}`;
}

function nameIn(source: AnySource, text: string): string {
  try {
    return overriddenName(source, text);
  } catch (error) {
    throw new Failure('input', `Cannot read --set ${text}.`, messageOf(error));
  }
}

/** The kernels and cases that the options pick. Picking none is an error. */
export function selectSubjects(
  sources: readonly AnySource[],
  { kernel: wanted = [], case: caseName, set = [], origin }: Selection,
): AnySubject[] {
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

  const cases = kernels.flatMap(({ source, kernel }) => subjectsOfOrigin(source, kernel, origin, set));
  const subjects = cases.filter((subject) => caseName === undefined || subject.case.name === caseName);
  if (subjects.length === 0) {
    throw new Failure(
      'input',
      `There is no case named ${caseName ?? ''}.`,
      choices(
        cases.map((subject) => subject.case.name),
        'No annotation here has cases.',
      ),
    );
  }
  const unknown = names.find(
    (name) => !subjects.some((subject) => takesOverride(subject, name) || subject.case.errors.length > 0),
  );
  // An inferred launch is asked for the variable once it is known.
  if (unknown !== undefined && !subjects.every(wantsLaunch)) {
    const variables = subjects.flatMap(variableNamesOf);
    throw new Failure(
      'input',
      `No annotation here assigns ${unknown}.`,
      choices(variables, '--set changes a variable of a @bench comment.'),
    );
  }
  return subjects;
}
