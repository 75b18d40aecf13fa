import { linkSync, mkdirSync, readdirSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { globSync } from 'tinyglobby';

/** Oldest first. */
export const recordFolders = (home: string) =>
  globSync('history/*/*/*', {
    cwd: home,
    absolute: true,
    onlyDirectories: true,
    ignore: ['history/scratch/**'],
  })
    .map((path) => path.replace(/\/$/, ''))
    .sort((a, b) => (a.split('/').at(-1)! < b.split('/').at(-1)! ? -1 : 1));

/** Gives a record so many older twins. */
export function multiplyRecord(folder: string, count: number): void {
  const files = readdirSync(folder);
  for (let i = 0; i < count; i++) {
    const twin = join(dirname(folder), `20200101T${String(i).padStart(9, '0')}Z-000000.40k`);
    mkdirSync(twin);
    for (const file of files) linkSync(join(folder, file), join(twin, file));
  }
}
