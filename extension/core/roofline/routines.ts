import { bodyAt } from '../compile/ptx';

export interface Instruction {
  /** The opcode's parts: `ld`, `global`, `f32`. */
  readonly parts: readonly string[];
  readonly operands: readonly string[];
}

export interface Routine {
  readonly parameters: readonly string[];
  readonly instructions: readonly Instruction[];
}

const NOT_CODE = /\/\/.*|\/\*[\s\S]*?\*\/|^\s*\.loc\b.*/gm;
const HEADER = /\.(?:entry|func)\s+(?:\([^)]*\)\s*)?([\w$]+)([^;{]*)\{/g;
/** Braces, labels and a guard may come before the opcode. */
const STATEMENT = /^(?:[\s{}]|[\w$]+\s*:(?!:))*(?:@\s*!?[%\w$]+\s+)?([a-z][\w.:]*(?:\s+\.[\w.:]+)*)(.*)$/s;
const OPERAND = /\[[^\]]*\]|\{[^}]*\}|\([^)]*\)|[^,\s][^,]*/g;

/** Reads a statement that has no comments and no semicolon. Undefined if it is a directive. */
export function readInstruction(statement: string): Instruction | undefined {
  const [, opcode, rest = ''] = STATEMENT.exec(statement) ?? [];
  if (opcode === undefined) return undefined;
  return { parts: opcode.split(/\s*\./), operands: (rest.match(OPERAND) ?? []).map((text) => text.trim()) };
}

const readInstructions = (body: string): Instruction[] =>
  body.split(';').flatMap((statement) => readInstruction(statement) ?? []);

/** The registers and symbols in an operand. */
export function namesIn(operand = ''): string[] {
  return operand.match(/(?<![\w$])[%$_a-z][\w$]*/gi) ?? [];
}

/** The kernel, then the functions that it reaches. It is empty if the PTX lacks the kernel. */
export function readRoutines(ptx: string, symbol: string): Routine[] {
  const code = ptx.replace(NOT_CODE, '');
  const headers = new Map(Array.from(code.matchAll(HEADER), (match) => [match[1], match]));
  const routines: Routine[] = [];
  const reached = new Set([symbol]);
  for (const name of reached) {
    const header = headers.get(name);
    if (!header) continue;
    const instructions = readInstructions(bodyAt(code, header.index + header[0].length));
    const declarations = (header[2] ?? '').matchAll(/\.param\b[^,)]*?([\w$]+)(?:\[\d*\])?\s*[,)]/g);
    routines.push({ parameters: Array.from(declarations, ([, parameter = '']) => parameter), instructions });
    for (const operand of instructions.flatMap(({ operands }) => operands)) {
      if (headers.has(operand)) reached.add(operand);
    }
  }
  return routines;
}

const KERNELS_KEPT = 8;

/** Caches an analysis, because a sweep asks about the same few kernels for each of its points. */
export function analysedOnce<T>(analyse: (routines: Routine[]) => T): (ptx: string, symbol: string) => T {
  const recent: { ptx: string; symbol: string; answer: T }[] = [];
  return (ptx, symbol) => {
    const index = recent.findIndex((entry) => entry.symbol === symbol && entry.ptx === ptx);
    const [known] = index < 0 ? [] : recent.splice(index, 1);
    const entry = known ?? { ptx, symbol, answer: analyse(readRoutines(ptx, symbol)) };
    recent.unshift(entry);
    recent.splice(KERNELS_KEPT);
    return entry.answer;
  };
}
