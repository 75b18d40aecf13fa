// Tells what kind of work a kernel does from its name.
import { parseSignature, templateNames } from './signature';

export const CLASSES = ['matmul/conv', 'attention', 'communication', 'copy/memset', 'other'] as const;
export type WorkClass = (typeof CLASSES)[number];

const MAX_TEXT_LENGTH = 300;

const anyOf = (flags: string, ...patterns: RegExp[]): RegExp =>
  new RegExp(patterns.map(({ source }) => source).join('|'), flags);

const COPY = /^(?:mem(?:cpy|set)|copy(?:host|device|buffer)|fillbuffer|__amd_rocclr_(?:copy|fill))/i;

/** Kernels whose names mention work that they do not do. */
const MISLEADING = anyOf(
  '',
  // Inductor names these after the operators around them.
  /^triton_(?:poi|red|per|for)_/,
  /reshape_and_cache|^at::native::.*elementwise|::transpose$/,
);

/** pplx's two kernels have common names. Their templates end in a count of warps and two flags. */
const PPLX = /\b(?:dispatch|combine)Kernel<[^>]*\du?l?(?:, (?:true|false|\(bool\)[01])){2}>/;

/**
 * The first pattern that matches decides. Some are case-sensitive, since only case tells `Dgrad` from
 * `AddGrad`.
 */
const PATTERNS: readonly (readonly [RegExp, WorkClass])[] = [
  [/(?:[NnRr]|[Mm]s)ccl(?![a-z])|[NR]CCL|Ep(?:Dispatch|Combine)|A2A/, 'communication'],
  [
    anyOf(
      'i',
      /nvshmem|rocshmem|mscclpp|cross_device_reduce|quickreduce|userbuffers_|ipc_(?:topo_)?rsag|pcie_ipc::/,
      /all(?<!(?:sm|c|block_?|warp_?)all)_?(?:reduce|gather|to_?all|2all)|reduce_?scatter|(?:\b|_)a2a(?:\b|_)/,
      // DeepEP is often built under another outer namespace, but it keeps the inner ones.
      /deep_?ep|hybrid_ep::|\bmori(?:::|_)|(?:\b|_)ep(?:::|_)(?:dispatch|combine)/,
      /\b(?:internode(?:_ll)?|intranode)::\w*(?:dispatch|combine|notify|barrier|buffer)/,
      /\b(?:notify_dispatch|cached_notify(?:_dispatch|_combine)?|get_dispatch_layout)\b/,
    ),
    'communication',
  ],
  [
    anyOf(
      'i',
      /flash(?!infer)|(?:prefill|decode)with|batchmla|fmha|sdpa|attention|(?:^|[^a-z])attn|mergestates/,
      /mla_(?:decode|prefill|fwd|reduce|a\d+w\d+)/,
      // Triton kernels of AITER, vLLM and SGLang.
      /^(?:sage_fwd|reduce_segments|_fwd_(?:grouped_)?kernel_stage[12])$/,
    ),
    'attention',
  ],
  [/[WwDd]grad|[WD]GRAD|(?:\b|_)[WD]Grad/, 'matmul/conv'],
  [
    anyOf(
      'i',
      /gemm(?<!fbgemm)(?!a\d?(?:\b|_|rms))|gemv|matmul|mul_mat|nvjet|xmma|Cijk_|marlin|wvSplitK/,
      /^triton_tem_|fused_moe_kernel|\bfmoe_|(?:\b|_)(?:add|b|badd|scaled_)?mm(?:_|\b)/,
      /fprop|conv(?!e[rxy])|winograd|[sh]cudnn/,
      // The passes before and after the main kernel, in cuBLAS, cuDNN and MIOpen.
      /splitKreduce|^epilogue::impl::|cask_cudnn|\bfft2d_[rc]2[rc]_|im2col4d|^Im\dd2Col|^Col2Im\dd/,
    ),
    'matmul/conv',
  ],
];

function classOfText(text: string): WorkClass | undefined {
  const start = text.slice(0, MAX_TEXT_LENGTH);
  return PATTERNS.find(([pattern]) => pattern.test(start))?.[1];
}

/**
 * Classifies a kernel by its name and namespaces, or else its first template arguments. Parameter types are
 * ignored.
 */
export function classify(name: string): WorkClass {
  const signature = parseSignature(name);
  const path = [...signature.scopes, signature.own.slice(0, MAX_TEXT_LENGTH)].join('::');
  if (COPY.test(path)) return 'copy/memset';
  if (MISLEADING.test(path)) return 'other';
  if (signature.own.endsWith('Kernel') && PPLX.test(name.slice(0, MAX_TEXT_LENGTH))) return 'communication';
  return classOfText(path) ?? classOfText(templateNames(name, signature).join(' ')) ?? 'other';
}
