import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { afterAll } from 'vitest';

export interface Scratch {
  readonly folder: string;
  /** Gives the file's path. */
  readonly write: (name: string, content: string | Uint8Array) => string;
}

/** A folder that lasts for the tests of one file. */
export function scratchFolder(): Scratch {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), 'kernel-lens-test-')));
  afterAll(() => rmSync(folder, { recursive: true }));
  return {
    folder,
    write: (name, content) => {
      const path = join(folder, name);
      mkdirSync(dirname(path), { recursive: true });
      writeFileSync(path, content);
      return path;
    },
  };
}
