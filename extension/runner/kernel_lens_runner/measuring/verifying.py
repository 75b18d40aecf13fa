"""After the samples, collects the outputs of a timed call and the outputs that are expected of it."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Callable, Iterable
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass

import torch

from ..launches import hooks
from ..libraries.arrays import views
from ..observing.watch import Watch, made_by_calls
from ..wire import Json, present
from .comparing import ComparedPair, describe
from .drift import drift_of
from .effects import Effects, effects_of, outputs_of_reference, results_of
from .exact_kernels import ExactKernels
from .exact_products import ExactProducts
from .matching import Matching, match_apart, match_chosen, match_effects
from .neutral import NeutralInput, fill_floats, give_other_values, neutral_inputs
from .outputs import Outputs, Pair, survey
from .padding import Window, padding_of, skip_unwritten
from .prepared import Prepared, seed_random_numbers
from .rounding import MovingResults


@dataclass
class Kept:
    """What a timed call did, to be compared with another version of it."""

    effects: Effects
    input_names: set[str]
    inputs_digest: str


@dataclass
class _Entry:
    compared: ComparedPair
    # Where the side that is rerun leaves this output: in the result of this name, or else in `tensor`.
    result_name: str | None
    tensor: torch.Tensor | None
    window: Window

    def output_in(self, results: Outputs) -> torch.Tensor | None:
        output = results.get(self.result_name or "", self.tensor)
        return None if output is None else self.window(output)


def _whole(tensor: torch.Tensor) -> torch.Tensor:
    return tensor


def _random_state() -> list[bytes]:
    generators = (torch.default_generator, *torch.cuda.default_generators)
    return [bytes(each.get_state().tolist()) for each in generators]


class Verifier:
    def __init__(self, prepared: Prepared) -> None:
        self._prepared = prepared
        self._gpu, self._call, self._inputs = prepared.gpu, prepared.call, prepared.inputs
        self._graph: tuple[torch.cuda.CUDAGraph, object, Callable[[], None]] | None = None
        self._entries: dict[int, _Entry] = {}
        self._against = ""
        self._draws_otherwise = False
        self._departure: Json = {}
        self._neutral: dict[str, NeutralInput] = {}
        self._exact_kernels = ExactKernels()

    def _begin(self, variant: int, sample: Json) -> None:
        self._entries, self._draws_otherwise, self._departure = {}, False, {}
        if sample["mode"] == "graph" and not self._graph:
            # Record on the inputs that were timed, so that this graph does no more work than the timed one
            # did.
            self._inputs.restore_as_timed()
            self._graph = (*self._prepared.record_graph(0, 1), self._inputs.hold_gradients())
        self._prepared.threads.let_finish()
        self._inputs.vary(variant)
        self._inputs.restore_as_timed()

    def _timed_call(self, sample: Json) -> tuple[object, float | None]:
        results: list[object] = []
        run = self._prepared.as_timed(0)
        with self._prepared.on_blank_memory():
            seed_random_numbers()
            if self._graph:
                graph, result, put_gradients_back = self._graph
                put_gradients_back()
                return result, self._prepared.sample_once(graph.replay, **sample)
            time_us = self._prepared.sample_once(lambda: results.append(run()), **sample)
        return results[0], time_us

    def time_variant(self, variant: int, sample: Json) -> float | None:
        """Times the call on varied inputs.

        Nothing else runs on them first, so they may be new to the call.
        """
        self._begin(variant, sample)
        return self._timed_call(sample)[1]

    def _run(self, is_reference: bool, seed: int = 1) -> object:
        run = self._call.reference if is_reference else self._call.run
        assert run
        seed_random_numbers(seed)
        # The inputs may have just been changed, and another library's stream would not wait for that.
        self._gpu.synchronize()
        with ExitStack() as stack:
            if self._restores_state(is_reference):
                stack.enter_context(self._prepared.states[is_reference].as_at_first())
            if self._departure.get("hasExactProducts"):
                stack.enter_context(ExactProducts())  # type: ignore[no-untyped-call]
            if self._departure.get("hasExactKernels"):
                stack.enter_context(self._exact_kernels.in_use())
            if self._call.numbers and "numbers" in self._departure:
                stack.enter_context(self._call.numbers.replaced(self._departure["numbers"]["values"]))
            for _ in range(self._departure.get("steps", 1) - 1):
                run()
                self._inputs.clear_gradients()
            result = run()
        self._gpu.synchronize()
        return result

    def _restores_state(self, is_reference: bool) -> bool:
        return "steps" in self._departure and self._prepared.states[is_reference].has_changed()

    def _timed_effects(self, sample: Json) -> Effects:
        return effects_of(self._call, self._inputs, self._timed_call(sample)[0])

    def keep(self, variant: int, sample: Json) -> Kept:
        self._begin(variant, sample)
        effects = self._timed_effects(sample)
        # Only copies are kept, since the tensors themselves would keep the inputs' memory alive.
        written = [(name, copy, copy) for name, _, copy in effects.written]
        bare = Effects(effects.results, written, {}, [])
        return Kept(bare, set(self._inputs.named), self._inputs.first_digest())

    def neutral_inputs(self) -> list[Json]:
        self._inputs.vary(0)
        if not views.has_host_copy:
            self._neutral = neutral_inputs(self._inputs, self._prepared.used_by_reference)
        return [
            {"name": name, "holds": each.holds, "isWritten": each.is_written}
            for name, each in self._neutral.items()
        ]

    def _takes_fractions(self, name: str) -> bool:
        """Whether the reference computes with an integer as a real number, and not as a size or a flag."""
        call, inputs = self._call, self._inputs

        def digests_with(value: float) -> list[int]:
            self._departure = {"numbers": {"values": {name: value}}}
            with inputs.experimenting():
                inputs.restore()
                outputs = outputs_of_reference(call, inputs, self._run(is_reference=True))
                return [survey(self._gpu, each).digest for each in outputs.values()]

        if not views.has_host_copy:
            fill_floats(inputs, self._neutral.values())
        try:
            return digests_with(0.625) == digests_with(0.625) != digests_with(0.75)
        except Exception:
            return False
        finally:
            self._departure = {}
            inputs.vary(0)

    def neutral_numbers(self) -> list[Json]:
        found = self._call.numbers.neutral() if self._call.numbers else {}
        if any(each.sharing != "none" for each in found.values()):
            self.neutral_inputs()
        return [
            {"name": name, "value": each.value, "sharing": each.sharing, "isWhole": is_whole}
            for name, each in found.items()
            if not (is_whole := isinstance(each.value, int)) or self._takes_fractions(name)
        ]

    def examine_state(self) -> Json:
        prepared = self._prepared
        prepared.has_advanced = True
        if not prepared.states[0].has_changed():
            return {"callChangesPython": False, "skipsWork": False}

        def work_of_step() -> int:
            watch = Watch(self._gpu, prepared.target)
            watch.run(prepared.repeatable(self._call.run), prepared.sees_operators)
            return watch.work_count

        with self._inputs.experimenting():
            timed = work_of_step()
            with prepared.states[0].as_at_first():
                # The first step may do more, since it creates the state.
                _, second = work_of_step(), work_of_step()
        return {"callChangesPython": True, "skipsWork": timed < second}

    def against_reference(self, variant: int, sample: Json, departure: Json) -> Json:
        """`departure` says how this comparison differs from the timed calls."""
        call, inputs = self._call, self._inputs
        self._begin(variant, sample)
        self._departure = departure
        if neutral := departure.get("neutral"):
            for name in neutral["names"]:
                give_other_values(inputs, self._neutral[name], neutral["values"] == "extreme")
        if departure.get("numbers", {}).get("fillsBuffers") and not views.has_host_copy:
            fill_floats(inputs, self._neutral.values())
        if "mantissaBits" in departure and not views.has_host_copy:
            inputs.shorten(departure["mantissaBits"])
        seed_random_numbers()
        unused = _random_state()
        theirs = effects_of(call, inputs, self._run(is_reference=True), is_reference=True)
        drawn, touched = _random_state(), self._prepared.used_by_reference
        theirs.used = [e for e in inputs.of_reference.values() if e.untyped_storage().data_ptr() in touched]
        inputs.restore()
        if departure.get("isRepeat"):
            self._run(is_reference=False)
            inputs.restore_data()
        if departure.keys() & {"hasExactProducts", "numbers"} or self._restores_state(is_reference=False):
            with self._prepared.on_blank_memory():
                result = self._run(is_reference=False)
            ours = effects_of(call, inputs, result)
        else:
            ours = self._timed_effects(sample)
        self._draws_otherwise = drawn not in (unused, _random_state())
        matching = match_chosen(ours, theirs) if call.output else match_effects(ours, theirs, inputs)
        if departure.get("skipsUnwritten"):
            self._skip_unwritten(matching.pairs, theirs)
        is_as_at_first = variant == 0 and departure.keys() == {"kind"}
        collected = self._collected("reference", matching, ours, theirs, is_as_at_first)
        return {**collected, "hasNarrowKernels": self._exact_kernels.has_narrow}

    def _skip_unwritten(self, pairs: list[Pair], theirs: Effects) -> None:
        inputs = self._inputs
        buffers = [
            (pair, each, inputs.first_of(each))
            for pair in pairs
            if (each := theirs.tensor_of(pair.expected)) is not None and self._blank_of(each)
        ]
        inputs.restore()
        with inputs.experimenting():
            skip_unwritten(buffers, lambda: self._run(is_reference=True))

    def _blank_of(self, tensor: torch.Tensor | None) -> str | None:
        return self._inputs.blank_of(tensor) if tensor is not None and self._inputs.has(tensor) else None

    def against_kept(self, kept: Kept, variant: int, sample: Json) -> Json:
        """Judges the kept outputs, with this call's outputs as the expected ones."""
        self._begin(variant, sample)
        theirs = self._timed_effects(sample)
        matching = match_apart(kept.effects, theirs, self._first_contents(kept.input_names))
        has_same_inputs = self._inputs.first_digest() == kept.inputs_digest
        return {**self._collected("kept", matching, kept.effects, theirs), "hasSameInputs": has_same_inputs}

    def save(self, path: str) -> None:
        """Saves what the launch writes when it runs as it was captured, without `meta`."""
        self._inputs.restore()
        hooks.run_without_meta(lambda: self._run(is_reference=False))
        written = self._inputs.written_of(self._inputs.named)
        descriptor, part = tempfile.mkstemp(dir=os.path.dirname(path))
        with os.fdopen(descriptor, "wb") as file:
            torch.save({name: each.detach().to("cpu", copy=True) for name, each in written.items()}, file)
        os.replace(part, path)
        self._inputs.restore()

    def against_saved(self, path: str, sample: Json) -> Json:
        call, inputs = self._call, self._inputs
        self._begin(0, sample)
        saved = {name: each.to("cuda") for name, each in torch.load(path, weights_only=True).items()}
        result = self._timed_call(sample)[0]
        chosen = results_of(call, inputs, result, is_reference=False).values() if call.output else None
        written = inputs.written_of(inputs.named)
        compared = {
            name: each
            for name, each in inputs.named.items()
            if (name in saved or name in written) and (chosen is None or any(each is one for one in chosen))
        }
        ours = Effects({}, [(name, each, each.detach().clone()) for name, each in compared.items()], {}, [])
        theirs = Effects(
            {}, [(name, inputs.named[name], saved[name]) for name in compared if name in saved], {}, []
        )
        pairs = [
            Pair(name, copy, saved[name] if name in saved else inputs.first_of(each))
            for name, each, copy in ours.written
        ]
        return self._collected("saved", Matching(pairs, [], {}), ours, theirs)

    def _first_contents(self, names: set[str]) -> Outputs:
        named = self._inputs.named
        return {name: self._inputs.first_of(each) for name, each in named.items() if name in names}

    def _initial_of(self, tensor: torch.Tensor | None) -> torch.Tensor | None:
        """What a tensor held before the run, if the set-up made it."""
        if tensor is None or not self._inputs.has(tensor) or tensor.untyped_storage() in made_by_calls:
            return None
        return self._inputs.first_of(tensor)

    def _window_of(
        self, pair: Pair, sources: Iterable[torch.Tensor | None], matching: Matching
    ) -> Window | None:
        """Gives the part of a padded buffer to compare, and notes in `matching` what that leaves out.

        `sources` are the tensors that the pair was copied from. Returns None if it cannot be compared.
        """
        ours, theirs = map(self._initial_of, sources)
        if "otherShapes" not in describe(pair):
            return _whole
        if (padding := padding_of(pair.expected, pair.actual, theirs)) and padding.is_untouched:
            return padding.window
        padding = padding_of(pair.actual, pair.expected, ours)
        if not padding or (ours is None and not padding.is_near):
            return _whole
        if not padding.is_untouched:
            rest = f"{pair.name} beyond {list(pair.expected.shape)}"
            matching.unpaired.append(rest if padding.is_near else pair.name)
            # The shape of a tensor that the call makes is a part of its result.
            matching.is_partial |= ours is None or not padding.is_near
        return padding.window if padding.is_untouched or padding.is_near else None

    def _collected(
        self, against: str, matching: Matching, ours: Effects, theirs: Effects, measures_drift: bool = False
    ) -> Json:
        inputs = self._inputs
        parts: list[Json] = []
        self._against = against
        repeated = ours if against == "saved" else theirs
        for whole in matching.pairs:
            own = ours.tensor_of(whole.actual)
            # A buffer that the call has left as it was is not among its effects.
            own = inputs.named.get(whole.name) if own is None and against == "reference" else own
            sources = (own, theirs.tensor_of(whole.expected))
            may_be_padded = against == "reference" and whole.actual.numel() != whole.expected.numel()
            window = self._window_of(whole, sources, matching) if may_be_padded else _whole
            if window is None:
                continue
            pair = Pair(whole.name, window(whole.actual), window(whole.expected))
            parts.append(describe(pair, is_written=sources[1] is not None))
            if "otherShapes" in parts[-1]:
                continue
            samples, label = self._prepared.reference_samples, theirs.label_of(whole.expected)
            parts[-1] |= present(
                blank=self._blank_of(sources[1]) if against == "reference" else None,
                digest=str(survey(self._gpu, pair.actual).digest),
                expectedDigest=str(survey(self._gpu, pair.expected).digest),
                drift=drift_of(samples, label, whole.expected) if measures_drift else None,
            )
            # A reference may return a view of an input, which says nothing of what the call must write.
            is_view = (
                against == "reference"
                and sources[1] is not None
                and inputs.is_input(sources[1].untyped_storage())
            )
            initial = self._initial_of(
                next((each for each in sources[: 2 - is_view] if each is not None and inputs.has(each)), None)
            )
            copy = whole.actual if repeated is ours else whole.expected
            name = repeated.name_of(copy)
            tensor = None if name else repeated.tensor_of(copy)
            compared = ComparedPair(self._gpu, pair, None if initial is None else window(initial))
            self._entries[len(parts) - 1] = _Entry(compared, name, tensor, window)
        missing = [
            {**describe(Pair(name, each, each)), "isMissing": True} for name, each in matching.missing.items()
        ]
        return {
            "parts": parts + missing,
            "unpaired": matching.unpaired,
            "isPartial": matching.is_partial,
            "pairedByValue": matching.by_value,
            "drawsOtherwise": self._draws_otherwise,
        }

    def compare(self, index: int, limits: Json) -> Json:
        return self._entries[index].compared.compare(limits)

    def redo(self, parts: list[Json], dither: Json | None) -> list[Json]:
        call, inputs = self._call, self._inputs
        is_reference = self._against == "reference"
        inputs.restore_as_timed()
        with inputs.experimenting():
            if dither:
                inputs.dither(dither["seed"], dither["mantissaBits"])
            least_bytes = dither.get("leastOperatorBytes") if dither and is_reference else None
            # If the call draws its own random numbers, a plain rerun uses another seed, to show how much they
            # matter.
            seed = 2 if self._draws_otherwise and not dither else 1
            with (
                MovingResults(self._gpu, dither["seed"], least_bytes)
                if dither and least_bytes
                else nullcontext()
            ):
                result = self._run(is_reference, seed)
            results = results_of(call, inputs, result, is_reference)
            entries = [self._entries[part["index"]] for part in parts]
            return [
                entry.compared.note_movement(
                    entry.output_in(results),
                    self._against == "saved",
                    part["limits"],
                )
                for entry, part in zip(entries, parts)
            ]
