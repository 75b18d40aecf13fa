// The values that a trace has beside its events. All are optional, so a malformed one is ignored.
import type { Gpu } from '../model';

export const HEADER_KEYS = ['deviceProperties', 'distributedInfo', 'host_name', 'kernelLens'];

export interface Header {
  /** By the GPU's number. */
  readonly gpus: ReadonlyMap<number, Gpu>;
  readonly rank: number | undefined;
  readonly worldSize: number | undefined;
  readonly hostName: string | undefined;
  readonly lostCount: number | undefined;
  readonly unprofiledWallUs: number | undefined;
}

function parse(text: string | undefined): unknown {
  try {
    return JSON.parse(text ?? '');
  } catch {
    return undefined;
  }
}

const fieldsOf = (value: unknown): Record<string, unknown> => Object(value) as Record<string, unknown>;
const positive = (value: unknown): number | undefined =>
  typeof value === 'number' && value > 0 && value < Infinity ? value : undefined;
const whole = (value: unknown): number | undefined =>
  typeof value === 'number' && Number.isSafeInteger(value) && value >= 0 ? value : undefined;

/** The optional keys are named as in `cudaDeviceProp`. Kineto writes no clocks and no bus width. */
function gpuOf(entry: unknown): Gpu[] {
  const fields = fieldsOf(entry);
  const { id, name } = fields;
  if (typeof id !== 'number' || typeof name !== 'string') return [];
  const [major, minor] = [whole(fields.computeMajor), whole(fields.computeMinor)];
  return [
    {
      id,
      name,
      computeCapability: major === undefined || minor === undefined ? undefined : { major, minor },
      smCount: positive(fields.numSms),
      memoryBytes: positive(fields.totalGlobalMem),
      clockKhz: positive(fields.clockRate),
      memoryClockKhz: positive(fields.memoryClockRate),
      memoryBusBits: positive(fields.memoryBusWidth),
    },
  ];
}

/** `kept` has the JSON of each of `HEADER_KEYS` that the file has. */
export function readHeader(kept: ReadonlyMap<string, string>): Header {
  const [devices, distributed, hostName, recording] = HEADER_KEYS.map((key) => parse(kept.get(key)));
  const gpus = Array.isArray(devices) ? devices.flatMap(gpuOf) : [];
  return {
    gpus: new Map(gpus.map((gpu) => [gpu.id, gpu])),
    rank: whole(fieldsOf(distributed).rank),
    worldSize: positive(whole(fieldsOf(distributed).world_size)),
    hostName: typeof hostName === 'string' ? hostName : undefined,
    lostCount: positive(fieldsOf(recording).lostCount),
    unprofiledWallUs: positive(fieldsOf(recording).unprofiledWallUs),
  };
}
