/** A variable at the top level of a PTX module. */
export interface PtxVariable {
  readonly symbol: string;
  readonly space: string;
  readonly sizeBytes: number;
  readonly itemBytes: number;
  /** The items of its initialiser. Trailing zeros may be left out. */
  readonly items: readonly string[] | undefined;
}

const VARIABLE =
  /^(?:\.(?:visible|weak) )?\.(global|const) (?:\.attribute\(\S+\) )?\.align \d+ \.[a-z](\d+) ([\w$]+)(?:\[(\d+)\])?(?: = \{?([^;}]*)\}?)?;/gm;

export function readVariables(ptx: string): PtxVariable[] {
  return Array.from(ptx.matchAll(VARIABLE), ([, space = '', bits, symbol = '', count = '1', items]) => ({
    symbol,
    space,
    sizeBytes: (Number(bits) / 8) * Number(count),
    itemBytes: Number(bits) / 8,
    items: items?.split(', '),
  }));
}

/**
 * The text from `start` to the brace that closes the body. Braces are counted, because inline assembly may
 * also put a closing brace at the start of a line.
 */
export function bodyAt(ptx: string, start: number): string {
  const brace = /[{}]/g;
  brace.lastIndex = start;
  for (let depth = 1, match; (match = brace.exec(ptx));) {
    depth += match[0] === '{' ? 1 : -1;
    if (depth === 0) return ptx.slice(start, match.index);
  }
  return ptx.slice(start);
}

/** What a kernel's attributes demand of a launch, and its code. */
export interface PtxEntry {
  readonly maxThreads: number | undefined;
  readonly requiredCluster: number[] | undefined;
  readonly code: string;
}

export function readEntry(ptx: string, symbol: string): PtxEntry {
  // A forward declaration may come first, and the definition is the last.
  const start = ptx.lastIndexOf(`.entry ${symbol}(`);
  const body = ptx.indexOf('{', start) + 1;
  const code = start < 0 ? '' : ptx.slice(start, body) + bodyAt(ptx, body);
  const sizes = (directive: string): number[] | undefined =>
    new RegExp(`^\\.${directive} (.+)$`, 'm').exec(code)?.[1]?.split(',').map(Number);
  return {
    maxThreads: sizes('maxntid')?.reduce((product, size) => product * size),
    requiredCluster: sizes('reqnctapercluster'),
    code,
  };
}

/** Where a kernel is defined, if the PTX has line information. */
export function placeOfEntry(ptx: string, symbol: string): { file: string; line: number } | undefined {
  const [, index, line] = /^\s*\.loc\s+(\d+) (\d+)/m.exec(readEntry(ptx, symbol).code) ?? [];
  const file = index && new RegExp(String.raw`^\s*\.file\s+${index} "([^"]*)"`, 'm').exec(ptx)?.[1];
  return file ? { file, line: Number(line) } : undefined;
}

/** The user's variables that the kernel names, itself or through the functions that it calls. */
export function variablesUsedBy(ptx: string, symbol: string): PtxVariable[] {
  const variables = readVariables(ptx).filter(
    ({ symbol: name }) => !/kl_answer_|^\$|^__unnamed_|^__cudart_|^_ZTV/.test(name),
  );
  return reachedAmong(variables, ptx, symbol);
}

/** The texts of the string literals that the kernel names, itself or through the functions that it calls. */
export function stringsUsedBy(ptx: string, symbol: string): string[] {
  const literals = readVariables(ptx).filter(({ symbol: name }) => name.startsWith('$str'));
  return reachedAmong(literals, ptx, symbol).map(({ items = [] }) =>
    items.map((byte) => (byte === '0' ? '' : String.fromCharCode(Number(byte)))).join(''),
  );
}

function reachedAmong(variables: readonly PtxVariable[], ptx: string, symbol: string): PtxVariable[] {
  if (variables.length === 0) return [];
  const bodies = new Map(
    variables.map(({ symbol: name, items }) => [
      name,
      items?.filter((item) => !/^\d/.test(item)).join(' ') ?? '',
    ]),
  );
  for (const { 0: head, 1: name = '', index } of ptx.matchAll(/\.func +(?:\([^)]*\) *)?([\w$]+)[^;{]*\{/g))
    bodies.set(name, bodyAt(ptx, index + head.length));
  bodies.set(symbol, readEntry(ptx, symbol).code);
  const reached = new Set([symbol]);
  for (const name of reached) {
    for (const [word] of (bodies.get(name) ?? '').matchAll(/[\w$]+/g))
      if (bodies.has(word)) reached.add(word);
  }
  return variables.filter((variable) => reached.has(variable.symbol));
}

/** The innermost name in a variable's symbol, for display. */
export function variableName(symbol: string): string {
  if (!symbol.startsWith('_Z')) return symbol;
  let name = symbol;
  const length = /\d+/g;
  for (let match; (match = length.exec(symbol));) {
    const end = length.lastIndex + Number(match[0]);
    if (end <= symbol.length) name = symbol.slice(length.lastIndex, end);
    length.lastIndex = end;
  }
  return name;
}
