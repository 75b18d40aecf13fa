import { statSync } from 'node:fs';
import { LRUCache } from 'lru-cache';
import { isFile, stampOf } from './files';

interface Store<Key, Value> {
  get(key: Key): Value | undefined;
  set(key: Key, value: Value): unknown;
}

/** Gives a map's value for a key, which is computed and stored the first time. */
export function remember<Key, Value>(map: Store<Key, Value>, key: Key, compute: () => Value): Value {
  const value = map.get(key) ?? compute();
  map.set(key, value);
  return value;
}

/** File times are coarse, so a file that is fresher than this could change again unseen. */
const SETTLED_MS = 2000;

/** Makes a cache of what was read from the `max` files used last. A file is read again once it has changed. */
export function fileCache<Value>(max: number): (path: string, read: (stamp: string) => Value) => Value {
  const known = new LRUCache<string, { stamp: string; value: Value }>({ max });
  return (path, read) => {
    const stamp = stampOf(path);
    const entry = known.get(path);
    if (entry?.stamp === stamp) return entry.value;
    const isSettled = isFile(path) && Date.now() - statSync(path).ctimeMs > SETTLED_MS;
    const value = read(stamp);
    if (isSettled) known.set(path, { stamp, value });
    return value;
  };
}
