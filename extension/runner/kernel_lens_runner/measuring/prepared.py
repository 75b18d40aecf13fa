"""A call on the GPU, from its first run to its samples."""

from __future__ import annotations

import random
import time
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import torch

from ..calls import Call
from ..launches import Target
from ..libraries import adapting
from ..libraries.arrays import stands_for_array
from ..libraries.blanking import blank_allocations
from ..native import MODES, Buffer, Gpu, Joining, Sampling, Timer
from ..observing.report import report_of
from ..observing.watch import Watch
from ..problems import Problem
from ..seeding import seed_torch
from ..tensors import is_on_gpu, scalar_of
from ..wire import Json, present
from .drift import samples_of
from .effects import outputs_of_reference, results_of
from .inputs import Inputs
from .outputs import Outputs, outputs_in, survey
from .own_streams import OwnStreams
from .poison import poison_free_memory
from .python_state import PythonState
from .sources import sources_of
from .suspicions import constant_input, is_cached, leaves_work_behind, may_be_cached
from .threads import Threads
from .varying import real_type_of


def seed_random_numbers(seed: int = 1) -> None:
    """Makes both sides draw the same random numbers, which differ from those that the set-up drew."""
    seed_torch(seed)
    random.seed(seed)
    adapting.seed(seed)


def _not_captured(what: str) -> Problem:
    cause = f"The graph mode records only PyTorch's current stream, and the call {what}."
    return Problem("input", cause, "Use another mode.")


def _scalars_of(tensors: Iterable[torch.Tensor]) -> list[str]:
    return list({scalar[0] for each in tensors if (scalar := scalar_of(real_type_of(each)))})


