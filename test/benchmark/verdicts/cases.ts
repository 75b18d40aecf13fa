// Pairs of an implementation and a reference. Each is right as it stands, and wrong with one of its `bug`s.
import { join } from 'node:path';
import { ROOT } from '../../../scripts/project';

export interface VerdictCase {
  /** The file's name, the kernel and any mutation. */
  readonly name: string;
  readonly file: string;
  readonly kernel: string;
  readonly language: 'python' | 'cuda';
  /** The mutation's name. A right pair has none. */
  readonly bug: string | undefined;
  readonly isRight: boolean;
  /** Whether it multiplies in TF32 where its reference does not, so that a match is in lower precision. */
  readonly isNarrower: boolean;
  readonly needsGpu: boolean;
  /** The overrides that select the mutation. */
  readonly set: readonly string[];
  /** The overrides to add for sizes that a CPU can run. */
  readonly smallSet: readonly string[];
  /** The type of a CUDA kernel's output. */
  readonly outputType: OutputType | undefined;
}

export type OutputType = 'double' | 'float' | 'half' | 'bf16' | 'fp8' | 'integer';

export const VERDICTS_FOLDER = join(ROOT, 'test/benchmark/verdicts');

/** For each file and function, the names of its mutations. */
const PYTHON: Record<string, Record<string, string[]>> = {
  'attention.py': {
    fused_attention: ['one future key is visible', 'scores times 1.05'],
    fused_attention_gradients: ['one future key is visible', 'scores times 1.05'],
    recomputed_gradients: ['no delta in the last row', 'key gradient times 1.015'],
    online_attention: ['last key dropped', 'sum not rescaled'],
    grouped_decode: ['groups swapped', 'one key past the length'],
    additive_mask: ['scale of the padded width', 'scores times 1.015'],
    window_mask: ['window one too wide', 'scale to three digits'],
    rope: ['positions from one', 'positions in bfloat16'],
  },
  'layers.py': {
    one_pass_layer_norm: ['unbiased variance', 'epsilon outside the root'],
    rms_norm: ['last tile not summed', 'last row unwritten'],
    short_group_norm: ['unbiased variance'],
    layer_norm_gradients: ['mean term dropped', 'last row not in the weight gradient'],
    merged_statistics: ['spread of the means dropped', 'biased variance'],
    mean_cross_entropy: ['last tile not summed', 'ignored rows counted'],
    cross_entropy_gradient: ['probabilities times 1.05', 'last tile of probabilities unwritten'],
    divergence: ['arguments swapped'],
    binary_cross_entropy: ['tail cut off at 4'],
    gelu: ['tanh approximation', 'last element copied'],
    swiglu: ['halves swapped', 'output times 1.015'],
    masked_dropout: ['rate of 0.11', 'scale of 1 + p'],
    dropout_and_add: ['no scale'],
    adam: ['step off by one', 'epsilon inside the root'],
  },
  'products.py': {
    split_k: ['last product dropped', 'one partial sum lost'],
    double_gemm: ['alpha passed as a float', 'addend transposed'],
    linear_gelu: ['last tile dropped', 'bias after the activation'],
    int4_linear: ['nibbles swapped', 'last group takes the scale before it'],
    fp8_linear: ['scales along the wrong axis', 'output times 1.015'],
    unfolded_convolution: ['edge repeated', 'filter transposed'],
    causal_convolution: ['start wraps around'],
    quantise_e4m3: ['codes times 1.05', 'truncation'],
    gradient_in_e5m2: ['codes times 1.05'],
    quantise_int8: ['range of 128', 'truncation'],
    blend_to_bfloat16: ['truncation'],
  },
  'indexing.py': {
    chunked_scan: ['last carry is stale', 'exclusive'],
    doubling_recurrence: ['last doubling missing'],
    embedding_gradient: ['add is not atomic', 'last token dropped'],
    scatter_mean: ['count starts at one'],
    histogram: ['last element dropped', 'top bin clamped away'],
    route: ['last expert ignored', 'normalised over five'],
    tiled_argmax: ['last tile dropped', 'tile offset off by one'],
    top_k_probabilities: ['one candidate too few', 'epsilon in the divisor'],
    group_by_expert: ['scatter for gather', 'last row repeats the one before'],
  },
  'triton_kernels.py': {
    softmax: ['padded with zeros', 'last column not loaded'],
    layer_norm: ['padding in the variance', 'divided by the block'],
    split_matmul: ['partial tile dropped', 'store for an atomic add'],
    flash_attention: ['log2(e) as 1.4', 'accumulator not rescaled'],
    rms_norm_gradients: ['another epsilon than the forward pass', 'mean over one too few'],
    weighted_histogram: ['last element dropped'],
    scaled_sum: ['alpha ignored', 'beta ignored'],
    tf32_linear_gelu: ['tanh approximation'],
    tf32_two_layers: ['tanh approximation'],
    tf32_attention: ['scores times 1.002'],
  },
};

