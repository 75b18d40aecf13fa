// Writes an annotation that calls the host function which launches a kernel. The user corrects its guesses.
import { membersOf, type Declaration } from '../source/declarations';
import { readParameter, type Kernel, type Parameter } from '../source/kernels';
import type { File } from '../source/preprocessor';
import { findClosing, spell, splitAtCommas, type Token } from '../source/tokens';
import { outlineOf, type Caller } from './callers';
import type { Offer } from './offers';

const MAX_TRIED = 6;
const MAX_NESTING = 4;
const LINE_LENGTH = 100;

const STREAM = /\b(?:cudaStream_t|CUstream)\b/;
/** The types of frameworks and libraries, of which an annotation can make no value. */
const FOREIGN =
  /\bstd::(?!\w+_t\b)|\b(?:at|torch|c10|tvm|ffi|py|thrust)::(?!B?Float|Half)|Handle_t\b|\.\.\.|\(/;
const FLOAT = /\b(?:float|double|half|__half|\w*bfloat16|bf16)\b/;
const INTEGER = /\b(?:u?int\w*|long|short|char|unsigned|size_t|bool)\b/;
const OUTPUT = /(?:^|_)(?:out|output|dst|result|res)(?:$|_|\d)/i;

interface Guessing {
  readonly files: readonly File[];
  /** The words of the kernel and of its wrapper. A struct's other fields are left out. */
  readonly used: ReadonlySet<string>;
  readonly length: string;
}

/** The items in the brackets that open at an index. */
function itemsAt(tokens: readonly Token[], open: number): Token[][] {
  return splitAtCommas(tokens.slice(open + 1, findClosing(tokens, open) ?? open));
}

function signatureOf({ tokens, names, bodyAt }: Declaration): Record<'template' | 'parameters', Parameter[]> {
  const isTemplate = tokens[0]?.text === 'template';
  const from = isTemplate ? (findClosing(tokens, 1) ?? 0) : 0;
  const name = tokens.findIndex(({ text }, i) => i >= from && i < (bodyAt ?? 0) && text === names[0]);
  const open = tokens.findIndex(({ text }, i) => i > name && text === '(');
  return {
    template: isTemplate ? itemsAt(tokens, 1).map(readParameter) : [],
    parameters: itemsAt(tokens, open)
      .filter((item) => spell(item) !== 'void')
      .map(readParameter),
  };
}

function structNamed(name: string, files: readonly File[]): Declaration | undefined {
  const definition = new RegExp(String.raw`\b(?:struct|class)\s+${name}\b[^;{(]*\{`);
  const file = /^\w+$/.test(name) ? files.find(({ text }) => definition.test(text)) : undefined;
  return (
    file &&
    outlineOf(file).declarations.find(
      ({ kind, names, bodyAt, specifiers }) =>
        kind === 'type' && names.includes(name) && bodyAt !== undefined && !specifiers.has('enum'),
    )
  );
}

/** A struct's fields, after those of its bases. Undefined if it has a constructor. */
function fieldsOf(struct: Declaration, files: readonly File[], depth = 0): Parameter[] | undefined {
  const members = membersOf(struct);
  if (members.some(({ kind, names }) => kind === 'function' && names[0] === struct.names[0]))
    return undefined;
  const head = struct.tokens.slice(0, struct.bodyAt);
  const bases = head.slice(head.findIndex(({ text }) => text === ':') + 1 || head.length);
  const inherited = bases.flatMap(({ text }) => {
    const base = depth < MAX_NESTING ? structNamed(text, files) : undefined;
    return (base && fieldsOf(base, files, depth + 1)) ?? [];
  });
  const own = members.flatMap(({ kind, tokens, specifiers }) => {
    if (kind !== 'variable' || specifiers.has('static')) return [];
    const [first = [], ...others] = splitAtCommas(tokens.slice(0, -1));
    const { name } = readParameter(first);
    const type = first.slice(
      0,
      first.findIndex(({ text }) => text === '*' || text === name),
    );
    return [first, ...others.map((rest) => [...type, ...rest])].map(readParameter);
  });
  return [...inherited, ...own];
}

const typeOf = ({ tokens, name }: Parameter): string =>
  tokens
    .flatMap(({ text }) => (text === name ? [] : text))
    .join(' ')
    .replaceAll(' :: ', '::');

const isPointer = (parameter: Parameter): boolean => /[*[]/.test(typeOf(parameter));

/** The last name in a type, as `Params` in `const ns::Params<T>&`. */
function typeNameOf(parameter: Parameter): string {
  const words = typeOf(parameter).replace(/<.*>|\[.*|\b(?:const|volatile|__restrict\w*)\b/g, '');
  return words.match(/\w+/g)?.at(-1) ?? '';
}

/** Undefined for a field that an annotation cannot fill. */
function guessField(field: Parameter, guessing: Guessing, depth: number): string | undefined {
  const [, element, count] = /^(.*)\[ (.*) \]$/.exec(typeOf(field)) ?? [];
  if (element === undefined) return guessValue(field, OUTPUT.test(field.name ?? ''), guessing, depth);
  const pointee = element.includes('*') ? guessValue(field, false, guessing, depth) : undefined;
  // An array of pointers to structs is taken for an operator's inputs.
  if (pointee?.startsWith('{'))
    return `{${Array<string>(Math.min(Number(count) || 2, 2))
      .fill(pointee)
      .join(', ')}}`;
  if (element.includes('*') || !INTEGER.test(element)) return undefined;
  // An array of integers is taken for a shape.
  return `{${['n', 'n', '1', '1'].slice(0, Number(count) || undefined).join(', ')}}`;
}

/** Undefined for a parameter that an annotation cannot fill. */
function guessValue(
  parameter: Parameter,
  isOutput: boolean,
  guessing: Guessing,
  depth = 0,
): string | undefined {
  const { files, used, length } = guessing;
  const type = typeOf(parameter);
  if (STREAM.test(type)) return depth === 0 ? 'stream' : 'nullptr';
  if (FOREIGN.test(type)) return undefined;
  const typeName = typeNameOf(parameter);
  const struct = structNamed(typeName, files);
  const fields = struct && fieldsOf(struct, files);
  if (!fields && /Tensor(?:View)?$/.test(typeName)) return undefined;
  // A pointer to a struct of plain numbers is taken for a buffer of them.
  if (struct && (!isPointer(parameter) || fields?.some((field) => typeOf(field).includes('*')))) {
    if (!fields || depth === MAX_NESTING) return undefined;
    // A struct that another points to keeps null in its own pointers to structs, which could go on for ever.
    const isLast = depth > 0 && isPointer(parameter);
    const items = fields
      .filter(({ name = '' }) => used.has(name))
      .filter((field) => !(isLast && isPointer(field) && structNamed(typeNameOf(field), files)))
      .map((field) => [field.name ?? '', guessField(field, guessing, depth + 1)] as const);
    if (items.some(([, value]) => value === undefined)) return undefined;
    return `{${items.map(([name, value = '']) => `.${name} = ${value}`).join(', ')}}`;
  }
  if (!isPointer(parameter)) {
    if (/\bbool\b/.test(type)) return 'false';
    if (typeName === 'dim3') return /grid|num/i.test(parameter.name ?? '') ? 'n' : '256';
    if (/^(?:u?(?:char|short|int|long)|float|double|half)[2-4]$/.test(typeName)) return '{1, 1}';
    // Only a class whose definition was not found is passed like this.
    if (type.includes('&') && !FLOAT.test(type) && !INTEGER.test(type)) return undefined;
    return FLOAT.test(type) ? '1.0f' : /stride/i.test(parameter.name ?? '') ? '1' : 'n';
  }
  const cast = /\bvoid\b/.test(type) ? '(float*)' : '';
  if (isOutput) return `${cast}zeros(${length})`;
  return INTEGER.test(type) ? `randint(${length}, 0, 2)` : `${cast}randn(${length})`;
}

/** A template's arguments, from the use or the explicit instantiation that gives the most of them. */
function templateArgumentsOf(wrapper: Caller, files: readonly File[], depth = 0): string[] {
  const { template } = wrapper.declaration ? signatureOf(wrapper.declaration) : { template: [] };
  if (template.length === 0) return [];
  const uses = files
    .filter(({ text }) => text.includes(wrapper.name))
    .flatMap((file) => outlineOf(file).declarations.map((declaration) => ({ declaration, file })))
    .flatMap(({ declaration, file }) =>
      declaration.tokens.flatMap(({ text }, at) =>
        text === wrapper.name && declaration.tokens[at + 1]?.text === '<' ? [{ declaration, file, at }] : [],
      ),
    );
  const candidates = uses.slice(0, MAX_TRIED).map(({ declaration, file, at }) => {
    const { tokens, bodyAt } = declaration;
    const outer = bodyAt === undefined ? [] : signatureOf(declaration).template;
    const user = outlineOf(file).callers.find((each) => each.declaration === declaration);
    const outerValues = user && depth < MAX_NESTING ? templateArgumentsOf(user, files, depth + 1) : [];
    return itemsAt(tokens, at + 1).map((item) => {
      const words = item.map((token) => {
        const index = outer.findIndex(({ name }) => name === token.text);
        if (index >= 0) return outerValues[index];
        // A name that also stands before the use may be local, and then means nothing outside.
        const local = tokens.findIndex(
          ({ text }, i) => text === token.text && i < at && /^[=,]$/.test(tokens[i + 1]?.text ?? ''),
        );
        if (token.kind !== 'name' || local < 0) return token.text;
        const [equals, value, end] = tokens.slice(local + 1, local + 4);
        const isLiteral = equals?.text === '=' && value?.kind === 'number' && end?.text === ';';
        return isLiteral ? value.text : undefined;
      });
      return words.includes(undefined)
        ? undefined
        : spell(item.map((token, i) => ({ ...token, text: words[i] ?? '' })));
    });
  });
  const countOf = (values: readonly (string | undefined)[]): number => values.filter(Boolean).length;
  const [best = []] = candidates.sort((a, b) => countOf(b) - countOf(a));
  const needed = template.findLastIndex(({ defaultValue }, i) => !defaultValue || best[i] !== undefined) + 1;
  return template.slice(0, needed).map(({ tokens, defaultValue }, i) => {
    const kind = tokens[0]?.text ?? '';
    const guess = /^(?:class|typename)$/.test(kind) ? 'float' : kind === 'bool' ? 'false' : '32';
    return best[i] ?? (defaultValue ? spell(defaultValue) : guess);
  });
}

/** A statement goes on in the next comment while a bracket is open. */
function commentLines(call: string): string {
  const lines = ['// @bench'];
  let [part, depth] = ['', 0];
  for (const word of call.split(' ')) {
    part += ` ${word}`;
    depth += word.split('(').length - word.split(')').length;
    // A line ends only after one of the call's own arguments, or after a field.
    if (depth > 1 || (depth === 1 && !word.endsWith(','))) continue;
    const line = lines.pop() ?? '';
    const fits = line.length + part.length <= LINE_LENGTH || line === '// @bench';
    lines.push(...(fits ? [line + part] : [line, `//  ${part}`]));
    part = '';
  }
  return lines.join('\n');
}

/** The parameter without its attributes, and with the template's arguments in its type. */
function instantiated(
  parameter: Parameter,
  values: ReadonlyMap<string | undefined, string | undefined>,
): Parameter {
  const { tokens } = parameter;
  const start = tokens[0]?.text === '[' ? (findClosing(tokens, 0) ?? -1) + 1 : 0;
  return {
    ...parameter,
    tokens: tokens.slice(start).map((token) => ({ ...token, text: values.get(token.text) ?? token.text })),
  };
}

function annotationFor(wrapper: Caller, code: string, files: readonly File[]): string | undefined {
  if (!wrapper.declaration) return undefined;
  const { template, parameters } = signatureOf(wrapper.declaration);
  // What follows a pack can only be deduced, and an annotation's buffers have no types to deduce from.
  if (template.slice(0, -1).some(({ tokens }) => spell(tokens).includes('...'))) return undefined;
  const instance = templateArgumentsOf(wrapper, files);
  const values = new Map(template.map(({ name }, i) => [name, instance[i]]));
  const given = parameters
    .filter(
      (each, i) => !each.defaultValue || parameters.slice(i).some((later) => STREAM.test(typeOf(later))),
    )
    .map((each) => instantiated(each, values));
  // Several sizes, or a struct of them, suggest a matrix.
  const sizeCount = given.filter((each) => INTEGER.test(typeOf(each)) && !isPointer(each)).length;
  const [n, length] = sizeCount === 1 ? ['1 << 20', 'n'] : ['1024', 'n * n'];
  const guessing = { files, length, used: new Set([...wrapper.words, ...(code.match(/\w+/g) ?? [])]) };
  const writable = given.filter((each) => isPointer(each) && !/\bconst\b.*\*/.test(typeOf(each)));
  const named = writable.filter(({ name = '' }) => OUTPUT.test(name));
  const last = writable.findLast((each) => !INTEGER.test(typeOf(each))) ?? writable.at(-1);
  const outputs = named.length > 0 ? named : [last];
  const args = given.map((each) => guessValue(each, outputs.includes(each), guessing));
  if (args.includes(undefined)) return undefined;
  const name = [...wrapper.declaration.namespaces, wrapper.name].join('::');
  const call = `${name}${instance.length > 0 ? `<${instance.join(', ')}>` : ''}(${args.join(', ')})`;
  return [...(/\bn\b/.test(call) ? [`// @bench n = ${n}`] : []), commentLines(call)].join('\n');
}

/** The nearest of a kernel's callers whose arguments an annotation can write. `files` are those that it sees. */
export function wrapperOffer(
  kernel: Kernel,
  source: string,
  callers: readonly Caller[],
  files: readonly File[],
): Offer | undefined {
  const functions = callers.filter(
    ({ name, declaration, isMember }) => declaration && !isMember && name !== 'main',
  );
  for (const wrapper of functions.slice(0, MAX_TRIED)) {
    const annotation = annotationFor(wrapper, source.slice(kernel.start, kernel.end), files);
    if (annotation !== undefined) return { kind: 'wrapper', name: wrapper.name, annotation };
  }
  return undefined;
}
