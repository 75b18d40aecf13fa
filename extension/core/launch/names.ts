// The names that the annotation language gives a meaning.

export const WORK_NAMES = ['flops', 'flops8', 'flops16', 'flops32', 'flops64', 'bytes'] as const;
export const COMPARISON_NAMES = ['reference', 'output', 'atol', 'rtol'] as const;
/** The prefix of a name that sets a macro or a constant. */
export const DEFINE = 'define.';
const SETTINGS = new Set<string>([...WORK_NAMES, ...COMPARISON_NAMES, 'peak', 'cluster', 'cooperative']);

/** Whether a name is the user's own, and not one that the language gives a meaning. */
export function isVariable(name: string): boolean {
  return !SETTINGS.has(name) && !name.startsWith('global.');
}

export const isReservedName = (name: string): boolean =>
  !isVariable(name) || name === 'where' || name.startsWith(DEFINE);
