// Writes terms in the annotation language, with the variables that they need.
import { isVariable } from '../launch/names';
import { BINARY_LEVELS } from '../expression/parser';
import { FUNCTIONS, RANGES } from '../launch/functions';
import type { Term } from './machine/terms';

const LEVELS = [['?'], ...BINARY_LEVELS];
const TIGHT = LEVELS.length;
const PREFIXES: Record<string, string> = {
  '!': '!',
  '~': '~',
  negate: '-',
  '(long)': '(long)',
  '(double)': '(double)',
};

type Written = readonly [text: string, level: number];

/** A float such as 1.1f has many more digits as a double. */
function shortest(value: number): string {
  const short = Number(value.toPrecision(7));
  return String(Math.fround(short) === value ? short : value);
}

function writeNumber({ value, isFloat }: Term): Written {
  const exponent = Math.log2(value);
  if (!isFloat && value >= 1 << 16 && Number.isInteger(exponent))
    return [`1 << ${exponent}`, LEVELS.findIndex((ops) => ops.includes('<<'))];
  const text = !Number.isFinite(value)
    ? `${value < 0 ? '-' : ''}INFINITY`
    : isFloat
      ? shortest(value).replace(/^-?\d+$/, '$&.0')
      : BigInt(value).toString();
  return [text, value < 0 ? TIGHT - 1 : TIGHT];
}

export class Formulas {
  /** Ordered so that each definition comes after those that it uses. */
  readonly definitions: { name: string; text: string; term: Term | undefined }[] = [];
  private readonly names = new Map<Term, string>();
  private readonly uses = new Map<Term, number>();

  /** `terms` are all the terms to be written. A derived variable gets a name if it is used twice. */
  constructor(terms: readonly Term[]) {
    const count = (term: Term): void => {
      this.uses.set(term, (this.uses.get(term) ?? 0) + 1);
      if (this.uses.get(term) === 1) term.args.forEach(count);
    };
    terms.forEach(count);
  }

  define(wanted: string, text: string, term?: Term): string {
    const base = wanted.replace(/\W+/g, '_').replace(/_$/, '') || 'value';
    const isReserved =
      !isVariable(base) ||
      FUNCTIONS.has(base) ||
      RANGES.has(base) ||
      /^(?:where|sweep|define|global|captured|[A-Z]+_COUNT|L2_BYTES)$/.test(base);
    for (let n = isReserved ? 2 : 1; ; n++) {
      const name = n === 1 ? base : `${base}_${n}`;
      const taken = this.definitions.find((definition) => definition.name === name);
      if (!taken) this.definitions.push({ name, text, term });
      if (!taken || (term && taken.text === text)) return name;
    }
  }

  nameOf(term: Term): string | undefined {
    return this.names.get(term);
  }

  write(term: Term, leastLevel = 0): string {
    const [text, level] = this.written(term);
    return level < leastLevel ? `(${text})` : text;
  }

  private written(term: Term): Written {
    const { op, args, name = '', choice } = term;
    const [first, second, third] = args;
    if (!first) return op === 'text' ? [name, TIGHT] : writeNumber(term);
    if (op === 'variable') {
      if (!choice && (this.uses.get(term) ?? 0) < 2 && !this.names.has(term)) return this.written(first);
      this.names.set(term, this.names.get(term) ?? this.define(name, this.write(first), term));
      return [this.names.get(term) ?? name, TIGHT];
    }
    const level = LEVELS.findIndex((ops) => ops.includes(op));
    if (second && third)
      return [`${this.write(first, 1)} ? ${this.write(second, 1)} : ${this.write(third)}`, level];
    // Shifts and masks get brackets that C does not need, since few readers know their order.
    const least = /^(?:<<|>>|[&|^])$/.test(op) ? TIGHT - 1 : level;
    if (second && level >= 0)
      return [
        `${this.write(first, least)} ${op} ${this.write(second, least + (op === '*' && second.op === '*' && second.args.every((arg) => arg.args.length === 0 || arg.choice) ? 0 : 1))}`,
        level,
      ];
    const prefix = PREFIXES[op];
    if (prefix !== undefined) return [prefix + this.write(first, TIGHT), TIGHT - 0.5];
    return [`${op}(${args.map((arg) => this.write(arg)).join(', ')})`, TIGHT];
  }
}
