// Operators that combine many elements: reductions, softmax, norms and losses.
import { BOOL, FLOAT32, INT64, rankOfKind, type ElementType } from '../elementTypes';
import { product } from '../inputs';
import {
  denseBytes,
  elementsOf,
  type Definition,
  type Definitions,
  type OperatorCall,
} from '../operatorCall';

/** It reads all its inputs, and writes this many bytes. */
const writing = (written: (call: OperatorCall) => number, ...signatures: string[]): Definition => ({
  signatures,
  work: (call) => ({ bytes: call.readBytes() + written(call) }),
});

/** The elements that are left when `dim` is reduced. Without a `dim`, everything is. */
function keptElements(call: OperatorCall): number {
  const [{ dims }, reduced] = [call.tensor('x'), call.numbers('dim')];
  const isKept = (i: number): boolean => !reduced.includes(i) && !reduced.includes(i - dims.length);
  return reduced.length === 0 ? 1 : product(dims.filter((_, i) => isKept(i)));
}

type BytesOfResult = (type: ElementType, call: OperatorCall) => number;

const reducing = (resultBytes: BytesOfResult, ...signatures: string[]): Definition =>
  writing((call) => keptElements(call) * resultBytes(call.tensor('x').type, call), ...signatures);

const own: BytesOfResult = (type, call) => (call.wantedType('dtype') ?? type).bytes;
const twice: BytesOfResult = (type) => 2 * type.bytes;
const withIndex = (type: ElementType): number => type.bytes + INT64.bytes;
/** Sums of integers are of the widest type. */
const summed: BytesOfResult = (type, call) =>
  own(rankOfKind(type) < rankOfKind(FLOAT32) ? INT64 : type, call);

const sizeOf = (call: OperatorCall, name: string): number => denseBytes(call.tensor(name));

/** A GPU keeps a norm's statistics in at least single precision. */
const statisticBytes = (call: OperatorCall): number => Math.max(call.tensor('x').type.bytes, FLOAT32.bytes);

function rowsOf(call: OperatorCall): number {
  const rank = call.has('weight')
    ? call.tensor('weight').dims.length
    : call.numbers('normalized_shape').length;
  return product(call.tensor('x').dims.slice(0, -rank));
}

function batchNorm(call: OperatorCall): number {
  const channels = call.tensor('x').dims[1] ?? NaN;
  const hasStatistics = call.recorded.hasValues && call.isSet('training');
  return sizeOf(call, 'x') + (hasStatistics ? 2 * channels * statisticBytes(call) : 0);
}

/** Without a mask, the gradients of the input, the weight and the bias are all wanted. */
function normGradients(call: OperatorCall): number {
  const [ofInput = 1, ofWeight = 1, ofBias = 0] = call.has('output_mask')
    ? call.numbers('output_mask')
    : [1, 1, 1];
  const weightBytes = call.has('weight') ? sizeOf(call, 'weight') : 0;
  return ofInput * sizeOf(call, 'x') + (ofWeight + ofBias) * weightBytes;
}

/** PyTorch's number for `reduction="none"` is 0. */
const lossBytes = (call: OperatorCall, losses: number): number =>
  (call.number('reduction') === 0 ? losses : 1) * call.tensor('x').type.bytes;

const loss = (signature: string): Definition =>
  writing((call) => lossBytes(call, elementsOf(call.tensor('x'))), signature);

const likeInput = (signature: string): Definition => writing((call) => sizeOf(call, 'x'), signature);

/** It reads one score for each target, and also writes the total of the weights. */
const LIKELIHOOD: Definition = {
  signatures: ['x target weight reduction= ignore_index='],
  work: (call) => {
    const [targets, { type }] = [elementsOf(call.tensor('target')), call.tensor('x')];
    return { bytes: call.readBytes('x') + (targets + 1) * type.bytes + lossBytes(call, targets) };
  },
};

const LIKELIHOOD_BACKWARD: Definition = {
  signatures: ['grad x target weight reduction= ignore_index= total_weight'],
  work: (call) => ({ bytes: call.readBytes('x') + sizeOf(call, 'x') }),
};

const ALONG = 'x dim= keepdim=';
const SPREADS = ['x unbiased=', 'x dim= * correction= keepdim='];
const RUNNING = 'running_mean running_var';
const GROUPS = 'batch= channels= positions= groups=';

