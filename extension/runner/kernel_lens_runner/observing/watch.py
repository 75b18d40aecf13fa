"""Watches one call: what it runs, which memory it uses, on which streams, and where it waits."""

from __future__ import annotations

import re
import traceback
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any, TypeVar

import torch
from torch.utils._pytree import tree_map_only

from ..collectives import refuse_operator
from ..dispatch_mode import CompileSafeMode
from ..extensions.swaps import swaps
from ..extensions.variants import variants
from ..launches import Launch, Target, hooks
from ..native import Gpu
from ..offline.compiled import observing_compiled
from ..patching import wrapping
from ..problems import own_places
from ..tensors import named_tensors, tensors_in
from ..weak_storages import StorageSet
from ..wire import Json
from . import costs
from .kernels import describe_launch, shapes_of, traffic_of
from .regions import Regions
from .scopes import scopes

_Value = TypeVar("_Value")

# The types in an instruction for the tensor cores. From sm_100 on they are written as in `kind::tf32`.
_PRODUCT_TYPES = re.compile(r"^[^/\n]*mma([\w.:]*)", re.MULTILINE)
# `kind::f16` also stands for bf16, so the narrower is assumed.
_PRODUCT_PEAKS = {"tf32": "tf32", "bf16": "bf16", "f16": "fp16", "kind::tf32": "tf32", "kind::f16": "bf16"}

# The live memory that watched calls have allocated. A later call that uses it keeps state between calls.
made_by_calls = StorageSet()


def product_peaks_of(ptx: str) -> set[str]:
    """The names of the peaks for a kernel's products of floats on tensor cores."""
    words = {word for each in set(_PRODUCT_TYPES.findall(ptx)) for word in each.split(".")}
    return {_PRODUCT_PEAKS[word] for word in words & _PRODUCT_PEAKS.keys()}


class _Dispatch(CompileSafeMode):
    def __init__(self, watch: Watch) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._watch = watch

    def __torch_dispatch__(
        self,
        func: Any,
        types: Sequence[type],
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
    ) -> Any:
        kwargs = kwargs or {}
        refuse_operator(func)
        # A tensor subclass first turns the operator into ones on plain tensors.
        if any(each is not torch.Tensor for each in types):
            return NotImplemented
        # In inference mode, `linear` and `matmul` arrive undecomposed, so they are decomposed here.
        if torch.is_inference_mode_enabled() and hasattr(func, "decompose") and not costs.has_formula(func):
            with self:
                result = func.decompose(*args, **kwargs)
            if result is not NotImplemented:
                return result
        return self._watch.run_operator(func, args, kwargs)


