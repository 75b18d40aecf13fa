import { AnnotationError } from '../expression/errors';
import { readVariables, type PtxVariable } from './ptx';
import { keyOf, type Answers, type Question } from './questions';
import type { Scalar } from './scalars';
import { recognise, scalarType, type Field, type Type } from './types';

/**
 * Returns a function that reads a question's answer from the PTX, by the question's key. Returns undefined if
 * the preprocessor removed the kernel and its probe.
 */
export function readAnswers(
  ptx: string,
  questions: readonly Question[],
): ((key: string) => Answers[keyof Answers]) | undefined {
  const bySymbol = new Map(readVariables(ptx).map((variable) => [variable.symbol, variable]));
  const variables = new Map(
    [...bySymbol.values()].flatMap((variable) => {
      const name = /kl_answer_(\d+_(?:address|types|value))/.exec(variable.symbol)?.[1];
      return name === undefined ? [] : [[name, variable] as const];
    }),
  );
  if (variables.size === 0) return undefined;
  const indices = new Map(questions.map((question, i) => [keyOf(question), i]));
  return (key) => {
    const i = indices.get(key) ?? -1;
    const question = questions[i];
    if (!question) throw new Error(`The compiler was not asked about \`${key}\`.`);
    const part = (name: string): PtxVariable => {
      const variable = variables.get(`${i}_${name}`);
      if (!variable) throw new Error(`The compiler left no answer about \`${question.text}\`.`);
      return variable;
    };
    const types = (): Type[] => readTypes(readRows(part('types'), bySymbol));
    switch (question.kind) {
      case 'entry':
        return { symbol: entryNamedBy(ptx, i), parameters: types() };
      case 'constant':
        return readConstant(question, part('value'), types()[0]);
      case 'variable':
        return symbolIn(part('address').items?.[0]);
      case 'type':
      case 'layout': {
        const [type] = types();
        if (!type) throw new Error(`The compiler did not describe \`${question.text}\`.`);
        if (!question.names || type.kind !== 'struct' || type.defaultsToZero) return type;
        const defaults = readConstant({ ...question, text: `${type.name}{}` }, part('value'), type);
        return 'bytes' in defaults ? { ...type, defaultBytes: defaults.bytes } : type;
      }
    }
  };
}

function entryNamedBy(ptx: string, index: number): string {
  const named = new RegExp(
    `kl_answer_${index}_entry\\w*\\(\\)\\s*\\{[^}]*?mov\\.[ub]64\\s+%\\w+, ([\\w$]+);`,
  );
  const symbol = named.exec(ptx)?.[1];
  if (symbol === undefined) throw new Error('The compiler did not name the kernel.');
  return symbol;
}

function symbolIn(address = ''): string {
  return address.replace(/^generic\((.*)\)$/, '$1');
}

function bytesOf({ sizeBytes, itemBytes, items = [] }: PtxVariable): Uint8Array {
  const bytes = new Uint8Array(sizeBytes);
  items.forEach((item, i) => {
    for (let byte = 0; byte < itemBytes; byte++)
      bytes[i * itemBytes + byte] = Number((BigInt(item) >> BigInt(8 * byte)) & 0xffn);
  });
  return bytes;
}

/** Where `kl_object` keeps its value. */
const OBJECT_OFFSET_BYTES = 256;

function readConstant(
  { text, span }: Question,
  variable: PtxVariable,
  type: Type | undefined,
): Answers['constant'] {
  if (!type || variable.items?.some((item) => !/^-?\d+$/.test(item))) {
    throw new AnnotationError(
      `\`${text}\` holds an address. Pass a buffer, and fill a struct with \`{a, b}\`.`,
      span,
    );
  }
  const bytes = bytesOf(variable);
  const view = new DataView(bytes.buffer);
  const kind = String.fromCharCode(view.getUint8(0));
  if (kind === 'o')
    return {
      typeName: type.name,
      bytes: bytes.slice(OBJECT_OFFSET_BYTES, OBJECT_OFFSET_BYTES + type.sizeBytes),
    };
  const scalar = type.kind === 'scalar' ? type.scalar : 'f64';
  if (kind === 'u') return { scalar, value: view.getBigUint64(16, true) };
  if (kind === 'i' || kind === 'b') return { scalar, value: view.getBigInt64(16, true) };
  const value = view.getFloat64(24, true);
  // A wrapper such as integral_constant stands for an integer.
  return kind === 's' && Number.isSafeInteger(value) && type.name !== 'long double'
    ? { scalar: 'i32', value: BigInt(value) }
    : { scalar, value };
}

/** A `kl_row` of the probe. */
interface Row {
  readonly kind: string;
  readonly sizeBytes: number;
  readonly fieldCount: number;
  readonly name: string;
  /** From the start of the outermost struct. */
  readonly offsetBytes: number;
}

const ITEMS_PER_ROW = 5;

function readRows({ items = [] }: PtxVariable, variables: ReadonlyMap<string, PtxVariable>): Row[] {
  const rows: Row[] = [];
  // A row of zeros ends the table.
  for (let at = 0; (items[at] ?? '0') !== '0'; at += ITEMS_PER_ROW) {
    const [letter, size, fieldCount, spelling, address = ''] = items.slice(at, at + ITEMS_PER_ROW);
    const text = variables.get(symbolIn(spelling));
    const spelled =
      text && /= (.*)\]\0/.exec(Array.from(bytesOf(text), (byte) => String.fromCharCode(byte)).join(''))?.[1];
    if (spelled === undefined) throw new Error('The compiler did not name a type.');
    rows.push({
      kind: String.fromCharCode(Number(letter)),
      sizeBytes: Number(size),
      fieldCount: Number(fieldCount),
      name: spelled.replaceAll('<unnamed>::', '').replace(/ (?=\*)/g, ''),
      offsetBytes: Number(/\+(\d+)$/.exec(address)?.[1] ?? 0),
    });
  }
  return rows;
}

/** The rows are in prefix order. */
function readTypes(rows: readonly Row[]): Type[] {
  let next = 0;
  const readField = (baseBytes: number): Field => ({
    offsetBytes: (rows[next]?.offsetBytes ?? 0) - baseBytes,
    type: readType(),
  });
  const readType = (): Type => {
    const row = rows[next++];
    if (!row) throw new Error("The compiler's description of a type is cut short.");
    const { kind, sizeBytes, fieldCount, name, offsetBytes } = row;
    if (kind === 'p') return { kind: 'pointer', name, sizeBytes, pointee: readType() };
    if (kind === 'a') {
      const element = readType();
      return { kind: 'array', name, sizeBytes, element, count: sizeBytes / element.sizeBytes };
    }
    if (kind === 'm')
      return { kind: 'struct', name, sizeBytes, fields: [], defaultsToZero: false, hasUncountedFields: true };
    if (kind !== 's' && kind !== 'z')
      return scalarType(name, kind === 'b' ? 'bool' : (`${kind}${8 * sizeBytes}` as Scalar));
    const fields = Array.from({ length: fieldCount }, () => readField(offsetBytes));
    return recognise({ kind: 'struct', name, sizeBytes, fields, defaultsToZero: kind === 'z' });
  };

  const types: Type[] = [];
  while (next < rows.length) types.push(readType());
  return types;
}