export const REDUCTIONS: Definitions = [
  ['sum prod', reducing(summed, 'x * dtype=', `${ALONG} * dtype=`)],
  ['nansum', reducing(summed, `${ALONG} * dtype=`)],
  ['mean', reducing(own, 'x * dtype=', `${ALONG} * dtype=`)],
  ['amax amin logsumexp', reducing(own, ALONG)],
  ['linalg_vector_norm', reducing(own, 'x order= dim= keepdim= * dtype=')],
  ['norm', reducing(own, 'x order=', 'x order= dim= keepdim=')],
  ['var std', reducing(own, ...SPREADS)],
  ['var_mean std_mean', reducing(twice, ...SPREADS)],
  ['aminmax', reducing(twice, 'x * dim= keepdim=')],
  ['all any', reducing(() => BOOL.bytes, 'x', ALONG)],
  ['argmax argmin', reducing(() => INT64.bytes, ALONG)],
  [
    'max min',
    {
      ...reducing((type, call) => (call.has('dim') ? withIndex(type) : type.bytes), 'x', ALONG),
      // With a second tensor, they call `maximum` and `minimum`.
      leavesInnerWork: true,
    },
  ],
  ['topk', reducing((type, call) => call.number('k') * withIndex(type), 'x k= dim= largest= sorted=')],
  [
    'sort',
    writing(
      (call) => elementsOf(call.tensor('x')) * withIndex(call.tensor('x').type),
      'x dim= descending=',
      'x * stable= dim= descending=',
    ),
  ],
  [
    'cumsum cumprod',
    writing((call) => elementsOf(call.tensor('x')) * summed(call.tensor('x').type, call), 'x dim= * dtype='),
  ],
  [
    '_softmax _log_softmax',
    writing((call) => sizeOf(call, 'x') * (call.isSet('half_to_float') ? 2 : 1), 'x dim= half_to_float='),
  ],
  [
    '_softmax_backward_data _log_softmax_backward_data',
    writing(
      (call) => elementsOf(call.tensor('grad')) * (call.wantedType('input_dtype')?.bytes ?? NaN),
      'grad y dim= input_dtype=',
    ),
  ],
  [
    'native_layer_norm',
    writing(
      (call) => sizeOf(call, 'x') + 2 * rowsOf(call) * statisticBytes(call),
      'x normalized_shape= weight bias eps=',
    ),
  ],
  [
    '_fused_rms_norm',
    writing(
      (call) => sizeOf(call, 'x') + rowsOf(call) * statisticBytes(call),
      'x normalized_shape= weight eps=',
    ),
  ],
  [
    'native_group_norm',
    writing(
      (call) =>
        sizeOf(call, 'x') + 2 * call.number('batch') * call.number('groups') * call.tensor('x').type.bytes,
      `x weight bias ${GROUPS} eps=`,
    ),
  ],
  [
    'native_batch_norm cudnn_batch_norm miopen_batch_norm',
    writing(batchNorm, `x weight bias ${RUNNING} training= momentum= eps=`),
  ],
  [
    'native_layer_norm_backward',
    writing(normGradients, 'grad x normalized_shape= mean rstd weight bias output_mask='),
  ],
  ['_fused_rms_norm_backward', writing(normGradients, 'grad x normalized_shape= rstd weight output_mask=')],
  ['native_group_norm_backward', writing(normGradients, `grad x mean rstd weight ${GROUPS} output_mask=`)],
  [
    'native_batch_norm_backward',
    writing(normGradients, `grad x weight ${RUNNING} mean rstd training= eps= output_mask=`),
  ],
  ['cudnn_batch_norm_backward', writing(normGradients, `x grad weight ${RUNNING} mean rstd eps= reserve`)],
  ['miopen_batch_norm_backward', writing(normGradients, `x grad weight ${RUNNING} mean rstd eps=`)],
  ['nll_loss_forward nll_loss2d_forward', LIKELIHOOD],
  ['nll_loss_backward nll_loss2d_backward', LIKELIHOOD_BACKWARD],
  ['mse_loss', loss('x target reduction=')],
  ['smooth_l1_loss huber_loss', loss('x target reduction= delta=')],
  ['binary_cross_entropy', loss('x target weight reduction=')],
  ['binary_cross_entropy_with_logits', loss('x target weight pos_weight reduction=')],
  ['mse_loss_backward', likeInput('grad x target reduction=')],
  ['smooth_l1_loss_backward huber_loss_backward', likeInput('grad x target reduction= delta=')],
  ['binary_cross_entropy_backward', likeInput('grad x target weight reduction=')],
];
