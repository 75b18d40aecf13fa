"""The part of a session that needs PyTorch: one call at a time, from its plan to its release."""

from __future__ import annotations

import gc
import hashlib
import json
import sys
import time

import torch

from . import collectives, dispatch_mode, offline
from .ahead.background import limit_growth
from .ahead.compilations import compilations
from .ahead.compiling import compile_call
from .calls import Call, Case, target_of
from .extensions import scripts
from .extensions.inference import infer_call
from .extensions.loading import Extensions
from .extensions.strings import explained
from .extensions.swaps import swaps
from .files.guard import FileGuard
from .finding import inference, reports
from .launches import hooks
from .libraries import adapting
from .libraries.arrays import views
from .loading.workspace import Workspace
from .measuring import checking, counting, instrumented, profiling
from .measuring.identity import describe_fully
from .measuring.poison import poison_free_memory, poison_tensors
from .measuring.prepared import Prepared
from .measuring.verifying import Kept, Verifier
from .native import Gpu
from .observing.report import report_of
from .observing.scopes import scopes
from .observing.watch import Watch
from .problems import Problem, own_places
from .wire import Json, present

# Cached GPU memory is kept for the next call if there is less than this.
_KEPT_BYTES = 1 << 30


class Runtime:
    """A public method serves the request of its name. `role` is one of `ROLES` in the protocol."""

    def __init__(self, gpu: Gpu | None, limits: Json, role: str, guard: FileGuard) -> None:
        self._gpu, self._limits = gpu, limits
        if gpu is None:
            offline.pretend(limits)
        elif torch.cuda.is_available():
            torch.cuda.set_device(gpu.ordinal)
            gpu.start()
        else:
            cause = f"PyTorch {torch.__version__} in {sys.executable} cannot use the GPU."
            raise Problem(
                "machine",
                cause,
                "Install a build of PyTorch for this driver's CUDA, or choose another interpreter.",
            )
        for part in (hooks, compilations, scopes, reports, collectives, dispatch_mode):
            part.install()
        adapting.install(is_checked=role == "check")
        hooks.compiles_only = gpu is None
        hooks.is_hasty = gpu is None or role != "time"
        scopes.gpu_for_graphs = gpu if role == "profile" else None
        self._workspace = Workspace(guard)
        self._extensions = Extensions(gpu, limits, self._workspace)
        self._extensions.install()
        self._case: Case | None = None
        self._call: Call | None = None
        self._prepared: Prepared | None = None
        self._verifier: Verifier | None = None
        self._kept: Kept | None = None
        self._is_anew = False
        self._buffers: list[Json] = []
        self._has_profiled = False
        self._has_memory_limit = False
        # Garbage collections then scan only the objects that the user's code has made.
        gc.freeze()

    def versions(self) -> Json:
        triton = getattr(sys.modules.get("triton"), "__version__", None)
        python = {"executable": sys.executable, "version": sys.version.split()[0]}
        return present(**python, torch=str(torch.__version__), triton=triton)

    def _open_case(self, plan: Json) -> Case:
        self._close_case()
        # Reset `torch.compile`, which would remember the earlier shapes and then compile for dynamic ones.
        # Resetting imports Inductor, which takes seconds, so it is done only once something was compiled.
        if getattr(sys.modules.get("torch._dynamo.utils"), "counters", {}).get("stats"):
            torch.compiler.reset()
        hooks.choices = plan.get("choices", {})
        self._extensions.begin(plan, target_of(plan))
        self._case = Case(self._workspace, plan, self._limits)
        adapting.seed(0)
        return self._case

    def infer(self, plan: Json, callers: list[str]) -> Json:
        self.release()
        self._extensions.begin(plan, target_of(plan))
        if plan["kernel"]["language"] == "cuda":
            return infer_call(self._workspace, plan["source"], target_of(plan))
        return inference.infer(self._workspace, plan["source"], target_of(plan), callers)

    def find_in_script(self, plan: Json) -> Json:
        self.release()
        source, target = plan["source"], target_of(plan)
        self._extensions.begin(plan, target)
        reached = (
            scripts.run_until_launch(self._workspace, source) if scripts.may_launch(source, target) else None
        )
        return present(site=reached and own_places(reached.frames, target.file)[0])

    def pass_string_on(self, plan: Json) -> None:
        self.release()
        self._extensions.begin(plan, target_of(plan))
        scripts.pass_string_on(self._workspace, plan["source"], target_of(plan))

    def points(self, plan: Json) -> list[Json]:
        return self._open_case(plan).points()

    def points_at(self, plan: Json, combinations: list[list[int]]) -> list[Json]:
        return self._open_case(plan).points_at(combinations)

    def prepare(self, plan: Json, for_graph: bool) -> Json:
        gpu, case = self._gpu, self._open_case(plan)
        start = time.perf_counter()
        if gpu is None:
            self._call = call = Watch(None, case.target).run(lambda: case.call(lambda _: None))
        else:
            poison_free_memory(gpu)
            # A backward pass runs on its forward pass's stream, and the default stream cannot be captured in
            # a graph.
            stream = torch.cuda.Stream() if for_graph else None
            with torch.cuda.stream(stream):
                call = case.call(lambda value: poison_tensors(gpu, value))
            self._prepared = Prepared(gpu, case.target, call, case.namespace, stream)
        texts = sorted(self._workspace.importer.loaded.values())
        arguments = describe_fully(gpu, call.inputs) if gpu and call.launch else None
        return {
            "text": call.text,
            "variables": call.variables,
            "isLaunch": call.launch is not None,
            "setUpMs": 1000 * (time.perf_counter() - start),
            "digest": hashlib.sha256(json.dumps([texts, arguments]).encode()).hexdigest(),
            **call.options,
        }

    def prepare_anew(self, plan: Json, variant: int) -> None:
        self._close_case()
        self._workspace.forget_all()
        try:
            self.prepare(plan, for_graph=False)
        finally:
            self._is_anew = hooks.is_hasty = True
        self._ready.inputs.vary(variant)
        self._ready.warm()
        if self._ready.call.reference:
            self._ready.run_reference()
        self._ready.inputs.restore()

    def inspect(self) -> Json:
        """Without a GPU: compiles the call's kernels, and counts its operators."""
        assert self._call and self._case
        watch = Watch(None, self._case.target)
        return report_of(watch, self._call, watch.run(self._call.run, self._call.launch is None))

    def compile_ahead(self, plan: Json, kernels: dict[str, str], most_growth_bytes: int) -> None:
        if not self._has_memory_limit:
            limit_growth(most_growth_bytes)
        self._has_memory_limit = True
        compile_call(lambda: self._open_case(plan), kernels)

    @property
    def _ready(self) -> Prepared:
        assert self._prepared, "`prepare` must come first."
        return self._prepared

    def reference(self) -> Json:
        return self._ready.run_reference()

    def warm(self) -> Json:
        self._ready.warm()
        return compilations.take()

    def wait(self) -> None:
        self._ready.gpu.synchronize()

    def check(self, twice: bool) -> Json:
        return self._ready.check(twice)

    @property
    def _verifying(self) -> Verifier:
        self._verifier = self._verifier or Verifier(self._ready)
        return self._verifier

    def try_cache(self, variant: int) -> Json:
        return {"isCached": self._ready.try_cache(variant)}

    def time_variant(self, variant: int, sample: Json) -> Json:
        return present(timeUs=self._verifying.time_variant(variant, sample))

    def keep(self, variant: int, sample: Json) -> None:
        self._kept = None
        self._kept = self._verifying.keep(variant, sample)

    def neutral_inputs(self) -> list[Json]:
        return self._verifying.neutral_inputs()

    def neutral_numbers(self) -> list[Json]:
        return self._verifying.neutral_numbers()

    def examine_state(self) -> Json:
        return self._verifying.examine_state()

    def save_result(self, path: str) -> None:
        self._verifying.save(path)

    def collect(self, against: Json, variant: int, sample: Json) -> Json:
        if against["kind"] == "saved":
            return self._verifying.against_saved(against["path"], sample)
        if against["kind"] == "reference":
            return self._verifying.against_reference(variant, sample, against)
        assert self._kept, "`keep` must come first."
        return self._verifying.against_kept(self._kept, variant, sample)

    def compare(self, index: int, limits: Json) -> Json:
        return self._verifying.compare(index, limits)

    def redo(self, parts: list[Json], dither: Json | None = None) -> list[Json]:
        return self._verifying.redo(parts, dither)

    def join(self) -> None:
        self._ready.join_streams()

    def sample(self, request: Json, joins_streams: bool = False) -> list[Json]:
        return self._ready.sample(request, joins_streams)

    def count(self, kernel_hash: str, copy: Json) -> Json:
        return instrumented.count(self._ready, kernel_hash, copy)

    def burst(self, launches: int) -> Json:
        return {"wallUs": self._ready.burst(launches)}

    def _profiled(self) -> Prepared:
        if not self._has_profiled:
            profiling.warm_up(self._ready)
        self._has_profiled = True
        return self._ready

    def record_regions(self, path: str) -> Json:
        return profiling.record_regions(self._profiled(), path)

    def record_samples(self, path: str, request: Json) -> None:
        profiling.record_samples(self._profiled(), path, request)

    def record_trace(self, path: str, calls: int) -> Json:
        return profiling.record_trace(self._profiled(), path, calls)

    def run_once(self, plan: Json) -> list[Json]:
        assert self._gpu
        case = self._open_case(plan)
        return checking.run_once(self._gpu, lambda: case.call(lambda _: None), self._buffers)

    def prepare_counted(self, plan: Json) -> None:
        self._call = self._open_case(plan).call(lambda _: None)

    def run_counted(self) -> None:
        assert self._gpu and self._call
        counting.run_counted(self._gpu, self._call)

    def module_files(self) -> list[str]:
        return [path for path, _ in self._workspace.importer.loaded.values()]

    def extension_revisions(self) -> list[str]:
        return self._extensions.revisions()

    def explained(self, error: BaseException) -> BaseException:
        return explained(error)

    def check_launches(self) -> None:
        swaps.check()

    def forget_modules(self) -> None:
        self._workspace.forget_all()

    def buffers(self) -> list[Json]:
        return self._buffers

    def release(self) -> None:
        self._kept = None
        self._close_case()

    def _close_case(self) -> None:
        prepared, case = self._prepared, self._case
        self._prepared = self._verifier = self._case = self._call = None
        has_advanced = prepared is not None and prepared.has_advanced
        if prepared:
            prepared.close()
        views.clear()
        if case:
            case.release()
            del prepared, case
            gc.collect()
        if has_advanced:
            self._workspace.forget_all()
        if self._is_anew:
            # Unload the module, because it has seen varied inputs and its kernels were not tuned.
            self._is_anew = hooks.is_hasty = False
            self._workspace.forget_all()
        if self._gpu:
            torch.cuda.set_stream(torch.cuda.default_stream())
            if torch.cuda.memory_reserved() > _KEPT_BYTES:
                torch.cuda.empty_cache()
            adapting.trim_pools(_KEPT_BYTES)
