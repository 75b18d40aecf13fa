"""A stand-in for PyTorch's and Triton's GPU, over the stand-in driver.

Tensors are the host's. A Triton kernel is compiled for real, run by Triton's interpreter, and takes 20 us.
A call without one takes 40 us, and there is one stream.
"""

import contextlib
import ctypes
import gc
import importlib.util
import os
import sys
import weakref

LIMITS = {
    "major": 9,
    "minor": 0,
    "smCount": 4,
    "maxThreadsPerSm": 2048,
    "l2Bytes": 1 << 20,
    "maxSharedBytesPerBlock": 227 << 10,
    "registersPerSm": 65536,
}


def pretend_graphs(torch, gpu):
    """A graph's work runs as it is captured, and a replay does nothing.

    As the real one, a capture that is not relaxed refuses an allocator without a cache, and none may wait.
    """
    from torch.cuda import _gpu_trace

    from kernel_lens_runner import patching

    capturing = []

    class Graph:
        def capture_begin(self, pool=None, capture_error_mode="global"):
            if "PYTORCH_NO_CUDA_MEMORY_CACHING" in os.environ and capture_error_mode != "relaxed":
                raise RuntimeError("operation not permitted when stream is capturing")
            capturing.append(self)

        def capture_end(self):
            capturing.remove(self)
            if getattr(self, "is_invalid", False):
                raise RuntimeError("CUDA error: invalid argument")

        def replay(self):
            pass

    @contextlib.contextmanager
    def graph(captured):
        captured.capture_begin(capture_error_mode="global")
        yield
        captured.capture_end()

    def synchronize(original, *args):
        if capturing and "PYTORCH_NO_CUDA_MEMORY_CACHING" in os.environ:
            raise RuntimeError("operation not permitted when stream is capturing")
        return original(*args)

    def traced_empty(original, *args, **options):
        tensor = original(*args, **options)
        storage = tensor.untyped_storage()
        _gpu_trace.MemoryAllocationCallbacks.fire_callbacks(storage.data_ptr())
        weakref.finalize(storage, _gpu_trace.MemoryDeallocationCallbacks.fire_callbacks, storage.data_ptr())
        return tensor

    def trace():
        """Only what the tests and the runner's copies of views allocate is reported."""
        patching.wrap(torch, "empty", traced_empty)
        patching.wrap(torch.Tensor, "new_full", traced_empty)

    torch.cuda.CUDAGraph, torch.cuda.graph = Graph, graph
    torch._C._activate_gpu_trace = trace
    patching.wrap(gpu, "synchronize", synchronize)


def pretend_array_interface(torch):
    """A build without CUDA lacks the CUDA array interface. This reads one of bytes, and keeps its owner."""
    from kernel_lens_runner import patching

    def as_tensor(original, data, *args, **options):
        if isinstance(data, torch.Tensor) or not hasattr(data, "__cuda_array_interface__"):
            return original(data, *args, **options)
        interface = data.__cuda_array_interface__
        assert interface["typestr"] == "|u1"
        memory = (ctypes.c_uint8 * interface["shape"][0]).from_address(interface["data"][0])
        memory.owner = data
        return torch.frombuffer(memory, dtype=torch.uint8)

    patching.wrap(torch, "as_tensor", as_tensor)


@contextlib.contextmanager
def restoring_language():
    """An older Triton's interpreter leaves its functions in the language, where the compiler finds them."""
    import triton.language as tl

    classes = [
        each for each in vars(tl.core).values() if isinstance(each, type) and "triton" in each.__module__
    ]
    earlier = [(owner, dict(vars(owner))) for owner in (tl, tl.core, tl.math, *classes)]
    try:
        yield
    finally:
        for owner, members in earlier:
            for name, value in list(vars(owner).items()):
                if name in members and members[name] is not value:
                    setattr(owner, name, members[name])
                elif name not in members and isinstance(owner, type):
                    delattr(owner, name)


def truncating_tf32(original, builder, a, b, sums, precision, *rest):
    """The interpreter's product, with the factors cut as tensor cores cut them."""
    if "TF32" in str(precision) and "x3" not in str(precision) and a.data.dtype == "float32":
        a, b = (
            type(each)((each.data.view("int32") & ~0x1FFF).view("float32"), each.dtype) for each in (a, b)
        )
    return original(builder, a, b, sums, precision, *rest)


