/** Thrown for a program that includes, expands or nests past a limit. It is then compiled whole. */
export class TooMuchCode extends Error {
  constructor() {
    super('The program is too much code to read.');
  }
}

/** Of tokens read and expanded, with every header. */
export const MAX_TOKENS = 3_000_000;
/** Of includes, macro arguments and namespaces. */
export const MAX_DEPTH = 200;
/** Each level reads all that is inside it again. */
export const MAX_CLASS_DEPTH = 32;
/** Of macros that expand to other macros. */
export const MAX_MACRO_DEPTH = 1000;
export const MAX_CONDITION_TOKENS = 4000;
/** Of one declaration's brackets, and of its syntax tree. Inference passes over a deeper one. */
export const MAX_SYNTAX_DEPTH = 500;
/** For one declaration. The grammar's recovery from errors can take quadratic time. */
export const MAX_PARSE_MS = 1000;
