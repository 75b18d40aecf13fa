import { membersOf, splitDeclarations, type Declaration } from '../../source/declarations';
import type { Expansion, Placed } from '../../source/preprocessor';
import type { Parse, Syntax } from './syntax';

/** A declaration, parsed when it is first needed. */
export class Entity {
  private parsed: { syntax: Syntax | undefined } | undefined;
  private mentioned: ReadonlySet<string> | undefined;
  private inner: Entity[] | undefined;

  constructor(
    readonly declaration: Declaration<Placed>,
    readonly module: Module,
    /** The class that it is declared in. */
    readonly owner?: Entity,
  ) {}

  get name(): string {
    return this.declaration.names[0] ?? '';
  }

  get syntax(): Syntax | undefined {
    return (this.parsed ??= { syntax: this.module.parse(this.declaration.tokens) }).syntax;
  }

  get isDefinedFunction(): boolean {
    return this.declaration.kind === 'function' && this.declaration.bodyAt !== undefined;
  }

  get isKernel(): boolean {
    return this.declaration.specifiers.has('__global__');
  }

  get members(): readonly Entity[] {
    return (this.inner ??= membersOf(this.declaration).map(
      (member) => new Entity(member, this.module, this),
    ));
  }

  /** The names in its body. */
  get words(): ReadonlySet<string> {
    const { tokens, bodyAt } = this.declaration;
    return (this.mentioned ??= new Set(
      tokens.slice(bodyAt).flatMap(({ kind, text }) => (kind === 'name' ? [text] : [])),
    ));
  }
}

/** One translation unit. */
export class Module {
  /** The functions, including the methods that classes define. */
  readonly functions: Entity[] = [];
  /** The namespaces that a using-directive opens anywhere in the module. */
  readonly openNamespaces = new Set<string>();
  private readonly byName = new Map<string, Entity[]>();

  constructor(
    readonly path: string,
    { tokens }: Expansion,
    readonly parse: Parse,
  ) {
    for (const declaration of splitDeclarations(tokens)) {
      if (declaration.kind === 'usingNamespace')
        this.openNamespaces.add(declaration.tokens.at(-2)?.text ?? '');
      const entity = new Entity(declaration, this);
      const names = declaration.kind === 'function' ? declaration.names.slice(0, 1) : declaration.names;
      for (const name of names) {
        const sameNamed = this.byName.get(name) ?? [];
        this.byName.set(name, sameNamed);
        sameNamed.push(entity);
      }
      this.functions.push(
        ...[entity, ...entity.members].filter(({ isDefinedFunction }) => isDefinedFunction),
      );
    }
  }

  named(name: string): readonly Entity[] {
    return this.byName.get(name) ?? [];
  }
}
