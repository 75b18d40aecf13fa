import { randomUUID } from 'node:crypto';
import { copyFileSync } from 'node:fs';

/**
 * Copies a library of the user's host code, and gives the copy's path. A copy is loaded with static variables of
 * its own. Those of an earlier load may hold the addresses of old buffers.
 */
export function copyLibrary(path: string): string {
  const copyPath = `${path}.${randomUUID()}`;
  copyFileSync(path, copyPath);
  return copyPath;
}
