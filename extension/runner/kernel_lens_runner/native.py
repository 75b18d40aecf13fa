"""The measuring core, through ctypes. The structures are those of native/include/kernel_lens.h."""

from __future__ import annotations

import ctypes as c
import enum
import os
import sys
from collections.abc import Callable, Sequence
from typing import Any

from .problems import RUNNER_FOLDER, NativeError, Problem
from .wire import Json

MODES = ["cold", "hot", "batch", "graph"]
_LIBRARY = os.path.join(os.path.dirname(RUNNER_FOLDER), "libkernel_lens.so")
_Enqueue = c.CFUNCTYPE(c.c_int, c.c_void_p, c.c_void_p)


def _fields(kind: Any, names: str) -> list[tuple[str, Any]]:
    return [(name, kind) for name in names.split()]


class GpuInfo(c.Structure):
    _fields_ = (
        ("name", c.c_char * 256),
        ("uuid", c.c_char * 41),
        *_fields(c.c_int, "gpuCount driverCudaVersion major minor smCount maxThreadsPerSm"),
        *_fields(c.c_int, "maxBlocksPerSm registersPerSm sharedBytesPerSm maxSharedBytesPerBlock"),
        *_fields(c.c_int, "reservedSharedBytesPerBlock l2Bytes smClockKhz memoryClockKhz"),
        ("memoryBusBits", c.c_int),
        ("memoryBytes", c.c_uint64),
    )


class GpuHealth(c.Structure):
    _fields_ = (
        ("driverVersion", c.c_char * 96),
        *_fields(c.c_int, "memoryClockMhz maxSmClockMhz temperatureC powerW powerLimitW"),
        *_fields(c.c_int, "processCount mpsClientCount"),
        ("throttleBits", c.c_int64),
    )


class Use(enum.IntEnum):
    RESTING = 0
    SETTING_UP = 1
    MEASURING = 2


class Joining(enum.IntEnum):
    NONE = 0
    ALL = 1
    BY_WORK = 2


class Turn(c.Structure):
    _fields_ = (("is_ours", c.c_int), ("holder", c.c_char * 512))


class Region(c.Structure):
    _fields_ = _fields(c.c_uint64, "address size_bytes")


class Survey(c.Structure):
    _fields_ = _fields(c.c_uint64, "digest nan_count poison_count fraction_count")


class Dither(c.Structure):
    _fields_ = (
        *_fields(c.c_uint64, "stride_bytes offset_bytes lanes seed"),
        *_fields(c.c_int32, "scalar mantissa_bits only_shrinks truncates"),
    )


class Comparison(c.Structure):
    _fields_ = (
        *_fields(c.c_uint64, "stride_bytes offset_bytes lanes expected initial movement rival"),
        *_fields(c.c_double, "atol rtol leastSpread movementFactor changeFactor mostSpreadLog"),
        *_fields(c.c_int32, "scalar is_signed"),
    )


class Differences(c.Structure):
    _fields_ = (
        *_fields(c.c_double, "mismatchCount nonFiniteCount unstableCount explainedCount explainedSteps"),
        *_fields(c.c_double, "hashDifference untouchedCount"),
        *_fields(c.c_double, "finiteCount movedCount spreadCount spreadLogs spreadSquares"),
        *_fields(
            c.c_double, "changeSquares errorSquares products productSquares initialSquares initialProducts"
        ),
        *_fields(c.c_double, "worstError worstMismatch worstShare negatedFirstIndex"),
        *_fields(c.c_double, "leastConstant negatedMostConstant"),
    )


class Work(c.Structure):
    _fields_ = (("enqueue", _Enqueue), ("context", c.c_void_p))


class Buffer(c.Structure):
    _fields_ = (("region", Region), ("restore", c.c_int))


class Sampling(c.Structure):
    _fields_ = (
        ("mode", c.c_int),
        *_fields(c.c_uint32, "work sample_count launches_per_sample samples_per_floor"),
        *_fields(c.c_int, "gated joins_streams work_is_graph"),
        ("stream", c.c_void_p),
        *_fields(c.c_int, "times_flush starts_dirty"),
        ("floor", Work),
    )


class Sample(c.Structure):
    _fields_ = _fields(c.c_double, "deviceUs floorUs hostUs smClockMhz probeWaitUs flushUs floorFlushUs")


def _known_fields(structure: c.Structure) -> Json:
    """A structure's fields, without those that the core left empty or at -1."""
    values = {field[0]: getattr(structure, field[0]) for field in structure._fields_}
    return {
        name: value.decode() if isinstance(value, bytes) else value
        for name, value in values.items()
        if value not in (b"", -1)
    }