def pretend_extensions():
    """A PyTorch for the CPU knows no toolkit, and lacks the libraries of a CUDA extension."""
    from torch.utils import cpp_extension

    cpp_extension.CUDA_HOME = os.environ.get("STAND_IN_TOOLKIT")
    cpp_extension._prepare_ldflags = lambda flags, *_: [*flags, "-l:libcudart.so.13"]
    cpp_extension.include_paths = lambda *_, **__: []


def shorten_triton_key():
    """Each process would hash all of Triton's library for the key of its cache. Its path and time do too."""
    import triton
    from triton._C import libtriton

    key = f"{triton.__version__}-{libtriton.__file__}-{os.stat(libtriton.__file__).st_ctime_ns}"
    for name in ("triton.runtime.cache", "triton.runtime.autotuner", "triton.compiler.compiler"):
        if hasattr(sys.modules[name], "triton_key"):
            sys.modules[name].triton_key = lambda: key


def poison_new_memory():
    """The host's allocator lists no free blocks to poison, so one could hold an earlier call's answer.

    With this option, glibc fills what it hands out with the complement of the value's low byte.
    """
    m_perturb = -6
    ctypes.CDLL(None).mallopt(m_perturb, 0x100)


def cache_bytecode(runner):
    """Under PYTHONDONTWRITEBYTECODE, each process would compile the whole runner."""
    if not os.path.exists(importlib.util.cache_from_source(os.path.join(runner, "__main__.py"))):
        import compileall

        compileall.compile_dir(runner, quiet=2)


def pretend():
    import torch
    from triton.runtime import autotuner, interpreter, jit

    runner = os.path.join(os.path.dirname(__file__), "../../../dist/runner")
    cache_bytecode(runner)
    sys.path.append(runner)
    from kernel_lens_runner import native, patching
    from kernel_lens_runner.after_import import after_import
    from kernel_lens_runner.offline import device, streams

    after_import("torch.utils.cpp_extension", pretend_extensions)
    shorten_triton_key()
    poison_new_memory()
    device.pretend_device(LIMITS)
    streams.pretend_streams()
    pretend_graphs(torch, native.Gpu)
    pretend_array_interface(torch)
    answers = {
        **dict.fromkeys(["memory_allocated", "max_memory_allocated", "memory_reserved"], 0),
        "set_sync_debug_mode": None,
        "memory_snapshot": [],
    }
    patching.answer_with(torch.cuda, answers)

    driver, compile_only, executors = ctypes.CDLL("libcuda.so.1"), jit.JITFunction.run, {}

    launches, leaves_patches = [], not hasattr(interpreter, "_LangPatchScope")

    def run(kernel, /, *args, grid, warmup, **kwargs):
        compiled = compile_only(kernel, *args, grid=grid, warmup=True, **kwargs)
        if not warmup:
            interpreted = executors.setdefault(kernel.fn, interpreter.InterpretedFunction(kernel.fn))
            with restoring_language() if leaves_patches else contextlib.nullcontext():
                interpreted.run(*args, grid=grid, warmup=False, **kwargs)
            driver.stand_in_spend(ctypes.c_double(20))
            launches.append(None)
        return compiled

    def benchmarker(call, quantiles, **_):
        call()
        return [1.0] * len(quantiles)

    def work(original, gpu, call):
        def taking_time():
            before = len(launches)
            call()
            if len(launches) == before:
                driver.stand_in_spend(ctypes.c_double(40))

        return original(gpu, taking_time)

    patching.wrap(native.Gpu, "work", work)
    patching.wrap(interpreter.InterpreterBuilder, "create_dot", truncating_tf32)
    jit.JITFunction.run = run
    jit.JITFunction.__call__ = lambda helper, *args: helper.fn(*args)
    sys.modules["triton"].runtime.driver.active.get_benchmarker = lambda: benchmarker
    # Triton 3.1 does not ask the driver.
    autotuner.do_bench = benchmarker


# Importing PyTorch makes many objects and little garbage, so collections would only take time.
gc.disable()
pretend()
gc.freeze()
gc.enable()
