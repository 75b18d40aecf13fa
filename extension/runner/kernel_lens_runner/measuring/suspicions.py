"""Experiments for the ways in which a call looks faster than it is."""

from __future__ import annotations

from collections.abc import Callable

import torch

from ..launches import Target
from ..libraries.arrays import stands_for_array
from ..native import Gpu, Region
from ..observing.watch import Watch, made_by_calls
from ..tensors import bytes_of, span_bytes
from .inputs import Inputs
from .outputs import Outputs, survey

_CYCLES_PER_SECOND = 2e9
_LEAST_DELAY_SECONDS = 0.005
# As in extension/core/result/constantInput.ts.
_LEAST_CONSTANT_BYTES = 1 << 18


def leaves_work_behind(gpu: Gpu, target: Target, run: Callable[[], object], call_seconds: float) -> bool:
    """Whether the call leaves work on side streams.

    Each is delayed, which also delays a call that joins them.
    """
    cycles = int(_CYCLES_PER_SECOND * (_LEAST_DELAY_SECONDS + 2 * min(call_seconds, 1)))
    watch = Watch(gpu, target, on_side_stream=lambda: torch.cuda._sleep(cycles))
    main = torch.cuda.current_stream()
    result = watch.run(run)
    main.synchronize()
    is_left = not all(stream.query() for stream in watch.side_streams)
    gpu.synchronize()
    del result
    return is_left


def may_be_cached(watch: Watch, inputs: Inputs, outputs: Outputs) -> bool:
    """Whether the outputs of a repeated call may come from elsewhere than its inputs."""
    given = {each.untyped_storage().data_ptr() for each in inputs.named.values()}
    others = [each for each in watch.used if each.data_ptr() not in given]
    reads_inputs = any(each.data_ptr() in given for each in watch.used)
    is_remembered = any(each in made_by_calls for each in others)
    return bool(outputs) and bool(
        _kept_of(outputs, watch, given) or is_remembered or (others and not reads_inputs)
    )


def _kept_of(outputs: Outputs, watch: Watch, given: set[int]) -> list[torch.Tensor]:
    """The outputs that the call neither allocated nor was given."""
    return [
        each
        for each in outputs.values()
        if not watch.made(each) and each.untyped_storage().data_ptr() not in given
    ]


def _is_left_unwritten(gpu: Gpu, run: Callable[[], object], output: torch.Tensor) -> bool:
    """Whether a run leaves an output's memory alone, which tells a cache from a buffer that is reused."""
    contents = bytes_of(output.untyped_storage())
    earlier = contents.clone()
    gpu.poison(Region(output.data_ptr(), span_bytes(output)))
    gpu.synchronize()
    poisoned = survey(gpu, output).digest
    try:
        run()
        gpu.synchronize()
        return bool(survey(gpu, output).digest == poisoned)
    finally:
        contents.copy_(earlier)
        gpu.synchronize()


def is_cached(
    gpu: Gpu,
    target: Target,
    run: Callable[[], object],
    inputs: Inputs,
    outputs_of: Callable[[object], Outputs],
    variant: int,
) -> bool:
    """Whether a repeated call takes its result from an earlier one. It may leave the inputs varied."""

    def attempt() -> tuple[Watch, Outputs, list[int]]:
        watch = Watch(gpu, target)
        outputs = outputs_of(watch.run(run))
        gpu.synchronize()
        return watch, outputs, [survey(gpu, each).digest for each in outputs.values()]

    steady, outputs, digests = attempt()
    given = {each.untyped_storage().data_ptr() for each in inputs.named.values()}
    kept = _kept_of(outputs, steady, given)
    inputs.restore()
    own_digest = inputs.first_digest()
    inputs.vary(variant)
    if inputs.first_digest() == own_digest:
        return False
    disturbed, other_outputs, other_digests = attempt()
    # Another library's allocations are not seen. The first outputs are still held, so new ones lie elsewhere.
    addresses = {each.data_ptr() for each in other_outputs.values()}
    kept = [each for each in kept if each.data_ptr() in addresses]
    del other_outputs
    # Other inputs may simply need more work. Unlike a cache miss, that extra work remains on a repeat.
    inputs.restore()
    repeated, _, _ = attempt()
    reads_inputs = any(each.data_ptr() in given for each in steady.used)
    is_miss = disturbed.work_count > max(steady.work_count, repeated.work_count)
    if not is_miss and any(map(stands_for_array, (*inputs.named.values(), *outputs.values()))):
        # What the call reads cannot be watched either.
        return other_digests == digests and bool(kept) and all(_is_left_unwritten(gpu, run, e) for e in kept)
    return is_miss or (
        other_digests == digests
        and not reads_inputs
        and (bool(kept) or steady.work_count > 0)
        and not steady.replays
    )


def constant_input(inputs: Outputs) -> str | None:
    """The name of the largest floating-point tensor, if it has one value throughout."""
    sizes = {
        name: each.untyped_storage().nbytes() for name, each in inputs.items() if each.is_floating_point()
    }
    name = max(sizes, key=sizes.__getitem__, default=None)
    if name is None or sizes[name] < _LEAST_CONSTANT_BYTES:
        return None
    data, step = bytes_of(inputs[name].untyped_storage()), inputs[name].element_size()
    # Most data differs within its first values, which spares a pass over all of it.
    head = data[:256].cpu()
    return name if all(torch.equal(each[step:], each[:-step]) for each in (head, data)) else None