def _without_computing(func: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    """Gives zeros of the result's shape, since a large product would take the host minutes."""
    try:
        shapes = tree_map_only(torch.Tensor, lambda each: each.to("meta"), (args, kwargs))
        result = func(*shapes[0], **shapes[1])
    except (NotImplementedError, RuntimeError):
        return func(*args, **kwargs)
    return tree_map_only(torch.Tensor, lambda each: torch.zeros_like(each, device="cpu"), result)


class Watch:
    def __init__(
        self,
        gpu: Gpu | None,
        target: Target,
        on_input: Callable[[str, torch.Tensor], None] | None = None,
        on_side_stream: Callable[[], None] | None = None,
        is_marked: bool = False,
    ) -> None:
        self._gpu, self._target = gpu, target
        self._on_input, self._on_side_stream = on_input, on_side_stream
        self._main_stream = torch.cuda.current_stream() if gpu else None
        self._born = StorageSet()
        # The memory that `empty` and its like have given, and the memory that any work has been given.
        self._emptied, self._touched = StorageSet(), StorageSet()
        self._depth = 0
        self.regions = Regions(gpu, is_marked)
        # The memory that the call used but did not allocate.
        self.used = StorageSet()
        # The first launch of the target, and of each other kernel.
        self.launches: dict[str, Json] = {}
        self.target_launch: Json | None = None
        # The same for a target that is a kernel of an extension.
        self.launches_string = False
        self.string_launch: Json | None = None
        # For a target whose string a library compiles, the variant that is launched first.
        self.variant: Json | None = None
        self.choices: dict[str, str] = {}
        self.side_streams: list[torch.cuda.Stream] = []
        self.waits: list[Json] = []
        self.replays = 0

    def _note_work(self, tensors: Iterable[tuple[str, torch.Tensor]] = ()) -> None:
        if self._gpu and (stream := torch.cuda.current_stream()) not in (
            self._main_stream,
            *self.side_streams,
        ):
            self.side_streams.append(stream)
            if self._on_side_stream:
                self._on_side_stream()
        for name, tensor in tensors:
            self._touched.add(tensor.untyped_storage())
            if tensor.untyped_storage() not in self._born:
                self.used.add(tensor.untyped_storage())
                if self._on_input:
                    self._on_input(name, tensor)

    def _is_blank(self, tensor: torch.Tensor) -> bool:
        return tensor.untyped_storage() in self._emptied and tensor.untyped_storage() not in self._touched

    def _note_replay(self) -> None:
        self.replays += 1
        self._note_work()

    def _note_wait(self, *_: object) -> None:
        if hooks.depth == 0:
            self.waits += own_places(traceback.extract_stack(), self._target.file)[:1] or [{}]

    @contextmanager
    def _nested(self) -> Iterator[None]:
        """What runs inside an operator or a launch, such as autotuning, is no part of the call."""
        self._depth += 1
        try:
            yield
        finally:
            self._depth -= 1

    @contextmanager
    def _as_compiled(self, name: str) -> Iterator[None]:
        """Without a GPU, compiled code is one operator of unknown cost, since its fusion is unknown."""
        kind = "operator" if self._depth == 0 else "inner"
        with self._nested(), self.regions.inside(kind, {"name": name, "isOpaque": True}):
            yield

    def _compute(self, func: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        is_skipped = self._gpu is None and costs.has_formula(func) and kwargs.get("out") is None
        return _without_computing(func, args, kwargs) if is_skipped else func(*args, **kwargs)

    def run_operator(self, func: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        if self._depth > 0:
            return self._compute(func, args, kwargs)
        inputs = list(tensors_in((args, kwargs)))
        is_on_gpu = bool(inputs) or getattr(kwargs.get("device"), "type", None) == (
            "cuda" if self._gpu else "cpu"
        )
        with self._nested():
            if is_on_gpu and costs.queues_work(func):
                blank = list(filter(self._is_blank, inputs))
                self._note_work((f"an input of {costs.name_of(func)}", each) for each in inputs)
                with self.regions.inside("operator", {"name": costs.name_of(func)}) as part:
                    result = self._compute(func, args, kwargs)
                part.facts.update(costs.cost_of(func, args, kwargs, result, blank))
            else:
                result = func(*args, **kwargs)
        given = [each.untyped_storage() for each in inputs]
        for storage in (each.untyped_storage() for each in tensors_in(result)):
            if not any(storage is each for each in given):
                self._born.add(storage)
                made_by_calls.add(storage)
                if "empty" in costs.name_of(func).split("_"):
                    self._emptied.add(storage)
        return result

    def _run_launch(self, launch: Launch, proceed: Callable[[], Any]) -> Any:
        # A launch inside a custom operator is counted as part of that operator.
        kind = "operator" if self._depth == 0 else "inner"

        def as_operator() -> Any:
            with self.regions.inside(
                kind, {"name": launch.name, "shapes": shapes_of(launch), "isOpaque": True}
            ) as part:
                compiled = proceed()
            if hooks.innermost and compiled is not None:
                part.facts.update(traffic_of(hooks.innermost, compiled))
                self._note_launch(launch, hooks.innermost, compiled)
            return compiled

        with self._nested():
            self._note_work(named_tensors(launch.arguments).items())
            return scopes.around_launch(launch, as_operator)

    def _note_launch(self, launch: Launch, innermost: Launch, compiled: Any) -> None:
        is_target = self.target_launch is None and self._target.matches(launch.kernel)
        if is_target or launch.name not in self.launches:
            self.launches[launch.name] = describe_launch(innermost, compiled, hooks.tuned)
        if is_target:
            self.target_launch = self.launches[launch.name]
        if hooks.tuned:
            self.choices.setdefault(launch.name, hooks.tuned[0])

    @contextmanager
    def _noting_waits(self) -> Iterator[None]:
        def wait(original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
            self._note_wait()
            return original(*args, **kwargs)

        def show(message: Warning | str, *_: object) -> None:
            if "called a synchronizing" in str(message):
                self._note_wait()

        with ExitStack() as stack:
            for owner in (torch.cuda, torch.cuda.Stream, torch.cuda.Event):
                stack.enter_context(wrapping(owner, "synchronize", wait))
            stack.enter_context(warnings.catch_warnings())
            warnings.simplefilter("always")
            warnings.showwarning = show  # type: ignore[assignment]
            torch.cuda.set_sync_debug_mode("warn")
            stack.callback(torch.cuda.set_sync_debug_mode, "default")
            yield

    def run(
        self, call: Callable[[], _Value], sees_operators: bool = True, notes_waits: bool = False
    ) -> _Value:
        with ExitStack() as stack:
            if notes_waits and self._gpu:
                stack.enter_context(self._noting_waits())
            stack.enter_context(hooks.handling(self._run_launch))
            stack.enter_context(observing_compiled(self._as_compiled))
            stack.enter_context(scopes.into(self.regions))
            scopes.on_replay = self._note_replay
            stack.callback(setattr, scopes, "on_replay", None)
            if sees_operators:
                stack.enter_context(_Dispatch(self))
            swaps.take_launches()
            variants.take_first()
            result = call()
        self.launches_string, self.string_launch = swaps.take_launches()
        self.variant = variants.take_first(has_replayed=self.replays > 0)
        return result

    def wait(self) -> None:
        if self._gpu:
            self._gpu.synchronize()

    def made(self, tensor: torch.Tensor) -> bool:
        return tensor.untyped_storage() in self._born

    @property
    def products(self) -> Json:
        """The call's matrix products: the names of their peaks, and where they are done."""
        peaks = {peak for each in self.launches.values() for peak in product_peaks_of(each["ptx"])}
        # PyTorch's counter ignores masks, so fused attention has the count of the products that it replaces.
        facts = (part.facts for part in self.regions.parts)
        operators = [each for each in facts if each.get("peak") and each.get("counterFlops")]
        return {
            "peaks": sorted(peaks | {each["peak"] for each in operators}),
            "flops": sum(each["counterFlops"] for each in operators),
            "areInKernels": any(peaks),
        }

    @property
    def work_count(self) -> int:
        return self.replays + sum(part.kind == "operator" for part in self.regions.parts)
