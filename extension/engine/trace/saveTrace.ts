import { randomUUID } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { digestOf, fileNameOf, type Cache } from '../store/cache';

/** Each recording has its own entry, since an earlier one may be open. */
export async function saveTrace(cache: Cache, kernel: string, trace: object): Promise<string> {
  const key = digestOf(randomUUID());
  const name = `${fileNameOf(kernel)}.trace.json`;
  await cache.withScratch((scratch) => {
    writeFileSync(join(scratch, name), JSON.stringify(trace));
    cache.publish(scratch, key, { trace: name });
  });
  return join(cache.entryFolder(key), name);
}
