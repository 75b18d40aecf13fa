import type { Entity, Module } from './module';

/** The functions that may lead to the kernel, each with how many calls away it is. */
export function findCallers(kernel: Entity, modules: readonly Module[]): Map<Entity, number> {
  const distances = new Map([[kernel, 0]]);
  for (const [callee, distance] of distances) {
    if (callee.name === 'main') continue;
    for (const module of modules) {
      const sameNamed = module.functions.filter(({ name }) => name === callee.name);
      // Another program's function of the same name is not this one.
      if (
        module !== callee.module &&
        (sameNamed.length > 0 || callee.declaration.specifiers.has('static')) &&
        !sameNamed.some((other) => isSame(other, callee))
      )
        continue;
      for (const caller of module.functions) {
        if (!caller.isKernel && !distances.has(caller) && caller.words.has(callee.name))
          distances.set(caller, distance + 1);
      }
    }
  }
  return distances;
}

/** Whether two entities of different modules come from the same place in the same file. */
export function isSame(a: Entity, b: Entity): boolean {
  const [[first], [second]] = [a.declaration.tokens, b.declaration.tokens];
  return (
    a.name === b.name &&
    first?.start === second?.start &&
    first?.reading.file.path === second?.reading.file.path
  );
}
