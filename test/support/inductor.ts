// Files in the form that Inductor generates, small enough for Triton's interpreter.

const DEVICE =
  "DeviceProperties(type='cuda', index=3, multi_processor_count=132, cc=90, major=9, regs_per_multiprocessor=65536, max_threads_per_multi_processor=2048, warp_size=32)";

const KERNEL_IMPORTS = `
import triton
import triton.language as tl

from torch._inductor.runtime import triton_helpers, triton_heuristics
from torch._inductor.runtime.hints import ReductionHint, DeviceProperties
triton_helpers.set_driver_to_gpu()
`;

const divisible = (...indices: number[]) =>
  `[{${indices.map((index) => `(${index},): [['tt.divisibility', 16]]`).join(', ')}}]`;

/** Takes 48 rows of 16 from a table of 100. */
export const GATHER = `${KERNEL_IMPORTS}
@triton_heuristics.pointwise(
    size_hints={'x': 1024},
    filename=__file__,
    triton_meta={'signature': {'in_ptr0': '*i64', 'in_ptr1': '*fp32', 'out_ptr0': '*fp32', 'xnumel': 'i32', 'XBLOCK': 'constexpr'}, 'device': ${DEVICE}, 'constants': {}, 'configs': ${divisible(0, 1, 2, 3)}},
    inductor_meta={'grid_type': 'Grid1D', 'kernel_name': 'triton_poi_fused_index_0', 'mutated_arg_names': [], 'autotune_pointwise': False},
    min_elem_per_thread=0
)
@triton.jit
def triton_poi_fused_index_0(in_ptr0, in_ptr1, out_ptr0, xnumel, XBLOCK : tl.constexpr):
    xnumel = 768
    xindex = tl.program_id(0) * XBLOCK + tl.arange(0, XBLOCK)[:]
    xmask = xindex < xnumel
    tmp0 = tl.load(in_ptr0 + (xindex // 16), xmask)
    tmp1 = tl.where(tmp0 < 0, tmp0 + 100, tmp0)
    tl.device_assert(((0 <= tmp1) & (tmp1 < 100)) | ~(xmask), "index out of bounds: 0 <= tmp1 < 100")
    tmp2 = tl.load(in_ptr1 + ((xindex % 16) + 16*tmp1), xmask)
    tl.store(out_ptr0 + (xindex), tmp2, xmask)
`;

/** Sums 16 numbers at a dynamic stride. Inductor does not promise that the stride is a multiple of 16. */
export const ROW_SUM = `${KERNEL_IMPORTS}
@triton_heuristics.persistent_reduction(
    size_hints={'x': 64, 'r0_': 16},
    reduction_hint=ReductionHint.INNER,
    filename=__file__,
    triton_meta={'signature': {'in_ptr0': '*fp32', 'out_ptr0': '*fp32', 'ks0': 'i64', 'xnumel': 'i32', 'r0_numel': 'i32', 'XBLOCK': 'constexpr'}, 'device': ${DEVICE}, 'constants': {}, 'configs': ${divisible(0, 1, 4)}},
    inductor_meta={'grid_type': 'Grid1D', 'kernel_name': 'triton_per_fused_sum_1', 'mutated_arg_names': [], 'autotune_pointwise': False}
)
@triton.jit
def triton_per_fused_sum_1(in_ptr0, out_ptr0, ks0, xnumel, r0_numel, XBLOCK : tl.constexpr):
    r0_numel = 16
    xindex = tl.program_id(0) * XBLOCK + tl.arange(0, XBLOCK)[:, None]
    xmask = xindex < xnumel
    r0_index = tl.arange(0, 16)[None, :]
    tmp0 = tl.load(in_ptr0 + (r0_index + ks0*xindex), xmask, other=0.0)
    tl.store(out_ptr0 + (xindex), tl.sum(tmp0, 1)[:, None], xmask)
`;

/** A user's kernel `fill`, as Inductor copies it. It has a grid for each of its two configurations. */
export const copyOf = (definition: string) => `${KERNEL_IMPORTS}
@triton_heuristics.user_autotune(
    configs=[{'BLOCK': 64, 'num_warps': 2, 'num_stages': 3}, {'BLOCK': 128, 'num_warps': 4, 'num_stages': 3}],
    inductor_meta={'grid_type': 'PrecomputedGrid', 'precomputed_grids': [{'config': {'BLOCK': 64}, 'python': ['(63 + _launcher_s0) // 64', '1', '1']}, {'config': {'BLOCK': 128}, 'python': ['(127 + _launcher_s0) // 128', '1', '1']}], 'extra_launcher_args': ['_launcher_s0'], 'kernel_name': 'fill_0'},
    triton_meta={'signature': {'out': '*fp32', 'bias': 'constexpr', 'n': 'i32', 'VALUE': 'constexpr', 'BLOCK': 'constexpr'}, 'device': ${DEVICE}, 'constants': {'bias': None, 'VALUE': 7}, 'configs': ${divisible(0)}},
    filename=__file__,
    custom_kernel=True,
)
@triton.jit
${definition}`;

/** Launches `GATHER` and then `ROW_SUM`, on a GPU whose index the tests do not have. */
export const WRAPPER = `import torch
from torch._inductor.async_compile import AsyncCompile
from torch._C import _cuda_getCurrentRawStream as get_raw_stream

assert_size_stride = torch._C._dynamo.guards.assert_size_stride
empty_strided_cuda = torch._C._dynamo.guards._empty_strided_cuda
empty_strided_other = torch._C._dynamo.guards._of_another_build
async_compile = AsyncCompile()

triton_poi_fused_index_0 = async_compile.triton('triton_poi_fused_index_0', '''${GATHER}''', device_str='cuda')

triton_per_fused_sum_1 = async_compile.triton('triton_per_fused_sum_1', '''${ROW_SUM}''', device_str='cuda')

async_compile.wait(globals())
del async_compile

def call(args):
    arg0_1, arg1_1 = args
    args.clear()
    assert_size_stride(arg1_1, (100, 16), (16, 1))
    with torch.cuda._DeviceGuard(3):
        torch.cuda.set_device(3)
        buf0 = empty_strided_cuda((48, 16), (16, 1), torch.float32)
        stream3 = get_raw_stream(3)
        triton_poi_fused_index_0.run(arg0_1, arg1_1, buf0, 768, stream=stream3)
        buf1 = empty_strided_cuda((48, ), (1, ), torch.float32)
        triton_per_fused_sum_1.run(buf0, buf1, 16, 48, 16, stream=stream3)
    return (buf1, )

def benchmark_compiled_module(times=10, repeat=10):
    arg0_1 = torch.arange(48, device='cuda:3', dtype=torch.int64)
    arg1_1 = torch.randn(100, 16, device='cuda:3')
    fn = lambda: call([arg0_1, arg1_1])
    return print_performance(fn, times=times, repeat=repeat)

if __name__ == "__main__":
    from torch._inductor.wrapper_benchmark import compiled_module_main
    compiled_module_main('None', benchmark_compiled_module)
`;

/** The number of the first line that has a text. */
export const lineWith = (text: string, part: string) =>
  text.split('\n').findIndex((line) => line.includes(part)) + 1;