/** For each file and kernel, its output's type and then its mutations, which pairs.cuh declares. */
const CUDA: Record<string, Record<string, [OutputType, ...string[]]>> = {
  'reductions.cu': {
    atomic_sum: ['float', 'PartialTileDropped', 'AddIsNotAtomic'],
    double_gemv: ['double', 'LastElementDropped', 'AlphaAsFloat'],
    online_softmax: ['float', 'LastElementDropped', 'NotRescaled'],
    one_pass_norm: ['half', 'UnbiasedVariance', 'LastRowUnwritten'],
    fused_rms_norm: ['bf16', 'PartialTileDropped', 'Times1015'],
    doubling_scan: ['float', 'Exclusive', 'LastStepMissing'],
    shared_histogram: ['integer', 'LastElementDropped', 'AddIsNotAtomic'],
    scatter_add: ['float', 'LastElementDropped', 'AddIsNotAtomic'],
    warp_argmax: ['integer', 'PartialTileDropped'],
    online_attention: ['half', 'FutureKeyVisible', 'Times105'],
  },
  'tiles.cu': {
    split_matmul: ['float', 'PartialTileDropped', 'IndexSwapped'],
    separable_filter: ['float', 'EdgeRepeated'],
    fast_gelu: ['float', 'MistypedConstant'],
    fast_rope: ['half', 'PositionsFromOne'],
    quantise_e4m3: ['fp8', 'Times105'],
    quantise_int8: ['integer', 'Truncation'],
    scaled_dropout: ['half', 'ScaleOfOnePlusRate'],
  },
  'products.cu': {
    scaled_matmul: ['float', 'AlphaIgnored', 'BetaIgnored'],
    tf32_linear_gelu: ['float', 'TanhApproximation'],
    tf32_two_layers: ['float', 'Times1015'],
  },
};

function casesOf(fileName: string, kernel: string, bugs: string[], outputType?: OutputType): VerdictCase[] {
  const isCuda = fileName.endsWith('.cu');
  return [undefined, ...bugs].map((bug) => ({
    name: `${fileName} ${kernel}${bug === undefined ? '' : `: ${bug}`}`,
    file: join(VERDICTS_FOLDER, fileName),
    kernel,
    language: isCuda ? 'cuda' : 'python',
    bug,
    isRight: bug === undefined,
    isNarrower: kernel.startsWith('tf32_'),
    needsGpu: isCuda,
    set: bug === undefined ? [] : [`bug=${isCuda ? bug : JSON.stringify(bug)}`],
    smallSet: isCuda ? [] : ['small=True'],
    outputType,
  }));
}

/** Each right pair, followed by its mutations. */
export const VERDICT_CASES: readonly VerdictCase[] = [
  ...Object.entries(PYTHON).flatMap(([file, kernels]) =>
    Object.entries(kernels).flatMap(([kernel, bugs]) => casesOf(file, kernel, bugs)),
  ),
  ...Object.entries(CUDA).flatMap(([file, kernels]) =>
    Object.entries(kernels).flatMap(([kernel, [type, ...bugs]]) => casesOf(file, kernel, bugs, type)),
  ),
];

export const overridesOf = ({ set, smallSet }: VerdictCase, isSmall: boolean): string[] =>
  isSmall ? [...set, ...smallSet] : [...set];
