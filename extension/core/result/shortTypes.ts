// Shortens a template's instance, whose types can fill a screen.
import { groupBy } from '../aggregation';
import { differences } from '../trace/nameDifferences';
import { pythonCallOf, type Result } from './result';

const MAX_LENGTH = 60;

/** Replaces the argument lists that lie deeper than `levels` by `<…>`. */
function folded(instance: string, levels: number): string {
  let depth = 0;
  let text = '';
  for (const character of instance) {
    if (character === '>') depth--;
    if (depth <= levels) text += character;
    if (character === '<' && ++depth === levels + 1) text += '…';
  }
  return depth === 0 ? text : instance;
}

/** A long instance loses its arguments' namespaces, and then their inner arguments. Each argument keeps its place. */
export function shortInstance(instance: string): string {
  if (instance.length <= MAX_LENGTH) return instance;
  const bare = instance.replace(/<.*/s, (list) => list.replace(/(?<![\w>])(?:\w+::)+/g, ''));
  return (
    [bare, folded(bare, 3), folded(bare, 2)].find(({ length }) => length <= MAX_LENGTH) ?? folded(bare, 1)
  );
}

/** Instances that would look alike once shortened are followed by the words in which they differ. */
export function shortInstances(instances: readonly string[]): string[] {
  const shown = instances.map(shortInstance);
  for (const [short, alike] of groupBy(shown.keys(), (i) => shown[i] ?? '')) {
    if (alike.length === 1) continue;
    const words = differences(alike.map((i) => instances[i] ?? ''));
    for (const [i, index] of alike.entries())
      if (words[i]?.length) shown[index] = `${short} [${words[i].join(', ')}]`;
  }
  return shown;
}

/** A Python call stays as it is, since its `<` is no bracket. */
export function withShortTypes(result: Result): Result {
  const { launch, inference } = result;
  if (pythonCallOf(result)) return result;
  return {
    ...result,
    launch: launch && { ...launch, instance: shortInstance(launch.instance) },
    inference: inference && {
      ...inference,
      instance: inference.instance && shortInstance(inference.instance),
    },
  };
}
