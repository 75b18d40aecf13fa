// The syntax tree of one preprocessed declaration. Node types and fields are tree-sitter-cuda's.
import type { Parser, TreeCursor } from 'web-tree-sitter';
import { MAX_PARSE_MS, MAX_SYNTAX_DEPTH, TooMuchCode } from '../../source/limits';
import type { Placed } from '../../source/preprocessor';
import { plainCode } from './plainCode';

export interface Syntax {
  readonly type: string;
  readonly text: string;
  /** The node's start offset in its declaration. */
  readonly at: number;
  readonly token: Placed;
  /** The name of the field that holds this node in its parent. */
  readonly field: string | undefined;
  readonly fields: Partial<Record<string, Syntax>>;
  /** The children, without punctuation. */
  readonly children: readonly Syntax[];
}

export type Parse = (tokens: readonly Placed[]) => Syntax | undefined;

/** A plain copy, since the parser's own tree lives in memory that must be freed by hand. */
function copy(cursor: TreeCursor, code: string, tokenAt: (at: number) => Placed, depth = 0): Syntax {
  if (depth > MAX_SYNTAX_DEPTH) throw new TooMuchCode();
  const { nodeType: type, startIndex: at, endIndex, currentFieldName } = cursor;
  const token = tokenAt(at);
  const fields: Syntax['fields'] = {};
  const children: Syntax[] = [];
  if (cursor.gotoFirstChild()) {
    do {
      const isNamed = cursor.nodeIsNamed;
      if (!isNamed && cursor.currentFieldName === null) continue;
      const child = copy(cursor, code, tokenAt, depth + 1);
      if (child.field !== undefined) fields[child.field] ??= child;
      if (isNamed) children.push(child);
    } while (cursor.gotoNextSibling());
    cursor.gotoParent();
  }
  return {
    type,
    text: code.slice(at, endIndex),
    at,
    token,
    field: currentFieldName ?? undefined,
    fields,
    children,
  };
}

function nestsTooDeep(tokens: readonly Placed[]): boolean {
  let depth = 0;
  return tokens.some(
    ({ text }) =>
      (depth = Math.max(depth + (/^[([{]$/.test(text) ? 1 : /^[)\]}]$/.test(text) ? -1 : 0), 0)) >
      MAX_SYNTAX_DEPTH,
  );
}

export function parserOf(parser: Parser): Parse {
  return (tokens) => {
    if (nestsTooDeep(tokens)) return undefined;
    const { code, starts } = plainCode(tokens);
    const [first] = tokens;
    const endMs = Date.now() + MAX_PARSE_MS;
    // A parse that was stopped would otherwise be resumed.
    parser.reset();
    const tree = first && parser.parse(code, undefined, { progressCallback: () => Date.now() > endMs });
    if (!tree) return undefined;
    const cursor = tree.walk();
    try {
      return copy(cursor, code, (at) => starts.get(at) ?? first).children[0];
    } catch (error) {
      if (error instanceof TooMuchCode) return undefined;
      throw error;
    } finally {
      cursor.delete();
      tree.delete();
    }
  };
}

const words = new WeakMap<Syntax, ReadonlySet<string>>();

export function wordsOf(node: Syntax): ReadonlySet<string> {
  const found =
    words.get(node) ??
    new Set(node.text.replace(/"(?:[^"\\]|\\.)*"/g, '').match(/[\p{L}_$][\p{L}\p{N}_$]*/gu));
  words.set(node, found);
  return found;
}

export function childrenIn(node: Syntax | undefined, field: string): Syntax[] {
  return node?.children.filter((child) => child.field === field) ?? [];
}

/** The node inside its template headers. */
export function withoutTemplate(node: Syntax): Syntax {
  const inner = node.children.at(-1);
  return node.type === 'template_declaration' && inner ? withoutTemplate(inner) : node;
}

/** The last part of a name such as `a::b<c>`, and its template arguments. */
export function nameIn(node: Syntax): { name: string; templateArguments: readonly Syntax[] | undefined } {
  const { name, arguments: list } = node.fields;
  if (!name) return { name: node.text.replace(/^template /, ''), templateArguments: undefined };
  return { ...nameIn(name), ...(list && { templateArguments: list.children }) };
}
