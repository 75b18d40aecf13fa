"""A dispatch mode under which `torch.compile` runs the same compiled code as without it.

The newest PyTorch has a switch for this. From 2.5 to 2.8, Dynamo runs a function as eager operators for good
once it has met it under a mode. In 2.4, and in 2.9 even with the switch, it compiles the function again for
each call under a mode, until it reaches its limit and falls back to eager operators.
"""

from __future__ import annotations

import sys
import threading
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from .after_import import after_import

_HAS_SWITCH = hasattr(TorchDispatchMode, "ignore_compile_internals")
_GUARDS_KNOW_SWITCH = hasattr(torch._C._dynamo.guards, "set_is_in_mode_without_ignore_compile_internals")


class CompileSafeMode(TorchDispatchMode):
    """A mode that sees the operators that compiled code calls, but none of those that were fused."""

    supports_higher_order_operators = True

    def __init_subclass__(cls) -> None:
        """PyTorch shields the handler from Dynamo, and imports Dynamo for that at the first operator.

        That import takes a second, and slows every later garbage collection. Nothing can be compiled until
        someone else imports Dynamo, so the shield is put on only then.
        """
        name = "__torch_dispatch__"
        plain = getattr(cls, name)
        super().__init_subclass__()  # type: ignore[no-untyped-call]
        shielded = getattr(cls, name)
        if shielded is not plain:
            setattr(cls, name, plain)
            after_import("torch._dynamo", lambda: setattr(cls, name, shielded))

    @classmethod
    def ignore_compile_internals(cls) -> bool:
        return True

    @classmethod
    def is_infra_mode(cls) -> bool:
        """Without the switch, Dynamo refuses to compile while any other kind of mode has been entered."""
        return not _HAS_SWITCH


def _hide_modes_from_dynamo() -> None:
    """Takes the mode off the stack while Dynamo evaluates frames, since its guards would fail under one.

    Dynamo turns itself off around each compiled graph, so the mode is back for that.
    """
    eval_frame, core = sys.modules["torch._dynamo.eval_frame"], torch._C
    original, of_thread = core._dynamo.eval_frame.set_eval_frame, threading.local()

    # This must call no Python function, since Dynamo would try to compile that.
    def set_eval_frame(callback: Any) -> Any:
        prior = original(callback)
        hidden = vars(of_thread).setdefault("hidden", [])
        if prior is None and callback is not None:
            count = core._len_torch_dispatch_stack()
            is_on_top = count > 0 and isinstance(core._get_dispatch_stack_at(count - 1), CompileSafeMode)
            hidden.append(core._pop_torch_dispatch_stack(None) if is_on_top else None)
        elif prior is not None and callback is None and hidden and (mode := hidden.pop()):
            core._push_on_torch_dispatch_stack(mode)
        return prior

    eval_frame.skip_code(set_eval_frame.__code__)
    # PyTorch 2.5 looks the function up in the native module on each call. Other versions keep their own
    # reference.
    for owner in (eval_frame, core._dynamo.eval_frame):
        vars(owner)["set_eval_frame"] = set_eval_frame


def install() -> None:
    """The patch lasts as long as the process."""
    if not _GUARDS_KNOW_SWITCH:
        after_import("torch._dynamo", _hide_modes_from_dynamo)
