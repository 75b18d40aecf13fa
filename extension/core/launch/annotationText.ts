// Reads and changes the assignments of an annotation that is not in a file yet.
import type { Span } from '../source/tokens';

export interface Setting extends Span {
  readonly name: string;
  /** The value, which the span covers. */
  readonly text: string;
}

const ASSIGNMENT = /(?<=^\/\/ @bench |; )([\w.$]+) = ([^;\n]+)/gm;

export function settingsIn(annotation: string): Setting[] {
  return Array.from(annotation.matchAll(ASSIGNMENT), ({ 0: all, 1: name = '', 2: text = '', index }) => ({
    name,
    text,
    start: index + all.length - text.length,
    end: index + all.length,
  })).filter(({ name }) => name !== 'where');
}

/** Sets variables in an annotation. A name with an undefined value is removed, and a new name is added. */
export function withSettings(annotation: string, values: ReadonlyMap<string, string | undefined>): string {
  const present = new Set(settingsIn(annotation).map(({ name }) => name));
  const changed = annotation
    .replace(ASSIGNMENT, (all, name: string) => {
      const value = values.get(name);
      return !values.has(name) ? all : value === undefined ? '' : `${name} = ${value}`;
    })
    .replace(/(?<=@bench |; ); |(?:; )+$/gm, '')
    .replace(/^\/\/ @bench \n/gm, '');
  const added = [...values].flatMap(([name, value]) =>
    present.has(name) || value === undefined ? [] : [`// @bench ${name} = ${value}`],
  );
  return [changed, ...added].join('\n');
}
