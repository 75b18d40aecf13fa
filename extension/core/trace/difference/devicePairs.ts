import type { Device, Trace } from '../model';
import { pairOf, SIDES, type Pair, type Side } from './difference';

export interface DevicePair extends Pair<Device> {
  /** False if the program hardly ran anything on these devices. */
  readonly isUsed: boolean;
}

export interface DevicePairs {
  readonly pairs: readonly DevicePair[];
  readonly notes: readonly string[];
}

/** A device is in use if it has this share of the busiest one's calls. A program often copies a little to GPU 0. */
const USED_SHARE = 0.05;

/** `GPU 0 (NVIDIA H100)` and `GPU 0 (AMD Instinct MI300X)` hold the same place in their machines. */
const placeOf = ({ name }: Device): string => name.replace(/ \(.*/s, '');

/** Pairs devices of the same number, and then the others in their order. */
export function pairDevices(traces: Pair<Trace>): DevicePairs {
  const left = pairOf((side) => new Set(traces[side].devices));
  const most = pairOf((side) =>
    traces[side].devices.reduce((count, { work }) => Math.max(count, work.length), 0),
  );
  const isUsed = (side: Side, { work }: Device): boolean => work.length >= USED_SHARE * most[side];
  const areUsedAlike = (older: Device, newer: Device): boolean =>
    isUsed('old', older) === isUsed('new', newer);
  const pairs: DevicePair[] = [];
  const pairWhere = (fits: (older: Device, newer: Device) => boolean): void => {
    for (const newer of left.new) {
      for (const older of left.old) {
        if (!fits(older, newer)) continue;
        pairs.push({ old: older, new: newer, isUsed: isUsed('new', newer) });
        left.old.delete(older);
        left.new.delete(newer);
        break;
      }
    }
  };
  pairWhere((older, newer) => placeOf(older) === placeOf(newer) && areUsedAlike(older, newer));
  pairWhere(areUsedAlike);
  const notes = SIDES.flatMap((side) =>
    Array.from(left[side], ({ name }) => `${name} of the ${side} trace has no counterpart, and is left out.`),
  );
  return { pairs, notes };
}
