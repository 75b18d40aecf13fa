import { tokenize } from './tokens';

/** Whether a file declares `int main(`, outside its comments and strings. */
export function hasMain(text: string): boolean {
  const tokens = text.includes('main') ? tokenize(text).filter(({ kind }) => kind !== 'comment') : [];
  return tokens.some(
    ({ text: word }, i) =>
      word === 'main' && /^(?:int|auto)$/.test(tokens[i - 1]?.text ?? '') && tokens[i + 1]?.text === '(',
  );
}
