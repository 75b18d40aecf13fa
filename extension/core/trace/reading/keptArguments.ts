import { MAX_ARGUMENT_BYTES, MAX_ARGUMENT_SETS } from '../limits';
import { memoise } from '../model';
import { parseArguments, type SliceArguments } from '../sliceArguments';
import { areEqual, ByteStore, hashOf } from './byteStore';
import { decodeUtf8 } from './names';

/** An argument's key, and where its text `"key": value` is. */
export interface Member {
  readonly key: string;
  readonly start: number;
  readonly end: number;
}

/** JSON has no such byte outside an escape. */
const SEPARATOR = Uint8Array.of(0);
/** A set that meets more than this many others with its hash gets a number each time that it comes. */
const MAX_TRIES = 8;

/** Numbers the distinct sets of the arguments that analyses need, and keeps their bytes. Set 0 is empty. */
export class KeptArguments {
  /** Whether any set was left out, because a limit had been reached. */
  hasLeftOut = false;
  private readonly kept = new ByteStore();
  /** Where each set starts, and then where the last ends. */
  private readonly starts = [0, 0];
  private readonly byHash = new Map<number, number>();

  idOf(bytes: Uint8Array, members: Member[]): number {
    const { kept, starts, byHash } = this;
    const start = kept.length;
    if (starts.length > MAX_ARGUMENT_SETS || start > MAX_ARGUMENT_BYTES) {
      this.hasLeftOut = true;
      return 0;
    }
    // PyTorch writes the same arguments in different orders.
    for (const member of members.sort((a, b) => Number(a.key > b.key) - Number(a.key < b.key))) {
      kept.add(bytes.subarray(member.start, member.end));
      kept.add(SEPARATOR);
    }
    const length = kept.length - start;
    let hash = hashOf(kept.view, start, kept.length);
    for (let tries = 0, id; tries < MAX_TRIES && (id = byHash.get(hash)) !== undefined; tries++, hash++) {
      if (
        starts[id + 1]! - starts[id]! !== length ||
        !areEqual(kept.view, start, kept.view, starts[id]!, length)
      )
        continue;
      kept.length = start;
      return id;
    }
    byHash.set(hash, starts.length - 1);
    return starts.push(kept.length) - 2;
  }

  parser(): (id: number) => SliceArguments {
    const { kept, starts } = this;
    return memoise((id) =>
      parseArguments(
        decodeUtf8(kept.bytes.subarray(starts[id], starts[id + 1]))
          .split('\0')
          .slice(0, -1),
      ),
    );
  }
}
