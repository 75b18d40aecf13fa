import { delimiter, join } from 'node:path';
import { isFile } from './files';

export type Environment = Readonly<Record<string, string | undefined>>;

export function findOnPath(name: string, environment: Environment): string[] {
  return (environment.PATH ?? '')
    .split(delimiter)
    .filter((folder) => folder.startsWith('/'))
    .map((folder) => join(folder, name))
    .filter(isFile);
}
