// Finds the parts of a kernel's name, whether it is a C++ signature, a mangled symbol or plain text.
// Only the start of a name is read, so a long one costs no more than a short one.
import { mangledPath, mangledPiece } from './mangling';

export interface Signature {
  readonly form: 'plain' | 'demangled' | 'mangled';
  /** The function's name. It is empty if the text was cut before it. */
  readonly own: string;
  /** Its namespaces, outermost first, without the anonymous ones. */
  readonly scopes: readonly string[];
  /** Where the namespaces start, after any return type. */
  readonly start: number;
  /** Where the function's name ends. */
  readonly end: number;
}

const MAX_PATH_LENGTH = 400;
const MAX_TEMPLATE_LENGTH = 600;
const MAX_TEMPLATE_NAMES = 16;

/** A namespace and its `::`, in each way that demanglers write an anonymous one. */
export const SCOPE = String.raw`(?:[\w$]+|\(anonymous namespace\)|<unnamed>|\{anonymous\})::`;
const PATH = new RegExp(String.raw`^((?:${SCOPE})*)([\w$]*)`);
const SIMPLE_RETURN_TYPE = /^(?:__global__ )?void |^[\w:]+ (?=[\w:]+(?:<|\(.*\)$))/;
/** Conditions in a return type hold `<` and `>` too, so its end is found without counting brackets. */
const RETURN_TYPE_END = new RegExp(
  String.raw`>(?:::\w+)* (?!const\b|volatile\b)(?=(?:${SCOPE})*[A-Za-z_]\w*(?:[<(]|$))`,
);
const CONDITIONAL_TYPE = /^(?:enable_if|conditional)(?:_t)?$/i;
const TEMPLATE_PART = new RegExp(String.raw`(?:${SCOPE})*\b[A-Za-z_]\w*|[<>]`, 'g');

export const lastPart = (path: string): string => path.slice(path.lastIndexOf(':') + 1);

function pathAt(name: string, start: number): Signature {
  const [path = '', scopes = '', own = ''] = PATH.exec(name.slice(start, start + MAX_PATH_LENGTH)) ?? [];
  const named = scopes.split('::').filter((scope) => /^[\w$]/.test(scope));
  const end = start + path.length;
  // A lambda is named after the function that contains it.
  const isLambda = own === '' && /^[{['<]lambda/.test(name.slice(end, end + 7));
  return { form: 'demangled', own: isLambda ? (named.pop() ?? '') : own, scopes: named, start, end };
}

export function parseSignature(name: string): Signature {
  const mangling = /^_?_ZZ?(?:NK?)?(?:St)?(?=L?[1-9])/.exec(name)?.[0];
  if (mangling !== undefined) {
    const { parts, end } = mangledPath(name, mangling.length);
    const scopes = parts.filter((part) => !part.startsWith('_GLOBAL__N'));
    return { form: 'mangled', own: scopes.pop() ?? '', scopes, start: mangling.length, end };
  }
  const head = name.slice(0, MAX_PATH_LENGTH);
  const start = SIMPLE_RETURN_TYPE.exec(head)?.[0].length ?? 0;
  const first = pathAt(name, start);
  if (start > 0) return first;
  const next = name.charAt(first.end);
  if (next === '<' && first.own !== '') {
    const typeEnd = RETURN_TYPE_END.exec(name);
    if (typeEnd) return pathAt(name, typeEnd.index + typeEnd[0].length);
    return CONDITIONAL_TYPE.test(first.own) ? { ...first, own: '', scopes: [] } : first;
  }
  const isScoped = first.end > first.own.length;
  if (first.own !== '' && (next === '(' || (isScoped && /^(?:$|[{.]| \[clone)/.test(name.slice(first.end)))))
    return first;
  // ROCm's tools name a kernel after its descriptor, whose symbol ends in `.kd`.
  const own = name.endsWith('.kd')
    ? name.slice(0, -3)
    : name.endsWith(' [clone .kd]')
      ? name.slice(0, -12)
      : name;
  return { form: 'plain', own, scopes: [], start: 0, end: name.length };
}

/** The first types and functions that the template arguments mention, each with its namespaces. */
export function templateNames(name: string, { form, end }: Signature): string[] {
  const names: string[] = [];
  if (name.charAt(end) !== (form === 'mangled' ? 'I' : '<')) return names;
  const text = name.slice(end + 1, end + MAX_TEMPLATE_LENGTH);
  for (let at = 0, depth = 1; depth > 0 && at < text.length && names.length < MAX_TEMPLATE_NAMES;) {
    if (form === 'mangled') {
      const piece = mangledPiece(text, at);
      if (piece.kind === 'name') names.push(piece.text);
      depth += piece.opens;
      at = piece.end;
      continue;
    }
    TEMPLATE_PART.lastIndex = at;
    const part = TEMPLATE_PART.exec(text)?.[0];
    if (part === undefined) break;
    at = TEMPLATE_PART.lastIndex;
    if (part === '<') depth++;
    else if (part === '>') depth--;
    else names.push(part);
  }
  return names;
}
