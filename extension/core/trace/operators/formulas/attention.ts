// Fused attention. Only its products are counted, and only for the pairs that a causal mask leaves.
import { sum } from '../../../aggregation';
import { FLOAT32 } from '../elementTypes';
import {
  denseBytes,
  expectThat,
  Unknown,
  type Definition,
  type Definitions,
  type OperatorCall,
  type Work,
} from '../operatorCall';

/** The `custom_mask_type` whose diagonal ends in the last key. */
const FROM_BOTTOM_RIGHT = 2;

const triangle = (side: number): number => (side * (side + 1)) / 2;

/** The pairs of a query and a key that one head scores. */
function pairsOf(call: OperatorCall, queries: number, keys: number): number {
  if (!call.isSet('is_causal') && !call.isSet('custom_mask_type')) return queries * keys;
  const endsInLastKey =
    /flash(?!.*cpu)/.test(call.name) || call.numbers('custom_mask_type')[0] === FROM_BOTTOM_RIGHT;
  const side = Math.min(queries, keys);
  return triangle(side) + (endsInLastKey ? queries * (keys - side) : (queries - side) * keys);
}

function attention(call: OperatorCall): Work {
  const hasWindow = ['window_size_left', 'window_size'].some((name) => (call.numbers(name)[0] ?? -1) >= 0);
  // The lengths of packed sequences are in a tensor.
  const isPacked = call.tensors('cum_seq_q').some((lengths) => lengths.dims.some((size) => size > 0));
  if (isPacked || call.tensor('query').dims.length === 3) throw new Unknown('depends-on-data');
  expectThat(!hasWindow);
  const [query, key, value] = [call.tensor('query', 4), call.tensor('key', 4), call.tensor('value', 4)];
  const [headAxis, lengthAxis] = /^_(?:flash|efficient)/.test(call.name) ? [2, 1] : [1, 2];
  const [heads, queries] = [query.dims[0]! * query.dims[headAxis]!, query.dims[lengthAxis]!];
  const [keyWidth, valueWidth] = [query.dims[3]!, value.dims[3]!];
  const pairs = heads * pairsOf(call, queries, key.dims[lengthAxis]!);
  const operand = query.type;

  if (call.name.endsWith('backward')) {
    const hasBiasGradient = call.numbers('grad_input_mask')[3] === 1 || call.isSet('bias_requires_grad');
    const gradients = [query, key, value, ...(hasBiasGradient ? call.tensors('bias') : [])];
    // The scores are computed again, before the four products of the gradients.
    const flops = 2 * pairs * (3 * keyWidth + 2 * valueWidth);
    return { flops, operand, bytes: call.readBytes() + sum(gradients.map(denseBytes)) };
  }
  const keepsSums = !call.has('compute_log_sumexp') || call.isSet('compute_log_sumexp');
  const rowBytes = valueWidth * operand.bytes + (keepsSums ? FLOAT32.bytes : 0);
  return {
    flops: 2 * pairs * (keyWidth + valueWidth),
    operand,
    bytes: call.readBytes() + heads * queries * rowBytes,
  };
}

const of = (...signatures: string[]): Definition => ({ signatures, work: attention });

const INPUTS = 'query key value';
const MASKING = 'dropout_p= is_causal=';
const LENGTHS = 'cum_seq_q cum_seq_k max_q= max_k=';
const WINDOW = 'window_size_left= window_size_right=';
const FLASH = `${INPUTS} ${MASKING} return_debug_mask= * scale=`;
const FLASH_BACKWARD = `grad ${INPUTS} out logsumexp ${LENGTHS} ${MASKING} seed offset * scale=`;

/** Until PyTorch 2.4, cuDNN's operators had the parameters of FlashAttention's. */
export const ATTENTION: Definitions = [
  ['_scaled_dot_product_flash_attention', of(FLASH)],
  ['_scaled_dot_product_flash_attention_backward', of(FLASH_BACKWARD)],
  ['_scaled_dot_product_flash_attention_for_cpu', of(`${INPUTS} ${MASKING} * attn_mask scale=`)],
  [
    '_scaled_dot_product_flash_attention_for_cpu_backward',
    of(`grad ${INPUTS} out logsumexp ${MASKING} * attn_mask scale=`),
  ],
  ['_scaled_dot_product_efficient_attention', of(`${INPUTS} bias compute_log_sumexp= ${MASKING} * scale=`)],
  [
    '_scaled_dot_product_efficient_attention_backward',
    of(`grad ${INPUTS} bias out logsumexp seed offset dropout_p= grad_input_mask= is_causal= * scale=`),
  ],
  [
    '_scaled_dot_product_cudnn_attention',
    of(`${INPUTS} bias compute_log_sumexp= ${MASKING} return_debug_mask= * scale=`, FLASH),
  ],
  [
    '_scaled_dot_product_cudnn_attention_backward',
    of(`grad ${INPUTS} out logsumexp seed offset bias ${LENGTHS} ${MASKING} * scale=`, FLASH_BACKWARD),
  ],
  ['_flash_attention_forward', of(`${INPUTS} ${LENGTHS} ${MASKING} return_debug_mask= * scale= ${WINDOW}`)],
  ['_flash_attention_backward', of(`${FLASH_BACKWARD} ${WINDOW}`)],
  [
    '_efficient_attention_forward',
    of(
      `${INPUTS} bias ${LENGTHS} dropout_p= custom_mask_type= compute_log_sumexp= * scale= seqlen_k= window_size=`,
    ),
  ],
  [
    '_efficient_attention_backward',
    of(
      `grad ${INPUTS} bias out ${LENGTHS} logsumexp dropout_p= seed offset custom_mask_type= bias_requires_grad= * scale= num_splits_key= window_size= shared_storage_dqdkdv=`,
    ),
  ],
];
