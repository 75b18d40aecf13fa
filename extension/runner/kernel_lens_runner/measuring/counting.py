"""Runs a call once for Nsight Compute, which is told to count nothing before it."""

from __future__ import annotations

import ctypes

from ..calls import Call
from ..native import Gpu


def run_counted(gpu: Gpu, call: Call) -> None:
    driver = ctypes.CDLL("libcuda.so.1")
    gpu.synchronize()
    driver.cuProfilerStart()
    try:
        call.run()
        gpu.synchronize()
    finally:
        driver.cuProfilerStop()
