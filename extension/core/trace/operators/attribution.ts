// Says which of PyTorch's operators a kernel, a copy or a memset counts towards.
import { argumentsOf, memoise, nameOf, type Trace } from '../model';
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
const RANGE = /#|^(?:Torch-Compiled Region|record_param_comms$|nccl:|autograd::engine::)/;
/** A graph's replay runs the kernels of operators that the trace does not have. */
const REPLAY = /GraphLaunch/;
const WHOLE =
  /^aten::(?:convolution(?:_backward)?|_scaled_dot_product_(?!attention_math)\w+|\w*mm|embedding\w*|native_\w+|relu_?|sum|mean|cat|\w+_loss\w*|\w*pool\w*)$/;

const [OTHER, OPERATOR, WHOLE_OPERATOR] = [0, 1, 2];

/**
 * Work counts towards the outermost operator around its launch that has a formula, and else the innermost. So
 * a convolution includes the `add_` of its bias, while `linear` gives way to the `addmm` that it calls.
 */
export class Attribution {
  private readonly identities = new Map<number, OperatorIdentity>();

  constructor(private readonly trace: Trace) {}

  private readonly isOperatorCategory = memoise((id) => OPERATOR_CATEGORY.test(this.trace.names[id] ?? ''));

  private readonly isReplay = memoise((id) => REPLAY.test(this.trace.names[id] ?? ''));

  private readonly roleOfName = memoise((id) => {
    const name = this.trace.names[id] ?? '';
    return RANGE.test(name) ? OTHER : WHOLE.test(name) ? WHOLE_OPERATOR : OPERATOR;
  });

  /** The operator's slice for a slice of GPU work, or -1. */
  operatorOf(work: number): number {
    const { launch, parent, category, name } = this.trace;
    let slice = launch[work] ?? -1;
    if (slice < 0 || this.isReplay(name[slice]!)) return -1;
    let found = -1;
    for (; slice >= 0; slice = parent[slice]!) {
      if (!this.isOperatorCategory(category[slice]!)) continue;
      const role = this.roleOfName(name[slice]!);
      if (role === WHOLE_OPERATOR || (role === OPERATOR && found < 0)) found = slice;
    }
    return found;
  }

  /** Operators with the same name and recorded arguments get the same object. */
  identityOf(operator: number): OperatorIdentity {
    const { trace } = this;
    const id = trace.argumentsId[operator]! * trace.names.length + trace.name[operator]!;
    let identity = this.identities.get(id);
    if (!identity) {
      const name = nameOf(trace, operator);
      const inputs = inputsOf(argumentsOf(trace, operator)) ?? [];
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
