"""Measures how far a reference's output has moved since its first runs, although its inputs are the same."""

from __future__ import annotations

from collections.abc import Mapping

import torch

from .outputs import Outputs, dense_of, without_repeats

_SAMPLED_VALUES = 4096


def sample_of(tensor: torch.Tensor) -> torch.Tensor:
    flat = dense_of(without_repeats(tensor.detach())).reshape(-1)
    # An odd step does not keep to one column of a matrix whose width is a power of two.
    return flat[:: len(flat) // _SAMPLED_VALUES | 1].to("cpu", copy=True)


def samples_of(outputs: Outputs) -> Outputs:
    return {name: sample_of(each) for name, each in outputs.items()}


def drift_of(samples: Mapping[str, torch.Tensor], name: str | None, output: torch.Tensor) -> float:
    """The furthest that a sampled value of `output` is from the earlier sample of that name."""
    earlier, later = samples.get(name or ""), sample_of(output)
    if earlier is None or earlier.shape != later.shape or not later.numel():
        return 0.0
    return float((later.double() - earlier.double()).abs().nan_to_num(0, 0).max())
