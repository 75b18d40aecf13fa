import { homedir } from 'node:os';
import { delimiter, isAbsolute, join, resolve } from 'node:path';
import { Failure } from '../../core/result/failure';
import { isFile, reasonOf } from './files';

export type Environment = Readonly<Record<string, string | undefined>>;

export function findOnPath(name: string, environment: Environment): string[] {
  return (environment.PATH ?? '')
    .split(delimiter)
    .filter((folder) => folder.startsWith('/'))
    .map((folder) => join(folder, name))
    .filter(isFile);
}

const DEFAULTS = { cache: '.cache', data: '.local/share', state: '.local/state' };

/** One of the user's own folders: under KERNEL_LENS_HOME, or else where XDG puts its kind. */
export function homeFolder(environment: Environment, kind: keyof typeof DEFAULTS, name: string): string {
  const { KERNEL_LENS_HOME, HOME = homedir(), [`XDG_${kind.toUpperCase()}_HOME`]: given = '' } = environment;
  if (KERNEL_LENS_HOME) return resolve(KERNEL_LENS_HOME, name);
  return join(
    isAbsolute(given) ? given : join(HOME, DEFAULTS[kind]),
    'kernel-lens',
    kind === 'cache' ? '' : name,
  );
}

export function unwritableHome(path: string, error: unknown): Failure {
  const cause = `${path} cannot be written: ${reasonOf(error)}.`;
  return new Failure('machine', cause, 'Set KERNEL_LENS_HOME to a writable folder.');
}

/** Takes the setting's interpreter, or else the active environment's, `.venv`, or the first on PATH. */
export function chosenPython(
  pythonPath: string,
  folder: string,
  environment: Environment,
): string | undefined {
  const inside = (prefix: string | undefined): string[] => (prefix ? [join(prefix, 'bin/python')] : []);
  const candidates = pythonPath
    ? pythonPath.includes('/')
      ? [pythonPath, ...inside(pythonPath)]
      : findOnPath(pythonPath, environment)
    : [
        ...[environment.VIRTUAL_ENV, join(folder, '.venv'), environment.CONDA_PREFIX].flatMap(inside),
        ...['python3', 'python'].flatMap((name) => findOnPath(name, environment)),
      ];
  return candidates.find(isFile);
}
