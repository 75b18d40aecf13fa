// The forward passes whose results a backward operator cannot do without, such as the indices of maxima.
import { definitionOf, NAMESPACE } from '../definitions';
import { parametersOf, type OperatorCall, type Parameter } from '../operatorCall';

/** The backward operators, and their parameters in the order in which the forward pass returns them. */
const RESULTS: readonly (readonly [RegExp, string])[] = [
  [
    /^_scaled_dot_product_(?:flash|cudnn)_attention_backward$/,
    'out logsumexp cum_seq_q cum_seq_k _ _ seed offset _',
  ],
  [/^_scaled_dot_product_efficient_attention_backward$/, 'out logsumexp seed offset'],
  [/^_scaled_dot_product_flash_attention_for_cpu_backward$/, 'out logsumexp'],
  [/^_flash_attention_backward$/, 'out logsumexp seed offset _'],
  [/^_efficient_attention_backward$/, 'out logsumexp seed offset _ _'],
  [/max_pool\dd\w*_backward$/, '_ indices'],
  [/^native_layer_norm_backward$/, '_ mean rstd'],
  [/^_fused_rms_norm_backward$/, '_ rstd'],
];

export interface ForwardPass {
  readonly name: string;
  readonly parameters: readonly Parameter[];
  /** The backward operator's parameter for each result, or `_`. */
  readonly results: readonly string[];
  /** Code for the arguments that the backward operator does not have. */
  readonly settings: ReadonlyMap<string, string>;
}

export function forwardPassOf(call: OperatorCall): ForwardPass | undefined {
  const results = RESULTS.find(([pattern]) => pattern.test(call.name))?.[1].split(' ');
  if (!results) return undefined;
  const name = call.name.replace(/_backward$/, /^_(?:flash|efficient)/.test(call.name) ? '_forward' : '');
  const takesBias = (parameters: readonly Parameter[]): boolean =>
    parameters.some((own) => own.name === 'bias');
  const overloads = definitionOf(NAMESPACE + name)!.signatures.map(parametersOf);
  const axes = Number(/(\d)d/.exec(name)?.[1] ?? 0);
  return {
    name,
    parameters: overloads.find((own) => takesBias(own) === takesBias(call.parameters)) ?? overloads[0]!,
    results: results.map((result) => (call.has(result) ? result : '_')),
    settings: new Map([
      ['compute_log_sumexp', 'True'],
      ['return_debug_mask', 'False'],
      ['eps', '1e-5'],
      ['output_size', `[${call.tensor('grad').dims.slice(-axes).join(', ')}]`],
    ]),
  };
}
