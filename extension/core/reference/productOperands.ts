// Reads from a kernel's PTX whether its tensor cores multiply only values that it has loaded. If it computes a
// factor first, as attention does its probabilities, that factor is rounded however short the inputs are.

interface Instruction {
  readonly opcode: string;
  readonly operands: readonly string[];
  readonly label: string | undefined;
}

const PRODUCT = /^(?:mma|wmma\.mma|wgmma\.mma_async)\./;
const STORE = /^(?:st|stmatrix|wmma\.store|atom|red|sust)\./;
const LOAD = /^(?:ld|ldu|ldmatrix|wmma\.load)\./;
/** These change no float that has a short mantissa, or give one of their operands. */
const KEEPING = /^(?:mov|selp|shfl|neg|abs|min|max|cvt(?!.*\.[su]\d+$))\./;
const FLOAT_TYPE = /\.(?:b?f16|f32|f64|tf32)/;
const NARROWING = /^cvt\..*\.(?:b?f16|tf32|e\dm\d)(?:x2)?\.(?:\w+\.)*f(?:32|64)$/;
const HALF_SUM = /(?:\.f16\.f16\.f16|^wmma.*\.f16(?:\.f\d+)(?:\.satfinite)?)(?:\.f16)?$/;
/** Blackwell's products pass through memory of their own, and an indirect branch hides the order. */
const UNFOLLOWED = /^(?:tcgen05|brx)\./;
/** With these, some warps may multiply what others have computed, wherever their code stands. */
const HANDING_OVER = /^(?:mbarrier|bar(?:rier)?(?:\.cta)?\.arrive)/;

function instructionsOf(ptx: string): Instruction[] {
  const code = ptx
    .replace(/\/\/.*|^\s*\.(?:loc|file|pragma)\b.*/gm, '')
    .replace(/^\s*([\w$]+):(?!:)/gm, ';$1:;');
  return code.split(';').flatMap((statement) => {
    const [, opcode, rest = ''] = /^[\s{}]*(?:@!?\S+\s+)?([\w$][\w.:$]*)(.*)$/s.exec(statement) ?? [];
    const operands = rest.match(/\{[^}]*\}|\[[^\]]*\]|[^\s,]+/g) ?? [];
    return opcode
      ? [{ opcode, operands, label: opcode.endsWith(':') ? opcode.slice(0, -1) : undefined }]
      : [];
  });
}

/** The registers that hold values. Addresses and predicates do not become part of one. */
const registersIn = (operands: readonly string[]): string[] =>
  operands
    .filter((each) => !each.startsWith('['))
    .flatMap((each) => each.match(/(?<![\w%])(?!%p\d)%?[a-z_]\w*/gi) ?? []);

function isLongConstant(operand: string): boolean {
  if (!/^(?:0[fx][\da-f]+|-?\d+)$/i.test(operand)) return false;
  const bits = Number(operand.replace(/^0f/i, '0x'));
  return Math.abs(bits) >= 2 ** 23 && bits % 2 ** 16 !== 0;
}

function computes({ opcode, operands }: Instruction): boolean {
  if (LOAD.test(opcode)) return /\.(?:param|const)\b/.test(opcode);
  if (KEEPING.test(opcode)) return operands.some(isLongConstant);
  return FLOAT_TYPE.test(opcode) && !/^(?:st|wmma\.store|setp)/.test(opcode);
}

/** The registers that the chosen instructions write, and all that follow from those. */
function reachedFrom(all: readonly Instruction[], isSource: (each: Instruction) => boolean): Set<string> {
  const followers = new Map<string, string[]>();
  for (const { opcode, operands } of all.filter(
    (each) => !STORE.test(each.opcode) && !LOAD.test(each.opcode),
  )) {
    const written = opcode.startsWith('setp') ? [] : registersIn(operands.slice(0, 1));
    for (const read of registersIn(operands.slice(1))) {
      if (!followers.has(read)) followers.set(read, []);
      followers.get(read)?.push(...written);
    }
  }
  const reached = new Set(all.filter(isSource).flatMap(({ operands }) => registersIn(operands.slice(0, 1))));
  for (const register of reached) for (const next of followers.get(register) ?? []) reached.add(next);
  return reached;
}

/** The index of the last instruction from which a product can still be reached. */
function endOfProducts(all: readonly Instruction[]): number {
  const labels = new Map(all.map(({ label }, i) => [label, i]));
  let end = all.findLastIndex(({ opcode }) => PRODUCT.test(opcode));
  for (const [i, { opcode, operands }] of all.entries())
    if (i > end && opcode.startsWith('bra') && (labels.get(operands[0] ?? '') ?? 0) <= end) end = i;
  return end;
}

/** False wherever the code cannot be followed, and if it has no product on tensor cores. */
export function multipliesOnlyInputs(ptx: string): boolean {
  const [functions = '', entry, another] = ptx.split(/\.entry\b/);
  if (entry === undefined || another !== undefined || /mma[._]/.test(functions)) return false;
  const all = instructionsOf(entry);
  const end = endOfProducts(all);
  const computed = reachedFrom(all, computes);
  const results = reachedFrom(all, ({ opcode }) => PRODUCT.test(opcode));
  const handsOver = all.some(({ opcode }) => HANDING_OVER.test(opcode));
  const hasAny = (operands: readonly string[], among: Set<string>): boolean =>
    registersIn(operands).some((each) => among.has(each));

  const mayRound = ({ opcode, operands }: Instruction, i: number): boolean => {
    if (PRODUCT.test(opcode))
      return (
        HALF_SUM.test(opcode) ||
        hasAny(
          operands.slice(1, 3).filter((each) => each.startsWith('{')),
          computed,
        )
      );
    if (NARROWING.test(opcode)) return hasAny(operands.slice(1), computed);
    if (opcode.startsWith('call')) return i <= end;
    if (!STORE.test(opcode) || opcode.startsWith('st.param')) return UNFOLLOWED.test(opcode);
    // Whatever is stored may be loaded as a factor, unless it is a result after the last product.
    const values = operands.slice(
      opcode.startsWith('atom') ? 2 : 1,
      opcode.startsWith('wmma') ? 2 : undefined,
    );
    const isFinal = i > end && hasAny(values, results) && (!handsOver || opcode.includes('.global'));
    return !isFinal && (hasAny(values, computed) || values.some(isLongConstant));
  };
  return end >= 0 && !all.some(mayRound);
}
