// Follows the names of a CUDA launch and of its kernel down to the numbers that could be tuned.
import { Questionnaire } from '../../compile/questions';
import { AnnotationError, Pending } from '../../expression/errors';
import type { Limits } from '../../gpu/gpu';
import { parseOverride, type Case } from '../../launch/annotation';
import { Evaluator, UnchosenAxis } from '../../launch/evaluator';
import { DEFINE } from '../../launch/names';
import { isCall } from '../../launch/statements';
import type { Content } from '../../launch/values';
import type { Kernel } from '../../source/kernels';
import { spell, type Token } from '../../source/tokens';
import { integerIn, type Constant } from './program';

/** A longer expression is not worth a condition, and names that each use another twice grow exponentially. */
const MAX_EXPANDED_NAMES = 500;

/** A name means an annotation's variable first in the annotation, and a template parameter first in the kernel. */
export type Scope = 'annotation' | 'kernel';

export interface Term {
  /** The expression with only literals, unknown names and the kept numbers in it. */
  readonly text: string;
  /** The variables and the `define.NAME`s that it was followed through. */
  readonly names: ReadonlySet<string>;
}

export class LaunchTerms {
  private readonly templateArguments = new Map<string, readonly Token[]>();

  constructor(
    kernel: Kernel,
    private readonly target: Case,
    private readonly constants: ReadonlyMap<string, Constant>,
    private readonly limits: Limits | undefined,
  ) {
    const { launch } = target;
    for (const [i, { name = '', defaultValue = [] }] of isCall(launch)
      ? []
      : kernel.templateParameters.entries())
      this.templateArguments.set(name, launch?.templateArguments?.[i]?.tokens ?? defaultValue);
  }

  /** Replaces each name by what it stands for, except the `kept` ones. */
  expand(tokens: readonly Token[], scope: Scope, kept: ReadonlySet<string> = new Set()): Term {
    const names = new Set<string>();
    let count = 0;
    const textOf = (name: string, inside: Scope): string => {
      const argument = inside === 'kernel' ? this.templateArguments.get(name) : undefined;
      if (argument) return argument.length > 0 ? bracketed(argument, 'annotation') : name;
      const variable = inside === 'annotation' ? this.target.definitions.get(name) : undefined;
      const full = variable ? name : DEFINE + name;
      const own = variable ?? this.target.definitions.get(full);
      const constant = this.constants.get(name);
      if (!own && !constant) return name;
      names.add(full);
      if (kept.has(full)) return full;
      if (own) return bracketed(own.value.tokens, 'annotation');
      // A macro's body is put in without brackets, as the preprocessor does.
      return (constant?.file === undefined ? expanded : bracketed)(constant?.value ?? [], 'kernel');
    };
    const expanded = (own: readonly Token[], inside: Scope): string =>
      spell(
        own.flatMap((token, i) => {
          const [isPrefix, hasPrefix] = [i, i - 2].map((at) => own[at]?.text === 'define');
          if (isPrefix === true || own[i - 1]?.text === 'define') return [];
          const isMember = !hasPrefix && /^(?:\.|::)$/.test(own[i - 1]?.text ?? '');
          if (token.kind !== 'name' || isMember || ++count > MAX_EXPANDED_NAMES) return token;
          return {
            spaced: own[hasPrefix ? i - 2 : i]?.spaced ?? true,
            text: textOf(token.text, hasPrefix ? 'kernel' : inside),
          };
        }),
      );
    const bracketed = (own: readonly Token[], inside: Scope): string => {
      const text = expanded(own, inside);
      return /^[\w.]+$/.test(text) ? text : `(${text})`;
    };
    return { text: expanded(tokens, scope), names };
  }

  /** The value at the starting configuration. Undefined if only the compiler knows it. */
  valueOf(tokens: readonly Token[], scope: Scope): Content | undefined {
    const context = { questionnaire: new Questionnaire(), limits: this.limits };
    try {
      const { value } = parseOverride(`value = ${this.expand(tokens, scope).text}`);
      return new Evaluator({ ...this.target, definitions: new Map() }, context, new Map()).valueOf(value);
    } catch (error) {
      if (error instanceof Pending || error instanceof AnnotationError || error instanceof UnchosenAxis)
        return undefined;
      throw error;
    }
  }

  /** A number as one size, or a `dim3` as three. Empty for anything else. */
  sizesOf(tokens: readonly Token[], scope: Scope): readonly number[] {
    const value = this.valueOf(tokens, scope);
    return value?.kind === 'dim3' ? value.sizes : value?.kind === 'number' ? [Number(value.value)] : [];
  }

  /** The value of a variable or a `define.NAME`, if it is written as an integer. */
  literalOf(name: string): number | undefined {
    const own = this.target.definitions.get(name)?.value.tokens;
    return integerIn(own ?? this.constants.get(name.slice(DEFINE.length))?.value ?? []);
  }
}
