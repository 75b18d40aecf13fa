import type { Token } from '../source/tokens';
import { AnnotationError } from './errors';
import type { Typed } from './syntax';

const ESCAPES: Record<string, string> = { n: '\n', t: '\t', r: '\r', 0: '\0' };

/** An integer literal gives a bigint and a floating one a number. */
export function parseNumber(token: Token): Typed {
  const text = token.text.replaceAll("'", '').toLowerCase();
  const integer = /^(0x[\da-f]+|0b[01]+|0[0-7]*|[1-9]\d*)(?:u?l{0,2}|l{1,2}u)$/.exec(text)?.[1];
  if (integer !== undefined) {
    const value = BigInt(integer.replace(/^0(?=\d)/, '0o'));
    if (value >= 2n ** 64n) throw new AnnotationError(`${token.text} does not fit in 64 bits.`, token);
    const isLong = text.includes('l') || value >= 2n ** 32n;
    return {
      value,
      suffix: text.includes('u') ? (isLong ? 'ull' : 'u') : text.includes('l') ? 'll' : undefined,
    };
  }
  const decimal = /^((?:\d+\.\d*|\.\d+|\d+(?=e))(?:e[+-]?\d+)?)[fl]?$/.exec(text)?.[1];
  const [, whole, fraction = '', exponent] = /^0x([\da-f]+)\.?([\da-f]*)p([+-]?\d+)[fl]?$/.exec(text) ?? [];
  if (decimal === undefined && whole === undefined) {
    throw new AnnotationError(`${token.text} is not a number that C can read.`, token);
  }
  const value =
    whole === undefined
      ? Number(decimal)
      : parseInt(whole + fraction, 16) * 2 ** (Number(exponent) - 4 * fraction.length);
  return text.endsWith('f') ? { value: Math.fround(value), suffix: 'f' } : { value };
}

/** The text of a string or character literal. */
export function parseQuoted(token: Token): string {
  const body = /^(["'])((?:[^\\]|\\.)*)\1$/.exec(token.text)?.[2];
  if (body === undefined) throw new AnnotationError('This string needs a plain closing quote.', token);
  return body.replace(/\\(x[\da-fA-F]{1,2}|.)/g, (_, escape: string) =>
    escape.length > 1 ? String.fromCharCode(parseInt(escape.slice(1), 16)) : (ESCAPES[escape] ?? escape),
  );
}
