// The operators that launched a trace's GPU work, in a form that two traces can be matched by.
import { argumentsOf, memoise, nameOf, type Trace } from '../model';
import { Attribution } from '../operators/attribution';
import { inputsOf } from '../operators/inputs';

/** An operator, within those that called it. */
export interface Origin {
  readonly name: string;
  readonly shapes: string | undefined;
  /** It is the same for the same name and shapes, in any trace. */
  readonly key: string;
  readonly outer: Origin | undefined;
}

const MAX_OUTER_OPERATORS = 6;

/** An operator, and then those around it. */
export function outwardFrom(origin: Origin | undefined): Origin[] {
  return origin ? [origin, ...outwardFrom(origin.outer)] : [];
}

export function hasShapes(trace: Trace): boolean {
  return trace.argumentsId.some((id, slice) => id !== 0 && inputsOf(argumentsOf(trace, slice)) !== undefined);
}

export class Origins {
  private readonly attribution: Attribution;
  private readonly known = new Map<Origin | undefined, Map<string, Origin>>();

  /** Shapes are of use only if both traces have them. */
  constructor(
    private readonly trace: Trace,
    private readonly usesShapes: boolean,
  ) {
    this.attribution = new Attribution(trace);
  }

  /** The user's own ranges and autograd's nodes hold too much to say that two kernels do the same job. */
  private readonly isLibraryOperator = memoise((name) => this.trace.names[name]!.startsWith('aten::'));

  /** Work from the same operators and shapes gets the same object. */
  of(work: number): Origin | undefined {
    const { parent, name } = this.trace;
    const operator = this.attribution.operatorOf(work);
    if (operator < 0) return undefined;
    const slices = [operator];
    for (
      let slice = parent[operator]!;
      slice >= 0 && slices.length <= MAX_OUTER_OPERATORS;
      slice = parent[slice]!
    )
      if (this.isLibraryOperator(name[slice]!)) slices.push(slice);
    return slices.reduceRight<Origin | undefined>((outer, slice) => this.within(outer, slice), undefined);
  }

  /** The slice of the operator of that name whose call launched some work, or -1. */
  callAround(work: number, operator: string): number {
    const { trace } = this;
    let call = this.attribution.operatorOf(work);
    while (call >= 0 && nameOf(trace, call) !== operator) call = trace.parent[call]!;
    return call;
  }

  private within(outer: Origin | undefined, operator: number): Origin {
    const identity = this.attribution.identityOf(operator);
    const { name } = identity;
    const [key, shapes] = this.usesShapes ? [identity.key, identity.shapes || undefined] : [name, undefined];
    const inner = this.known.get(outer) ?? new Map<string, Origin>();
    const origin = inner.get(key) ?? { name, shapes, key, outer };
    this.known.set(outer, inner.set(key, origin));
    return origin;
  }
}
