/** Thrown for a program that includes, expands or nests past a limit. It is then compiled whole. */
export class TooMuchCode extends Error {
  constructor() {
    super('The program is too much code to read.');
  }
}

/** The most tokens to read and expand, including all headers. */
export const MAX_TOKENS = 3_000_000;
/** The deepest nesting of includes, macro arguments and namespaces. */
export const MAX_DEPTH = 200;
/** The deepest nesting of classes. It is low because each level reads all that is inside it again. */
export const MAX_CLASS_DEPTH = 32;
/** The longest chain of macros that expand to other macros. */
export const MAX_MACRO_DEPTH = 1000;
export const MAX_CONDITION_TOKENS = 4000;
/** The greatest depth of one declaration's brackets and syntax tree. Inference skips a deeper declaration. */
export const MAX_SYNTAX_DEPTH = 500;
/** The time limit for parsing one declaration. The grammar's recovery from errors can take quadratic time. */
export const MAX_PARSE_MS = 1000;