class Gpu:
    def __init__(self, ordinal: int) -> None:
        try:
            self._library, self._locking_library = c.CDLL(_LIBRARY), c.PyDLL(_LIBRARY)
        except OSError as error:
            cause = f"The native worker cannot be loaded ({error})."
            raise Problem("machine", cause, "Build it on this machine with `npm run build`.") from None
        for library in (self._library, self._locking_library):
            library.kl_error_code.restype = library.kl_error_message.restype = c.c_char_p
        self._raised: BaseException | None = None
        self.ordinal = ordinal
        self.handle = c.c_void_p()
        self.call("gpu_open", ordinal, c.byref(self.handle))

    def call(self, name: str, *args: object) -> None:
        if getattr(self._library, f"kl_{name}")(*args) == 0:
            return
        raised, self._raised = self._raised, None
        code, message = self._library.kl_error_code(), self._library.kl_error_message()
        raise raised or NativeError(code.decode(), message.decode())

    def work(self, run: Callable[[], object]) -> Work:
        """Wraps `run` as a callback. An exception cannot pass through C, so `call` raises it afterwards."""

        def enqueue(_context: int, _stream: int) -> int:
            try:
                run()
            except BaseException as error:
                self._raised = error
                return 1
            return 0

        return Work(_Enqueue(enqueue), None)

    def describe(self) -> Json:
        self.call("gpu_describe", self.handle, c.byref(info := GpuInfo()))
        return _known_fields(info)

    def health(self) -> Json:
        self.call("gpu_read_health", self.handle, c.byref(health := GpuHealth()))
        return _known_fields(health)

    def _turn_after(self, name: str, *arguments: int) -> Json:
        self.call(name, self.handle, *arguments, c.byref(turn := Turn()))
        return {"isOurs": bool(turn.is_ours), "holder": turn.holder.decode(errors="replace")}

    def acquire_lock(self, clock_mhz: int) -> Json:
        return self._turn_after("lock_acquire", clock_mhz, Use.SETTING_UP)

    def resume_lock(self, use: Use) -> Json:
        return self._turn_after("lock_resume", use)

    def rest_lock(self) -> None:
        self.call("lock_rest", self.handle)

    def release_lock(self) -> None:
        self.call("lock_release", self.handle)

    def start(self) -> None:
        self.call("gpu_start", self.handle)
        self.call("gpu_use_default_stream", self.handle)

    def synchronize(self) -> None:
        """Waits for every stream."""
        self.call("run_once", self.handle, self.work(lambda: None))

    def poison(self, region: Region) -> None:
        self.call("memory_set", self.handle, region, c.c_uint8(0xFF))

    def survey(self, region: Region, scalar: int) -> Survey:
        self.call("memory_survey", self.handle, region, scalar, c.byref(survey := Survey()))
        return survey

    def digests_at_once(self, regions: Sequence[Region]) -> list[int]:
        """Waits for every stream, then digests the regions.

        It holds the GIL, so no other thread queues work meanwhile.
        """
        usual, self._library = self._library, self._locking_library
        try:
            self.synchronize()
            return [self.survey(region, 0).digest for region in regions]
        finally:
            self._library = usual

    def dither(self, region: Region, dither: Dither) -> None:
        self.call("memory_dither", self.handle, region, c.byref(dither))

    def compare(self, actual: Region, comparison: Comparison) -> Json:
        self.call("memory_compare", self.handle, actual, c.byref(comparison), c.byref(found := Differences()))
        most = sys.float_info.max
        return {field[0]: max(min(getattr(found, field[0]), most), -most) for field in found._fields_}

    def time_copies(self, size_bytes: int, count: int) -> list[float]:
        times_us = (c.c_double * count)()
        self.call("memory_time_copies", self.handle, c.c_uint64(size_bytes), c.c_size_t(count), times_us)
        return list(times_us)

    def enqueue_copy(self, source: Region, target: int, stream: int) -> None:
        self.call("enqueue_copy", self.handle, source, c.c_uint64(target), c.c_void_p(stream))

    def enqueue_mark(self, stream: int) -> None:
        self.call("enqueue_mark", self.handle, c.c_void_p(stream))

    def unload_kernel(self, kernel: c.c_void_p) -> None:
        self._library.kl_kernel_unload(kernel)

    def destroy_timer(self, timer: c.c_void_p) -> None:
        self._library.kl_timer_destroy(timer)


class Timer:
    def __init__(self, gpu: Gpu, runs: Sequence[Callable[[], object]], buffers: Sequence[Buffer]) -> None:
        self._gpu = gpu
        # The core keeps the callbacks' addresses, so the callbacks must stay alive.
        self._works = [gpu.work(run) for run in runs]
        self._handle = c.c_void_p()
        works = ((Work * len(runs))(*self._works), c.c_size_t(len(runs)))
        regions = ((Buffer * len(buffers))(*buffers), c.c_size_t(len(buffers)))
        gpu.call("timer_create", gpu.handle, *works, *regions, c.byref(self._handle))

    def sample(self, sampling: Sampling) -> list[Json]:
        samples, kept = (Sample * sampling.sample_count)(), c.c_uint32()
        self._gpu.call("timer_sample", self._handle, c.byref(sampling), samples, c.byref(kept))
        return [_known_fields(sample) for sample in samples[: kept.value]]

    def close(self) -> None:
        self._gpu.destroy_timer(self._handle)
