import { join, resolve } from 'node:path';
import { globSync, type FileSystemAdapter } from 'tinyglobby';

/**
 * The files below `start` that match a glob. `list` reads a folder, so that the caller decides what happens to
 * links and unreadable folders. The library would pass over both in silence.
 */
export function filesUnder(
  start: string,
  glob: string,
  list: (folder: string) => { name: string; isFolder: boolean }[],
): string[] {
  const readdirSync = (folder: string): object[] =>
    list(resolve(start, `./${folder}`)).map(({ name, isFolder }) => ({
      name,
      isFile: () => !isFolder,
      isDirectory: () => isFolder,
      isSymbolicLink: () => false,
    }));
  // `start` is not given as the working folder, in which the library would replace backslashes.
  const options = { cwd: '/', expandDirectories: false, fs: { readdirSync } as FileSystemAdapter };
  return globSync(glob, options).map((path) => join(start, path));
}
