import { memoise } from '../model';
import { KEPT_ARGUMENT_KEYS, parseArguments, type SliceArguments } from '../sliceArguments';
import { QUOTE } from './bytes';
import { decodeUtf8, Names } from './names';

/** Numbers the distinct sets of the arguments that analyses need, and keeps their text. */
export class KeptArguments {
  private readonly keys = new Names();
  private readonly sets = new Names();

  constructor() {
    for (const key of KEPT_ARGUMENT_KEYS) this.keys.ofText(key);
  }

  /** `members` has the start of each key, and then the end of the last value. */
  idOf(bytes: Uint8Array, members: readonly number[]): number {
    const kept: string[] = [];
    for (let i = 0; i + 1 < members.length; i++) {
      const start = members[i]!;
      const key = this.keys.ofBytes(bytes, start + 1, bytes.indexOf(QUOTE, start + 1));
      if (key > 0 && key <= KEPT_ARGUMENT_KEYS.length)
        kept.push(
          decodeUtf8(bytes.subarray(start, members[i + 1]))
            .trimEnd()
            .replace(/,$/, ''),
        );
    }
    return this.sets.ofText(kept.sort().join('\0'));
  }

  parser(): (id: number) => SliceArguments {
    const { texts } = this.sets;
    return memoise((id) => parseArguments((texts[id] ?? '').split('\0')));
  }
}
