// Reads symbols in the Itanium C++ ABI's mangling piece by piece. ROCm leaves many names mangled,
// and a profiler may cut them anywhere, so nothing here needs a symbol to be whole or valid.

export interface Piece {
  /** A `mark` is structure, such as the start of a list or a reference to an earlier type. */
  readonly kind: 'name' | 'value' | 'lambda' | 'mark';
  /** The piece as C++ spells it. A name includes its namespaces. */
  readonly text: string;
  readonly end: number;
  /** How many levels of nesting it opens, or closes if negative. */
  readonly opens: number;
}

const TYPES: Readonly<Record<string, string>> = {
  ...{ b: 'bool', c: 'char', a: 'signed char', h: 'unsigned char', s: 'short', t: 'unsigned short' },
  ...{ i: 'int', j: 'unsigned int', l: 'long', m: 'unsigned long', x: 'long long', y: 'unsigned long long' },
  ...{ f: 'float', d: 'double', Dh: 'half', DF16_: '_Float16', DF16b: '__bf16' },
};

const NAME_LENGTH = /([LB]?)([1-9]\d{0,3})/y;
/** A literal, an enumeration's value, a lambda, a reference, an array's size, or one code. */
const CODE =
  /L([a-z])(n?\d+)E|E(n?\d+)E(?![a-z]{3})|Ul([^E]{0,60})E+(\d*)_|[ST][\dA-Z]{0,3}_|(?:A|Dv)\d+_|DF16[b_]|[DST][a-z]|_Z|[^]/y;

/** The names that follow each other at a position, each after its length, and where they end. */
export function mangledPath(symbol: string, start: number): { parts: string[]; end: number } {
  const parts: string[] = [];
  let end = start;
  for (;;) {
    NAME_LENGTH.lastIndex = end;
    const [, prefix, length] = NAME_LENGTH.exec(symbol) ?? [];
    if (length === undefined) return { parts, end };
    end = Math.min(NAME_LENGTH.lastIndex + Number(length), symbol.length);
    // `B` starts an ABI tag, which is no part of the name.
    if (prefix !== 'B') parts.push(symbol.slice(NAME_LENGTH.lastIndex, end));
  }
}

export function mangledPiece(symbol: string, start: number): Piece {
  const path = mangledPath(symbol, start);
  if (path.end > start) return { kind: 'name', text: path.parts.join('::'), end: path.end, opens: 0 };
  CODE.lastIndex = start;
  const [code = '', type, literal, enumerated, parameters, ordinal] = CODE.exec(symbol) ?? [];
  const end = start + code.length;
  const number = (literal ?? enumerated)?.replace('n', '-');
  if (number !== undefined) {
    const text = type === 'b' ? String(number !== '0') : number;
    return { kind: 'value', text, end, opens: enumerated === undefined ? 0 : -2 };
  }
  if (parameters === 'v')
    return { kind: 'lambda', text: `#${ordinal ? Number(ordinal) + 2 : 1}`, end, opens: 0 };
  if (parameters !== undefined) {
    const first = mangledPiece(parameters.replace(/^[NPRK]+/, ''), 0);
    return { kind: 'value', text: first.text, end, opens: 0 };
  }
  const builtIn = TYPES[code];
  if (builtIn !== undefined) return { kind: 'value', text: builtIn, end, opens: 0 };
  return { kind: 'mark', text: code, end, opens: code === 'E' ? -1 : Number(/^[INJXLZF]$/.test(code)) };
}
