// The template arguments that the source itself instantiates a function with.
import type { Machine } from './machine/machine';
import { templateArgumentsOf } from './machine/types';
import type { Value } from './machine/values';
import type { Entity } from './parsing/module';
import { nameIn, type Syntax } from './parsing/syntax';

function argumentListIn(node: Syntax, name: string): readonly Syntax[] | undefined {
  const named = node.type === 'template_function' ? nameIn(node) : undefined;
  if (named?.name === name) return named.templateArguments;
  return node.children.map((child) => argumentListIn(child, name)).find(Boolean);
}

/** Gives the arguments of its first explicit instantiation, such as `template void f<half, 1>(half*);`. */
export function explicitArgumentsOf(machine: Machine, template: Entity): Value[] | undefined {
  for (const entity of template.module.named(template.name)) {
    const [first, second] = entity.declaration.tokens;
    const syntax = first?.text === 'template' && second?.text !== '<' ? entity.syntax : undefined;
    const nodes = syntax && argumentListIn(syntax, template.name);
    if (nodes?.length) return templateArgumentsOf(machine, nodes, machine.homeOf(entity));
  }
  return undefined;
}
