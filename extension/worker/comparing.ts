import { isFloat, readScalar, scalarBytes } from '../core/compile/scalars';
import type { NamedLanes } from '../core/launch/plan';
import { TOTALS, type Differences, type Limits, type Part, type Totals } from '../core/protocol/outputs';
import { addon, NATIVE_SCALARS, type GpuHandle, type Region } from './addon';
import type { Regions } from './buffers';

const FLOAT_BYTES = 4;

/** Copies of one buffer as each side leaves it. Its fields may each be a part. */
export interface Versions {
  readonly elementBytes: number;
  readonly actual: Region;
  readonly expected: Region;
  /** The buffer's contents before the launch. Absent if it held poison or zeros. */
  readonly initial: Region | undefined;
  /** Whether the side that gave `expected` wrote to it. */
  readonly isWritten: boolean;
  readonly facts?: Pick<Part, 'blank' | 'digest' | 'expectedDigest'>;
}

/** Compares one part of every element, on the device. */
export class ComparedPart {
  readonly part: Part;
  private movement: Region | undefined;

  constructor(
    private readonly gpu: GpuHandle,
    private readonly versions: Versions,
    private readonly lanes: NamedLanes,
  ) {
    const { name, scalar } = lanes;
    const count = Math.floor(versions.actual.sizeBytes / versions.elementBytes) * lanes.lanes;
    this.part = {
      name,
      scalar,
      expectedScalar: scalar,
      count,
      isWritten: versions.isWritten,
      ...versions.facts,
    };
  }

  compare(limits: Limits): Differences {
    const { actual, expected, initial } = this.versions;
    const totals = this.totalsOf(actual, expected, undefined, limits);
    const index = -totals.negatedFirstIndex + 0;
    const first =
      totals.mismatchCount > 0
        ? { index, actual: this.valueIn(actual, index), expected: this.valueIn(expected, index) }
        : undefined;
    return { totals, hasInitial: initial !== undefined, first };
  }

  /** `again` has the output of another run of the side that `first` names. */
  noteMovement(again: Region, first: 'actual' | 'expected', limits: Limits, memory: Regions): Totals {
    if (!this.movement) {
      this.movement = memory.allocate(FLOAT_BYTES * this.part.count);
      addon.set(this.gpu, this.movement, 0);
    }
    const { actual, expected } = this.versions;
    return first === 'expected'
      ? this.totalsOf(again, expected, actual, limits)
      : this.totalsOf(again, actual, expected, limits);
  }

  private totalsOf(actual: Region, expected: Region, rival: Region | undefined, limits: Limits): Totals {
    const { scalar, lanes, offsetBytes } = this.lanes;
    const found = addon.compare(this.gpu, actual, {
      ...{ strideBytes: this.versions.elementBytes, offsetBytes, lanes, ...limits },
      scalar: NATIVE_SCALARS[scalar],
      isSigned: scalar.startsWith('i'),
      expected: expected.address,
      initial: this.versions.initial?.address ?? 0n,
      movement: this.movement?.address ?? 0n,
      rival: rival?.address ?? 0n,
    });
    const bounded = found.map((value) => Math.max(Math.min(value, Number.MAX_VALUE), -Number.MAX_VALUE));
    return Object.fromEntries(TOTALS.map((name, i) => [name, bounded[i]])) as Totals;
  }

  private valueIn({ address }: Region, index: number): string {
    const { scalar, lanes, offsetBytes } = this.lanes;
    const bytes = new Uint8Array(scalarBytes(scalar));
    const at =
      Math.floor(index / lanes) * this.versions.elementBytes + offsetBytes + (index % lanes) * bytes.length;
    addon.read(this.gpu, { address: address + BigInt(at), sizeBytes: bytes.length }, bytes);
    if (isFloat(scalar) && bytes.every((byte) => byte === 0xff)) return 'unwritten (NaN)';
    const value = readScalar(new DataView(bytes.buffer), 0, scalar);
    return String(isFloat(scalar) && scalar !== 'f64' ? Number(Number(value).toPrecision(8)) : value);
  }
}
