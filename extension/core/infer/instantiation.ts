// The template arguments that a function is evaluated with.
import { namesInstance } from '../compile/instances';
import { tokenize } from '../source/tokens';
import type { HostInterpreter } from './host/interpreter';
import type { Site } from './host/site';
import { combine, literal } from './machine/terms';
import type { Machine } from './machine/machine';
import { FLOAT, INT, numberType, templateArgumentsOf, templateParametersOf } from './machine/types';
import type { Value } from './machine/values';
import type { Entity } from './parsing/module';
import { nameIn, type Syntax } from './parsing/syntax';

function argumentListIn(node: Syntax, name: string): readonly Syntax[] | undefined {
  const named = node.type === 'template_function' ? nameIn(node) : undefined;
  if (named?.name === name) return named.templateArguments;
  return node.children.map((child) => argumentListIn(child, name)).find(Boolean);
}

/** A template's explicit instantiations, such as `template void f<half, 1>(half*);`. */
export function instantiationsOf({ module, name }: Entity): Entity[] {
  return module
    .named(name)
    .filter(({ declaration: { tokens } }) => tokens[0]?.text === 'template' && tokens[1]?.text !== '<');
}

/** Gives the arguments of the first of these instantiations that writes any. */
function explicitArgumentsOf(machine: Machine, instantiations: readonly Entity[]): Value[] | undefined {
  for (const entity of instantiations) {
    const nodes = entity.syntax && argumentListIn(entity.syntax, entity.name);
    if (nodes?.length) return templateArgumentsOf(machine, nodes, machine.homeOf(entity));
  }
  return undefined;
}

/** Gives the arguments of the instance that is wanted, if one is. */
function wantedArgumentsOf(host: HostInterpreter): Value[] | undefined {
  const { kernel, instance } = host.goal;
  const [place] = kernel.declaration.tokens;
  if (instance === undefined || !place) return undefined;
  const tokens = tokenize(`template void wanted${instance}();`).map((token) => ({ ...place, ...token }));
  const syntax = kernel.module.parse(tokens);
  return templateArgumentsOf(host, (syntax && argumentListIn(syntax, 'wanted')) ?? [], host.homeOf(kernel));
}

export interface Opened {
  readonly args: Value[];
  readonly assumptions: string[];
  /** Whether any argument is made up. */
  readonly isAssumed: boolean;
}

/**
 * Chooses arguments for a template. They come from `instantiation`, from the wanted instance of the kernel, or
 * from the first explicit instantiation. Any other type is `float`, and any other number is left open.
 */
export function openTemplate(host: HostInterpreter, entity: Entity, instantiation?: Entity): Opened {
  const given = instantiation && explicitArgumentsOf(host, [instantiation]);
  if (given) {
    const assumptions = [`\`${entity.name}\` is taken as one of the instances that the source lists.`];
    return { args: given, assumptions, isAssumed: false };
  }
  const { kernel } = host.goal;
  const wanted = wantedArgumentsOf(host);
  if (wanted && entity === kernel) return { args: wanted, assumptions: [], isAssumed: false };
  const explicit = explicitArgumentsOf(host, instantiationsOf(entity));
  if (explicit && !wanted) {
    const assumptions = [`\`${entity.name}\` is taken as the source first instantiates it.`];
    return { args: explicit, assumptions, isAssumed: false };
  }
  const all = templateParametersOf(entity.syntax);
  const parameters = all.slice(
    0,
    all.findLastIndex(({ fallback, node }) => !fallback && !node.type.startsWith('variadic')) + 1,
  );
  const kernelNames = templateParametersOf(kernel.syntax).map(({ name }) => name);
  const args = parameters.map(({ name, isType, node }, i): Value => {
    // `asWanted` checks afterwards that these lead to the wanted instance.
    const passedOn = wanted?.[kernelNames.indexOf(name)];
    if (passedOn && (passedOn.kind === 'type') === isType) return passedOn;
    if (isType)
      return /index|idx|size|offset|int/i.test(name)
        ? INT
        : (wanted?.find(({ kind }) => kind === 'type') ?? FLOAT);
    const isFlag = numberType(node.fields.type?.text ?? '')?.form === 'bool';
    const usual = literal(isFlag ? 0 : /block|thread/i.test(name) ? 256 : 32);
    return explicit?.[i] ?? host.chosen(name, host.keyOf(node, name), 'open', usual);
  });
  const assumptions = parameters.flatMap(({ name }, i) =>
    args[i]?.kind === 'type' ? [`\`${name}\` is taken to be \`${args[i].name}\`.`] : [],
  );
  return { args, assumptions, isAssumed: args.length > 0 };
}

/**
 * Keeps the sites that launch the wanted instance. If there is none, and another choice would give a site the
 * wanted numbers, it throws `Retry`.
 */
export function asWanted(host: HostInterpreter, sites: readonly Site[]): Site[] {
  const wanted = wantedArgumentsOf(host);
  if (!wanted) return [...sites];
  const parameters = templateParametersOf(host.goal.kernel.syntax);
  const spelled = (value: Value | undefined): string | undefined =>
    value?.kind === 'number' ? String(value.value) : value && 'name' in value ? value.name : undefined;
  const matches = ({ templateArguments }: Site): boolean =>
    wanted.every((value, i) => {
      const [own, theirs] = [
        templateArguments[i] ? spelled(templateArguments[i]) : parameters[i]?.fallback?.text,
        spelled(value),
      ];
      return own !== undefined && theirs !== undefined && namesInstance(`<${own}>`, `<${theirs}>`);
    });
  const matching = sites.filter(matches);
  for (const [i, own] of matching.length > 0 ? [] : (sites[0]?.templateArguments.entries() ?? [])) {
    const value = wanted[i];
    if (own?.kind === 'number' && value?.kind === 'number')
      host.choices.want(combine('==', own, literal(value.value)), true);
  }
  return matching;
}
