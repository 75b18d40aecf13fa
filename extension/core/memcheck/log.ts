// Reads compute-sanitizer's text, for what is not taken from its records.

/** An allocation of `cudaMallocAsync` that was used outside its lifetime in stream order. */
export interface StreamRace {
  readonly kind: 'Use-after-free' | 'Use-before-alloc' | 'Free-before-alloc';
  readonly sizeBytes: number;
}

/** What lies around an address that is out of bounds. */
export interface AddressContext {
  readonly isInHeap: boolean;
  /** The distance from the nearest live allocation. */
  readonly distanceBytes: number | undefined;
}

/** The tool groups digits as the locale does. */
const numberIn = (text: string): number => Number(text.replace(/\D/g, ''));

export function streamRacesIn(log: string): StreamRace[] {
  const races = log.matchAll(
    /^=+ (Use-after-free|Use-before-alloc|Free-before-alloc) on allocation of size (\d[^a-z\n]*)bytes/gm,
  );
  return Array.from(races, ([, kind, size = '']) => ({
    kind: kind as StreamRace['kind'],
    sizeBytes: numberIn(size),
  }));
}

/** What the log says about each out-of-bounds address. */
export function addressContextsIn(log: string): Map<bigint, AddressContext> {
  const places = log.matchAll(/ (0x[\da-f]{1,16}) is out of bounds\n=+ +and is (.*)/g);
  return new Map(
    Array.from(places, ([, address = '0', place = '']) => {
      const distance = place.startsWith('inside') ? '0' : /^(\d[^a-z]*)bytes/.exec(place)?.[1];
      const distanceBytes = distance === undefined ? undefined : numberIn(distance);
      return [BigInt(address), { isInHeap: place.includes('device heap'), distanceBytes }];
    }),
  );
}
