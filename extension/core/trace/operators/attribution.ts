// Says which of PyTorch's operators a kernel, a copy or a memset counts towards.
import { argumentsOf, nameOf, type Trace } from '../model';
import { definitionOf, withoutResults } from './definitions';
import { childrenOf } from './indices';
import { inputsOf, shapesText } from './inputs';

export interface OperatorIdentity {
  /** As the trace has it, such as `aten::mm`. It is untrusted text. */
  readonly name: string;
  /** Its tensors' types and sizes. It is empty if the trace has none. */
  readonly shapes: string;
  /** It is the same for the same name and shapes, in any trace. Strides and scalars play no part. */
  readonly key: string;
}

const OPERATOR_CATEGORY = /^(?:cpu_op|Operator)$/;
/** Ranges that PyTorch puts in the operators' category. Older versions put the user's ranges there too. */
const RANGE =
  /#|^(?:Torch-Compiled Region|record_param_comms$|nccl:|autograd::engine::|Python(?:Subclass|DispatchMode)$)/;
/**
 * No operator calls these by itself. A tensor subclass or `vmap` has then replaced the operator around them,
 * whose recorded tensors are not those that were computed on.
 */
const REPLACEMENT = /^(?:Python(?:Subclass|DispatchMode)|aten::(?:matmul|_int_mm|_scaled_mm))$/;
/** A graph's replay runs the kernels of operators that the trace does not have. */
const REPLAY = /GraphLaunch/;
/** Only a few Python calls lie between an operator and its launch. This bounds the search in a made-up trace. */
const MAX_LEVELS = 256;

/** What a text means as an event's name or category. 0 stands for a text that has not been looked at yet. */
const [OTHER, GRAPH_LAUNCH, OPERATOR, WHOLE_OPERATOR] = [1, 2, 3, 4];

/** This is added to the role of a name that matches `REPLACEMENT`. */
const REPLACES = 8;

function roleOfName(name: string): number {
  const definition = definitionOf(name);
  if (definition) return definition.leavesInnerWork ? OPERATOR : WHOLE_OPERATOR;
  return RANGE.test(name) ? OTHER : OPERATOR;
}

/**
 * Work counts towards the outermost operator around its launch that has a formula, and else the innermost. So
 * a convolution includes the `add_` of its bias, while `linear` gives way to the `addmm` that it calls.
 */
export class Attribution {
  private readonly identities = new Map<number, OperatorIdentity>();
  private readonly launchRoles: Uint8Array;
  private readonly categoryRoles: Uint8Array;
  private readonly nameRoles: Uint8Array;
  private readonly castName: number;

  constructor(private readonly trace: Trace) {
    this.launchRoles = new Uint8Array(trace.names.length);
    this.categoryRoles = new Uint8Array(trace.names.length);
    this.nameRoles = new Uint8Array(trace.names.length);
    this.castName = trace.names.indexOf('aten::to');
  }

  /** The operator's slice for a slice of GPU work, or -1. */
  operatorOf(work: number): number {
    return this.operatorsOf([work])[0]!;
  }

  /** The same for many slices. It calls nothing for each, since it is over before it has been compiled. */
  operatorsOf(work: ArrayLike<number>): number[] {
    const { launch, parent, category, name, names } = this.trace;
    const { launchRoles, categoryRoles, nameRoles } = this;
    const operators = new Array<number>(work.length).fill(-1);
    for (let i = 0; i < work.length; i++) {
      let slice = launch[work[i]!] ?? -1;
      if (slice < 0) continue;
      let id = name[slice]!;
      if ((launchRoles[id] ||= REPLAY.test(names[id]!) ? GRAPH_LAUNCH : OTHER) === GRAPH_LAUNCH) continue;
      let inner: number | undefined;
      for (let level = 0; slice >= 0 && level < MAX_LEVELS; level++, slice = parent[slice]!) {
        id = category[slice]!;
        if ((categoryRoles[id] ||= OPERATOR_CATEGORY.test(names[id]!) ? OPERATOR : OTHER) === OTHER) {
          // An operator that runs Python code is no part of those that the code calls.
          if (operators[i]! >= 0) break;
          continue;
        }
        id = name[slice]!;
        const roles = (nameRoles[id] ||=
          roleOfName(names[id]!) + (REPLACEMENT.test(names[id]!) ? REPLACES : 0));
        const role = roles % REPLACES;
        if (role === WHOLE_OPERATOR && (inner === id || inner === this.castName) && this.isRepeated(slice))
          break;
        if (role === WHOLE_OPERATOR || (role === OPERATOR && operators[i]! < 0)) operators[i] = slice;
        if (roles > REPLACES && operators[i]! >= 0) break;
        inner = id;
      }
    }
    return operators;
  }

  /** Autocast, `vmap` and distributed tensors call an operator again, with the types and sizes that really run. */
  private isRepeated(operator: number): boolean {
    const { name } = this.trace;
    return childrenOf(this.trace, operator).some(
      (child) =>
        name[child] === name[operator] && this.identityOf(child).key !== this.identityOf(operator).key,
    );
  }

  /** Operators with the same name and recorded arguments get the same object. */
  identityOf(operator: number): OperatorIdentity {
    const { trace } = this;
    const id = trace.argumentsId[operator]! * trace.names.length + trace.name[operator]!;
    let identity = this.identities.get(id);
    if (!identity) {
      const name = nameOf(trace, operator);
      const inputs = withoutResults(name, inputsOf(argumentsOf(trace, operator)) ?? []);
      const sizes = inputs.flatMap((input) => {
        if (input.kind === 'tensors') return input.items.map(({ dims }) => dims.join());
        return input.kind === 'tensor' && input.dims.length > 0
          ? `${input.type.name} ${input.dims.join()}`
          : [];
      });
      identity = { name, shapes: shapesText(inputs), key: JSON.stringify([name, ...sizes]) };
      this.identities.set(id, identity);
    }
    return identity;
  }
}
