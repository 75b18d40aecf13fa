// Writes Markdown, with the user's text escaped.
import type { TextTable } from '../sweep/wording';

const ENTITIES: Record<string, string> = { '&': '&amp;', '<': '&lt;', '>': '&gt;' };

/** An underscore inside a word is no markup, and stays readable. */
const MARKUP = /[\\`*[\]|~#$@]|(?<![a-z\d])_|_(?![a-z\d])|:(?=\/\/)|(?<=www)\./gi;

export function escaped(text: string): string {
  return text
    .replace(/\s+/g, ' ')
    .trim()
    .replace(MARKUP, '\\$&')
    .replace(/[&<>]/g, (character) => ENTITIES[character] ?? '');
}

/** Escapes a paragraph, including the marks that are markup only at the start of a line. */
export function paragraph(text: string): string {
  return escaped(text).replace(/^[-+=]|(?<=^\d+)[.)](?= )/, '\\$&');
}

export function markdownTable({ header, rows }: TextTable, isNumeric: readonly boolean[] = []): string {
  return [
    header.map(escaped),
    header.map((_, i) => (isNumeric[i] ? '--:' : '---')),
    ...rows.map((row) => row.map(escaped)),
  ]
    .map((cells) => `| ${cells.join(' | ')} |`)
    .join('\n');
}
