import { AnnotationError } from '../expression/errors';
import type { Diagnostic } from '../result/result';
import type { CompilerMessage } from './log';
import { isProbeFile, questionIndexOf } from './probe';
import type { Question } from './questions';

/** Turns an error inside the probe into one about the annotation that asked. */
export function toAnnotationError(
  messages: readonly CompilerMessage[],
  questions: readonly (Question | undefined)[],
): AnnotationError | undefined {
  for (const { severity, place, instantiatedAt, text } of messages) {
    if (severity !== 'error' || !place) continue;
    const index = [place, ...instantiatedAt]
      .map(({ file }) => questionIndexOf(file))
      .find((found) => found !== undefined);
    const question = questions[index ?? -1];
    if (question)
      return new AnnotationError(explain(question, text.replaceAll('kl_probe::', '')), question.span);
  }
  return undefined;
}

function explain({ kind, text, names }: Question, error: string): string {
  const missing = /identifier "(.+)" is undefined/.exec(error)?.[1];
  if (missing) return `\`${missing}\` is neither assigned in the annotation nor declared above the kernel.`;
  switch (kind) {
    case 'entry':
      return `The kernel cannot be instantiated ${text ? `with \`${text}\`` : 'as written'}: ${error.replace(/alias template "kl_signature"/, 'the kernel')}.`;
    case 'constant':
      return `\`${text}\` is not a compile-time number${error.includes('dynamic init') ? '. Make it `constexpr`' : ` (${error})`}.`;
    case 'type':
      return `\`${text}\` has no type that the compiler can describe (${error}).`;
    case 'layout':
      return names
        ? `This struct cannot be filled by name (${error}). Each field must be public and no bit-field, and any constructor \`constexpr\`.`
        : `This struct cannot be filled field by field (${error}). Give one value for each field. With base classes, name the fields, as in \`{.rows = 4}\`. Bit-fields and private fields are not supported.`;
    case 'variable':
      return `\`${text}\` is not a \`__device__\` or \`__constant__\` variable (${error}).`;
  }
}

/**
 * Turns compiler messages into diagnostics in the user's own files. A message inside another file, such as a
 * toolkit header, is moved to the user's line that instantiated it. `readLine` returns undefined for other
 * files.
 */
export function toDiagnostics(
  messages: readonly CompilerMessage[],
  readLine: (file: string, line: number) => string | undefined,
): Diagnostic[] {
  return messages.flatMap(({ severity, text, place, instantiatedAt, excerpt }): Diagnostic[] => {
    if (!place || isProbeFile(place.file)) return [];
    const own = [place, ...instantiatedAt].find(({ file, line }) => readLine(file, line) !== undefined);
    if (!own && severity === 'warning') return [];
    const { file, line } = own ?? place;
    const source = readLine(file, line);
    const column = own === place ? (place.column ?? columnOf(source ?? '', excerpt)) : undefined;
    const word = column === undefined ? undefined : /^\w+|^./.exec(source?.slice(column - 1) ?? '')?.[0];
    const columns =
      column === undefined ? {} : { column, endLine: line, endColumn: column + (word?.length ?? 1) };
    return [{ file, line, ...columns, severity, source: 'compiler', message: text }];
  });
}

/** nvcc quotes the line after preprocessing, so the caret is matched up by the text behind or before it. */
function columnOf(source: string, excerpt: CompilerMessage['excerpt']): number | undefined {
  if (!excerpt) return undefined;
  const pattern = (text: string): string =>
    Array.from(
      text.replace(/\s/g, ''),
      (character) => `${character.replace(/[\\^$.*+?()[\]{}|/]/, '\\$&')}\\s*`,
    ).join('');
  const before = new RegExp(`^\\s*${pattern(excerpt.text.slice(0, excerpt.index))}`).exec(source);
  if (before) return before[0].length + 1;
  const behind = new RegExp(`${pattern(excerpt.text.slice(excerpt.index))}(?:$|/[/*])`).exec(source);
  return behind ? behind.index + 1 : undefined;
}
