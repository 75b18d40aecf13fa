"""A stand-in for PyTorch's and Triton's GPU, over the stand-in driver.

Tensors are the host's. A Triton kernel is compiled for real, run by Triton's interpreter, and takes 20 us.
A call without one takes 40 us, and there is one stream.
"""

import contextlib
import ctypes
import os
import sys

LIMITS = {
    "major": 9,
    "minor": 0,
    "smCount": 4,
    "maxThreadsPerSm": 2048,
    "l2Bytes": 1 << 20,
    "maxSharedBytesPerBlock": 227 << 10,
    "registersPerSm": 65536,
}


class Stream:
    cuda_stream = 0

    def synchronize(self):
        pass


def pretend():
    import torch
    from triton.runtime import interpreter, jit

    sys.path.append(os.path.join(os.path.dirname(__file__), "../../../dist/runner"))
    from kernel_lens_runner import native, offline, patching

    offline.pretend(LIMITS)
    stream = Stream()
    answers = {
        **dict.fromkeys(["current_stream", "default_stream"], stream),
        **dict.fromkeys(["memory_allocated", "max_memory_allocated", "memory_reserved"], 0),
        **dict.fromkeys(["set_stream", "set_sync_debug_mode", "reset_peak_memory_stats"]),
        "memory_snapshot": [],
        "stream": contextlib.nullcontext(),
    }
    for name, answer in answers.items():
        setattr(torch.cuda, name, lambda *_, answer=answer: answer)

    driver, compile_only, executors = ctypes.CDLL("libcuda.so.1"), jit.JITFunction.run, {}

    launches = []

    def run(kernel, /, *args, grid, warmup, **kwargs):
        compiled = compile_only(kernel, *args, grid=grid, warmup=True, **kwargs)
        if not warmup:
            interpreted = executors.setdefault(kernel.fn, interpreter.InterpretedFunction(kernel.fn))
            interpreted.run(*args, grid=grid, warmup=False, **kwargs)
            driver.stand_in_spend(ctypes.c_double(20))
            launches.append(None)
        return compiled

    def benchmarker(call, quantiles):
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
    jit.JITFunction.run = run
    jit.JITFunction.__call__ = lambda helper, *args: helper.fn(*args)
    sys.modules["triton"].runtime.driver.active.get_benchmarker = lambda: benchmarker


pretend()
