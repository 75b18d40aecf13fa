// The kernels that a wrapper module of `torch.compile` holds in strings.
import type { Span } from '../source/tokens';
import type { PythonIndex, PythonKernel } from './kernels';
import type { Line, Piece } from './lines';

/** The statement `name = async_compile.triton('name', '''source''', ...)`. */
const STATEMENT = /^(\w+) = async_compile \. triton \( "" , "" [,)]/;
const QUOTES = 3;

function sourceIn({ indent, code, tokens }: Line): { variable: string; literal: Piece } | undefined {
  const variable = indent === 0 ? STATEMENT.exec(code)?.[1] : undefined;
  const literal = variable === undefined ? undefined : tokens.find(({ text }) => /^(?:'''|""")/.test(text));
  return variable !== undefined && literal ? { variable, literal } : undefined;
}

/** Adds the kernels in the strings, with their annotations. `indexOf` indexes the text of one string. */
export function withGeneratedKernels(
  outer: PythonIndex,
  indexOf: (text: string) => PythonIndex,
): PythonIndex {
  const sources = outer.lines.flatMap((line) => sourceIn(line) ?? []);
  if (sources.length === 0) return outer;
  const [kernels, comments] = [[...outer.kernels], [...outer.comments]];
  let [hostCode, copied] = ['', 0];
  for (const { variable, literal } of sources) {
    const text = literal.text.slice(QUOTES, -QUOTES);
    const inner = indexOf(text);
    const offset = literal.start + QUOTES;
    const moved = <T extends Span>(span: T): T => ({
      ...span,
      start: span.start + offset,
      end: span.end + offset,
    });
    const movedComments = new Map(inner.comments.map((comment) => [comment, moved(comment)]));
    const placed = (kernel: PythonKernel): PythonKernel => ({
      ...moved(kernel),
      // Each string is a module of its own, and an older PyTorch calls every kernel `triton_`.
      qualifiedName: kernel.name === variable ? variable : `${variable}.${kernel.name}`,
      nameSpan: moved(kernel.nameSpan),
      comments: kernel.comments.flatMap((comment) => movedComments.get(comment) ?? []),
    });
    kernels.push(
      ...inner.kernels.filter(({ start }) => text.startsWith('@triton_heuristics.', start)).map(placed),
    );
    for (const comment of movedComments.values()) comments.push(comment);

    // The string's own host code takes its place, so that an edit to a kernel's body keeps the launch.
    const at = outer.hostCode.indexOf(literal.text, copied);
    hostCode += outer.hostCode.slice(copied, at) + inner.hostCode;
    copied = at + literal.text.length;
  }
  const inOrder = (a: Span, b: Span): number => a.start - b.start;
  return {
    ...outer,
    kernels: kernels.sort(inOrder),
    comments: comments.sort(inOrder),
    hostCode: hostCode + outer.hostCode.slice(copied),
  };
}
