import { MAX_ARGUMENT_CHARACTERS, MAX_ARGUMENT_SETS } from '../limits';
import { memoise } from '../model';
import { parseArguments, type SliceArguments } from '../sliceArguments';
import { Names } from './names';

/** JSON has no such character outside an escape. */
const SEPARATOR = '\0';

/** Numbers the distinct sets of the arguments that analyses need, and keeps their text. */
export class KeptArguments {
  /** Whether any set was left out, because a limit had been reached. */
  hasLeftOut = false;
  private readonly sets = new Names();
  private characters = 0;

  /** Each member is the text `"key": value`. */
  idOf(members: string[]): number {
    const { sets } = this;
    const known = sets.texts.length;
    if (known > MAX_ARGUMENT_SETS || this.characters > MAX_ARGUMENT_CHARACTERS) {
      this.hasLeftOut = true;
      return 0;
    }
    const text = members.sort().join(SEPARATOR);
    const id = sets.ofText(text);
    if (id === known) this.characters += text.length;
    return id;
  }

  parser(): (id: number) => SliceArguments {
    const { texts } = this.sets;
    return memoise((id) => (texts[id] ? parseArguments(texts[id].split(SEPARATOR)) : {}));
  }
}
