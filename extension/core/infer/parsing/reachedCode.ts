import type { Entity } from './module';

/** The tokens of a kernel and of every declaration that it reaches by name, with their macros expanded. */
export function reachedCodeOf(kernel: Entity): string {
  const reached = new Set([kernel]);
  for (const { words } of reached)
    for (const word of words) for (const named of kernel.module.named(word)) reached.add(named);
  return [...reached].flatMap(({ declaration }) => declaration.tokens.map(({ text }) => text)).join(' ');
}