class Prepared:
    def __init__(
        self,
        gpu: Gpu,
        target: Target,
        call: Call,
        known: Mapping[str, Any],
        graph_stream: torch.cuda.Stream | None,
    ) -> None:
        self.gpu, self.target, self.call = gpu, target, call
        self._graph_stream = graph_stream
        gpu.synchronize()
        # The set-up may have chosen another stream, but the native core works on the default one.
        torch.cuda.set_stream(torch.cuda.default_stream())
        self.inputs = Inputs(gpu, call, known)
        # Another library's stream would not wait for the copies of the inputs.
        gpu.synchronize()
        self.sees_operators = call.launch is None
        self.threads = Threads(gpu)
        # The addresses of the memory that the reference was seen to use.
        self.used_by_reference: set[int] = set()
        # With a reference, the Python objects that the call and the reference can reach.
        self.states: list[PythonState] = []
        self.reference_samples: Outputs = {}
        # Whether the reference moves on with each run, so that the next benchmark needs a new module.
        self.has_advanced = False
        self._own_streams = [OwnStreams(gpu, {}, None), OwnStreams(gpu, {}, None)]
        self._graphs: dict[int, tuple[int, torch.cuda.CUDAGraph]] = {}
        self._timer: Timer | None = None
        self._held: object = None

    def repeatable(self, run: Callable[[], object]) -> Callable[[], object]:
        if not self.inputs.has_gradients:
            return run

        def with_cleared_gradients() -> object:
            self.inputs.clear_gradients()
            return run()

        return with_cleared_gradients

    def as_timed(self, work: int) -> Callable[[], object]:
        """The call, or for work 1 its reference, as a sample runs it."""
        run = [self.call.run, self.call.reference or self.call.run][work]
        return self._own_streams[work].handing_back(self.repeatable(run))

    def _note_streams(self, work: int, result: object) -> None:
        given = [self.call.inputs, self.call.reference_inputs][work]
        self._own_streams[work] = found = OwnStreams(self.gpu, given, result)
        if self._graph_stream and found.libraries:
            raise _not_captured(f"uses arrays of `{found.libraries[0]}`")

    def _streams_of(self, work: int, is_graph: bool) -> tuple[Joining, bool, int | None]:
        """The fields of a `Sampling` that follow `gated`."""
        streams = self._own_streams[work]
        handle = streams.stream.handle if streams.stream else None
        return (Joining.NONE, True, None) if is_graph else (streams.joining, False, handle)

    @contextmanager
    def on_blank_memory(self) -> Iterator[None]:
        """Encloses a run of the call whose new memory must hold no earlier answer."""
        poison_free_memory(self.gpu)
        with blank_allocations(self.gpu, self._own_streams[0].jax_result_bytes):
            yield

    def _first_run(self, run: Callable[[], object], sees_operators: bool) -> tuple[bool, object]:
        """Runs a call to compile and tune it and to find its memory.

        Returns whether its operators can be watched, and its result.
        """
        try:
            return sees_operators, Watch(self.gpu, self.target, self.inputs.keep).run(run, sees_operators)
        except Problem:
            raise
        except Exception:
            if not sees_operators:
                raise
        # Some code fails under a dispatch mode, so retry without one. A real error will be raised again.
        self.inputs.restore()
        return self._first_run(run, False)

    def _outputs_of(self, result: object) -> Outputs:
        """The call's outputs that are on the GPU."""
        inputs = self.inputs
        if self.call.output:
            return outputs_in("output", self.call.output(result))
        gradients = {name: each for name, each in inputs.gradients().items() if is_on_gpu(each)}
        return outputs_in("result", result) or gradients or inputs.written_of(inputs.named)

    def _sample_reference(self, result: object) -> None:
        self.gpu.synchronize()
        self.reference_samples = samples_of(outputs_of_reference(self.call, self.inputs, result))

    def run_reference(self) -> Json:
        """Runs the reference on fresh inputs, before the call has run."""
        assert self.call.reference
        call, inputs = self.call, self.inputs
        try:
            self.states = [
                PythonState(side.values(), self.target.file) for side in (call.inputs, call.reference_inputs)
            ]
            state = self.states[1]
            seed_random_numbers()
            sees_operators, result = self._first_run(self.call.reference, True)
            self._note_streams(1, result)
            changes_python, after_first = state.has_changed(), state.now()
            # The second run is the better sample otherwise, since an autotuner may run many times in the
            # first.
            if changes_python:
                self._sample_reference(result)
            del result
            inputs.restore()
            watch = Watch(self.gpu, self.target, inputs.keep)
            seed_random_numbers()
            result = watch.run(self.call.reference, sees_operators, notes_waits=True)
            if not changes_python:
                self._sample_reference(result)
            self.has_advanced = state.has_changed(after_first)
            self.gpu.synchronize()
            self.used_by_reference = {each.data_ptr() for each in watch.used}
            # Other libraries' kernels cannot be watched, so an array that it is given counts as used.
            arrays = filter(stands_for_array, inputs.of_reference.values())
            self.used_by_reference |= {each.untyped_storage().data_ptr() for each in arrays}
            has_results = bool(results_of(call, inputs, result, is_reference=True))
            self._own_streams[1].note_work(watch)
            is_watched = sees_operators and not watch.replays and not self._own_streams[1].libraries
            return {
                "waits": bool(watch.waits),
                "joins": self._own_streams[1].joining != Joining.NONE,
                "waitsForCallback": self._own_streams[1].waits_for_callback,
                "hasOutput": has_results or (not call.output and bool(inputs.written_of(inputs.of_both))),
                "products": watch.products,
                "inputScalars": _scalars_of(inputs.of_reference.values()),
                "carriesMemory": bool(inputs.carried_names()),
                "changesPython": changes_python,
                "regions": watch.regions.read() if is_watched else [],
            }
        finally:
            inputs.restore()

    def warm(self) -> None:
        """Runs the call without a wait, so that an endless kernel is not mistaken for a slow compiler."""
        self.sees_operators, result = self._first_run(self.call.run, self.sees_operators)
        if self.call.launch is None:
            self._note_streams(0, result)

    def _checked_run(self) -> tuple[Json, float]:
        """Runs the call as it will be timed, with free memory poisoned so that it holds no earlier answer."""
        gpu, inputs = self.gpu, self.inputs
        self.threads.let_finish()
        inputs.restore()
        floats = {id(each): each for each in inputs.named.values() if each.is_floating_point()}
        earlier_nans = {key: survey(gpu, each).nan_count for key, each in floats.items()}
        with self.on_blank_memory():
            seed_random_numbers()
            torch.cuda.reset_peak_memory_stats()
            allocated_bytes, start = torch.cuda.memory_allocated(), time.perf_counter()
            result, is_late = self.threads.run_and_watch(self.call.run, inputs.named.values())
        gpu.synchronize()
        seconds, peak_bytes = time.perf_counter() - start, torch.cuda.max_memory_allocated() - allocated_bytes
        outputs = self._outputs_of(result)
        surveys = {name: (survey(gpu, each), earlier_nans.get(id(each), 0)) for name, each in outputs.items()}
        return {
            "peakBytes": peak_bytes,
            "isLate": is_late,
            "carried": inputs.carried_names(),
            "wroteNothing": not outputs
            and not inputs.gradients()
            and not inputs.changed()
            and bool(inputs.named)
            and (result is None or self.call.launch is not None),
            "outputs": [
                {
                    "name": name,
                    "newNanCount": max(found.nan_count - earlier, 0),
                    "poisonCount": found.poison_count,
                }
                for name, (found, earlier) in surveys.items()
            ],
        }, seconds

    def fresh_outputs(self) -> Outputs:
        """Runs the call once on its first inputs, with the same random numbers each time."""
        self.threads.let_finish()
        self.inputs.restore()
        with self.on_blank_memory():
            seed_random_numbers()
            result = self.call.run()
        self.gpu.synchronize()
        return self._outputs_of(result)

    def _keep_state(self) -> bool:
        """Saves the state that the first run made, such as momentum. Returns whether later runs change it."""
        self.inputs.restore()
        known = self.inputs.storages()
        Watch(self.gpu, self.target, self.inputs.keep).run(self.call.run)
        return any(each not in known for each in self.inputs.changed())

    def check(self, twice: bool) -> Json:
        gpu, inputs = self.gpu, self.inputs
        has_state = self.sees_operators and self._keep_state()
        outcome, seconds = self._checked_run()
        repeat_changes = False
        if twice and inputs.changed():
            once = inputs.digests()
            self.repeatable(self.call.run)()
            repeat_changes = inputs.digests() != once
        inputs.restore()
        watch = Watch(gpu, self.target)
        result = watch.run(self.call.run, self.sees_operators, notes_waits=True)
        report = {**report_of(watch, self.call, result), "libraries": self._own_streams[0].libraries}
        sources = sources_of(watch, result, inputs, self.used_by_reference)
        is_suspect = self.sees_operators and may_be_cached(watch, inputs, self._outputs_of(result))
        del result
        self._own_streams[0].note_work(watch)
        is_left = False
        if self.sees_operators and watch.side_streams:
            inputs.restore()
            is_left = leaves_work_behind(gpu, self.target, self.call.run, seconds)
        joining = self._own_streams[0].joining
        is_left |= self._own_streams[0].waits_for_callback
        self.threads.let_finish()
        inputs.restore()
        return present(
            **outcome,
            **sources,
            mayBeCached=is_suspect,
            observation=report,
            repeatChanges=repeat_changes,
            inputScalars=_scalars_of(inputs.filled()),
            constantInput=constant_input(inputs.unchanged()),
            restored=inputs.restored_names(),
            products=watch.products,
            hasState=has_state,
            streams="left" if is_left else "joined" if joining != Joining.NONE else None,
        )

    def try_cache(self, variant: int) -> bool:
        """Tests for a cached result.

        This runs after the samples, since other inputs may make the call fail or fault.
        """
        inputs = self.inputs
        inputs.vary(0)
        inputs.restore()
        with inputs.experimenting():
            return is_cached(self.gpu, self.target, self.call.run, inputs, self._outputs_of, variant)

    @contextmanager
    def _refusing_escapes(self) -> Iterator[None]:
        """Encloses a capture. A kernel that is launched on another stream runs at once instead."""
        if not adapting.is_any_loaded():
            yield
            return
        self.inputs.restore_as_timed()
        earlier = self.inputs.digests()
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            yield
        if self.inputs.digests() != earlier or any("Graph is empty" in str(e.message) for e in caught):
            raise _not_captured("does not queue its work there")

    def record_graph(self, work: int, launches: int) -> tuple[torch.cuda.CUDAGraph, object]:
        """Records a graph with PyTorch's capture, which provides a memory pool and a state for random
        numbers.

        Also returns the last call's result, which each replay overwrites.
        """
        run = self.repeatable([self.call.run, self.call.reference or self.call.run][work])
        self._graphs.pop(work, None)
        graph, stream = torch.cuda.CUDAGraph(), self._graph_stream
        try:
            with torch.cuda.stream(stream):
                run()
            self.gpu.synchronize()
            with self._refusing_escapes(), torch.cuda.graph(graph, stream=stream):
                for _ in range(launches - 1):
                    run()
                result = run()
        except RuntimeError as error:
            torch.cuda.set_stream(torch.cuda.default_stream())
            cause = f"The call cannot be captured in a CUDA graph ({str(error).splitlines()[0]})."
            raise Problem("crash", cause, "Use another mode.") from error
        self._graphs[work] = (launches, graph)
        # A graph's first launch uploads it, which must not happen behind a gate.
        graph.replay()
        self.gpu.synchronize()
        return graph, result

    def _make_timer(self) -> Timer:
        runs = [self.as_timed(work) for work in range(2 if self.call.reference else 1)]
        if self._graph_stream:
            runs = [lambda: self._graphs[0][1].replay(), lambda: self._graphs[1][1].replay()]
        buffers, self._held = self.inputs.buffers()
        return Timer(self.gpu, runs, buffers)

    def join_streams(self) -> None:
        self._own_streams[0].join_all()

    def sample(self, request: Json, joins_streams: bool = False) -> list[Json]:
        work, launches = int(request["of"] == "reference"), request["launchesPerSample"]
        self._timer = self._timer or self._make_timer()
        is_graph = request["mode"] == "graph"
        if is_graph and self._graphs.get(work, (0,))[0] != launches:
            self.record_graph(work, launches)
        counts = (request["sampleCount"], launches, request["samplesPerFloor"])
        streams = self._streams_of(work, is_graph)
        sampling = Sampling(MODES.index(request["mode"]), work, *counts, request["gated"], *streams)
        if joins_streams:
            sampling.joins_streams = Joining.ALL
        sampling.times_flush = request.get("timesFlush", False)
        sampling.starts_dirty = request.get("startsDirty", False)
        if stream := self._own_streams[work].stream:
            sampling.floor = self.gpu.work(stream.launch_empty)
        samples = self._timer.sample(sampling)
        added_us = launches * self._own_streams[work].take_added_us()
        return [{**each, "hostUs": max(each["hostUs"] - added_us, 0)} for each in samples]

    def sample_once(self, run: Callable[[], object], mode: str, gated: bool) -> float | None:
        """Times `run` like a sample of the call, on the inputs as they are. None if the gate gave up."""
        self._close_timer()
        buffers, _ = self.inputs.buffers()
        timer = Timer(self.gpu, [run], [Buffer(each.region, False) for each in buffers])
        streams = self._streams_of(0, mode == "graph")
        try:
            samples = timer.sample(Sampling(MODES.index(mode), 0, 1, 1, 1, gated, *streams))
        finally:
            timer.close()
        self.gpu.synchronize()
        return samples[0]["deviceUs"] if samples else None

    def burst(self, launches: int) -> float:
        """The host's time for calls back to back and the wait for them."""
        self.inputs.restore()
        run, start = self.repeatable(self.call.run), time.perf_counter()
        for _ in range(launches):
            run()
        self.gpu.synchronize()
        return 1e6 * (time.perf_counter() - start)

    def _close_timer(self) -> None:
        timer, self._timer = self._timer, None
        if timer:
            timer.close()

    def close(self) -> None:
        self._close_timer()
        self.threads.let_finish()
        # Restore the inputs, because the module stays loaded, and its tensors with it.
        self.inputs.vary(0)
        self.inputs.restore()
