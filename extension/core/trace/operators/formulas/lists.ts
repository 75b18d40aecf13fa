// Operators on lists of tensors: `cat`, the `foreach` family and the fused optimizers.
import { sum } from '../../../aggregation';
import { FLOAT32, typeOfCppName, typeOfName, type ElementType } from '../elementTypes';
import { denseBytes, Unknown, type Definition, type Definitions, type OperatorCall } from '../operatorCall';

/** A kernel for lists has their element type as its first template argument, or that of its functor. */
const LIST_TYPE = /(?:CatArrayBatchedCopy\w*|Functor)<([\w: ]+(?:<[\w:]+>)?), (?:\d|\(|unsigned)/;
/** `cat` only moves elements, so its newer kernels know only their size. */
const OPAQUE = /OpaqueType<(\d+)u?>/;
const USUAL_TYPES = new Map(
  Object.entries({ 1: 'uint8', 2: 'bfloat16', 4: 'float32', 8: 'int64', 16: 'complex128' }),
);
const MAX_SEARCHED_LENGTH = 1000;

export function listTypeOf(kernels: readonly string[]): ElementType | undefined {
  for (const kernel of kernels) {
    const name = LIST_TYPE.exec(
      kernel.slice(0, MAX_SEARCHED_LENGTH).replaceAll('(anonymous namespace)', ''),
    )?.[1];
    if (name === undefined) continue;
    return typeOfCppName(name) ?? typeOfName(USUAL_TYPES.get(OPAQUE.exec(name)?.[1] ?? '') ?? '');
  }
  return undefined;
}

function onLists(bytes: (call: OperatorCall) => number, ...signatures: string[]): Definition {
  return {
    signatures,
    // Where its fused kernel does not apply, it calls an operator for each tensor.
    leavesInnerWork: true,
    typeInList: (_, list) => (list === 'state_steps' ? FLOAT32 : undefined),
    work: (call) => {
      if (call.tensors('x').length === 0) throw new Unknown('long-list');
      return { bytes: bytes(call) };
    },
  };
}

const likeFirst = (call: OperatorCall): number => call.readBytes() + sum(call.tensors('x').map(denseBytes));

/** An optimizer writes the gradients only to take their scale out. */
const stepping = (call: OperatorCall): number =>
  call.readBytes() +
  call.bytesOf('x', 'averages', 'squares', 'largest_squares') +
  (call.has('grad_scale') ? call.bytesOf('grads') : 0);

/** Each of the names also gets its form that works in place. */
const each = (names: string, ...signatures: string[]): Definitions[number] => [
  names.replace(/\w+/g, '_foreach_$& _foreach_$&_'),
  onLists(likeFirst, ...signatures),
];

const SCALING = 'grad_scale found_inf';

export const LISTS: Definitions = [
  ['cat', onLists(likeFirst, 'x dim=')],
  each('abs neg sign sqrt rsqrt reciprocal exp log sigmoid tanh', 'x'),
  each('add sub', 'x other', 'x other * alpha='),
  each('mul div pow maximum minimum clamp_min clamp_max', 'x other'),
  each('addcmul addcdiv', 'x first second value='),
  each('lerp', 'x end weight'),
  ['_foreach_zero_', onLists((call) => call.readBytes(), 'x')],
  ['_foreach_copy_', onLists((call) => call.readBytes(), 'x source non_blocking=')],
  [
    '_foreach_norm',
    onLists(
      (call) =>
        call.readBytes() + sum(call.tensors('x').map(({ type }) => (call.wantedType('dtype') ?? type).bytes)),
      'x order=',
      'x order= dtype=',
    ),
  ],
  [
    '_fused_adam_ _fused_adamw_',
    onLists(
      stepping,
      `x grads averages squares largest_squares state_steps * lr beta1= beta2= weight_decay= eps= amsgrad= maximize= ${SCALING}`,
    ),
  ],
  [
    '_fused_sgd_',
    onLists(
      stepping,
      `x grads averages * weight_decay= momentum= lr dampening= nesterov= maximize= is_first_step= ${SCALING}`,
    ),
  ],
];
