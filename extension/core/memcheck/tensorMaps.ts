// Checks tensor maps against their buffers. The GPU keeps every access within the map, and the sanitizer
// sees none of them, so a map that fits its buffer is what makes them safe.
import type { Problem } from '../result/failure';
import { plural } from '../result/format';

/** The address is in decimal. */
interface Range {
  readonly address: string;
  readonly sizeBytes: number;
}

export interface MapVerdict {
  /** A sentence for each buffer that a map overruns. */
  readonly overruns: string[];
  /** Why the maps that the kernel uses could not all be checked. */
  readonly doubt?: Problem | undefined;
}

export const usesTensorMaps = (ptx: string): boolean => /\.tensor\b|\btensormap\./.test(ptx);

/** Whether the code changes a map on the GPU, where no recording sees it. */
export const changesTensorMaps = (ptx: string): boolean => /\btensormap\.replace\b/.test(ptx);

function doubtThat(cause: string, remedy: string): MapVerdict {
  return { overruns: [], doubt: { kind: 'input', cause: `Nothing was found, but ${cause}.`, remedy } };
}

/** A map's size is 0 if it is not known. */
export function judgeTensorMaps(
  ptx: string,
  maps: readonly Range[],
  buffers: readonly (Range & { readonly name: string })[],
): MapVerdict {
  if (!usesTensorMaps(ptx)) return { overruns: [] };
  const BY_HAND = "Compare each map's shape and strides with its buffer's.";
  if (changesTensorMaps(ptx))
    return doubtThat('the kernel changes a tensor map, so what that covers is unknown', BY_HAND);
  if (maps.length === 0)
    return doubtThat(
      'no tensor map was seen being encoded, so what the kernel reaches through one is unknown',
      'Call `cuTensorMapEncodeTiled` directly, or get it from `cudaGetDriverEntryPoint`.',
    );
  const placed = maps.map(({ address, sizeBytes }) => {
    const offsetIn = (buffer: Range): number => Number(BigInt(address) - BigInt(buffer.address));
    const buffer = buffers.find((each) => offsetIn(each) >= 0 && offsetIn(each) < each.sizeBytes);
    return buffer && sizeBytes > 0
      ? { name: buffer.name, extraBytes: offsetIn(buffer) + sizeBytes - buffer.sizeBytes }
      : undefined;
  });
  const overruns = placed.flatMap((map) =>
    map && map.extraBytes > 0
      ? `A tensor map reaches ${plural(map.extraBytes, 'byte')} past the end of \`${map.name}\`, so nothing stops the kernel's accesses there.`
      : [],
  );
  if (overruns.length === 0 && placed.includes(undefined))
    return doubtThat('a tensor map is interleaved, or lies in memory whose bounds are unknown', BY_HAND);
  return { overruns: [...new Set(overruns)] };
}
