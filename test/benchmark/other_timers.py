"""Triton's timers and the PyTorch profiler on the reference kernels, with no code of Kernel Lens involved.

It reads a request as JSON from its argument, and prints its readings as JSON. timers.ts has both shapes.
"""

import json
import os
import random
import statistics
import sys
import time

import torch
import triton
import triton.language as tl
from torch.profiler import ProfilerActivity, profile
from triton.testing import do_bench, do_bench_cudagraph

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "../fixtures/python"))
import reference

PROFILED_LAUNCHES = 30
flush = torch.empty(256 << 20, dtype=torch.int8, device="cuda")


def profiler_us(call, kernel):
    call()
    with profile(activities=[ProfilerActivity.CUDA]) as recording:
        for _ in range(PROFILED_LAUNCHES):
            flush.zero_()
            call()
        torch.cuda.synchronize()
    return statistics.median(
        event.time_range.elapsed_us() for event in recording.events() if kernel in event.name
    )


# The profiler comes last, since it slows its process for good.
TIMERS = {
    "do_bench": lambda call, _: 1000 * do_bench(call, return_mode="median"),
    "do_bench_cudagraph": lambda call, _: 1000 * do_bench_cudagraph(call, return_mode="median"),
    "profiler": profiler_us,
}


def read(timer, launch):
    kernel, *numbers = launch.split(":")
    n, block = map(int, numbers)
    if kernel == "spin":
        return timer(lambda: reference.spin(n, None), kernel)
    x, y = (torch.rand(n if kernel == "saxpy" else n * n, device="cuda") for _ in range(2))
    if kernel == "transpose":
        return timer(lambda: reference.transpose(n, x, y), kernel)
    return timer(lambda: reference.saxpy(n, x, y, block), kernel)


def elapsed_ms(step, *args):
    start = time.perf_counter()
    step(*args)
    return 1000 * (time.perf_counter() - start)


@triton.jit
def add_kernel(x, y, out, n, FACTOR: tl.constexpr, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    a, b = tl.load(x + i, mask=i < n), tl.load(y + i, mask=i < n)
    tl.store(out + i, a + FACTOR * b, mask=i < n)


def edit_triton(timer):
    """A new factor is a kernel that Triton has never compiled."""
    n, factor = 1 << 22, 1 + random.random()
    x, y, out = (torch.rand(n, device="cuda") for _ in range(3))
    timer(lambda: add_kernel[(n // 128,)](x, y, out, n, factor, 128), "add_kernel")


def edit_cuda(timer):
    reference.module = reference.load()
    read(timer, f"saxpy:{1 << 22}:256")


def sweep(timer, launches):
    for launch in launches:
        read(timer, launch)


def measure(timer, request):
    # A profiler's first pass can record nothing.
    if timer is profiler_us:
        with profile(activities=[ProfilerActivity.CUDA]):
            flush.zero_()
            torch.cuda.synchronize()
    readings = {"timesUs": [read(timer, launch) for launch in request["launches"]]}
    if "speed" in request:
        edits = range(request["speed"]["edits"])
        edit_triton(timer)
        readings["speed"] = {
            "tritonEditMs": [elapsed_ms(edit_triton, timer) for _ in edits],
            "cudaEditMs": [elapsed_ms(edit_cuda, timer) for _ in edits],
            "sweepMs": elapsed_ms(sweep, timer, request["speed"]["points"]),
        }
    return readings


def summarise_trace(path, launches):
    """Records a trace, and times the profiler's own table of it."""
    x = torch.zeros(1024, device="cuda")
    with profile(activities=[ProfilerActivity.CPU, ProfilerActivity.CUDA]) as recording:
        for _ in range(launches):
            x.add_(1)
        torch.cuda.synchronize()
    recording.export_chrome_trace(path)
    return elapsed_ms(lambda: recording.key_averages().table())


def main():
    request = json.loads(sys.argv[1])
    report = {"timers": {name: measure(timer, request) for name, timer in TIMERS.items()}}
    if "speed" in request:
        report["traceMs"] = summarise_trace(request["speed"]["tracePath"], request["speed"]["traceLaunches"])
    print(json.dumps(report))


main()
