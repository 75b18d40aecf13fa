"""Seeds PyTorch's random numbers."""

from __future__ import annotations

import torch


def seed_torch(seed: int) -> None:
    """`torch.manual_seed` also formats the whole stack for each kind of device that is not in use."""
    torch.default_generator.manual_seed(seed)
    torch.cuda.manual_seed_all(seed)
