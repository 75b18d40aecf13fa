"""Requests from the runner to the engine, which it makes while it answers one of the engine's own."""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import Any

from .problems import Problem
from .wire import Json


class Engine:
    def __init__(self) -> None:
        # Sends a request and gives the whole response. It is set only while the runner answers a request.
        self.exchange: Callable[[str, Json], Json] | None = None
        # A backward pass launches its kernels from another thread.
        self._lock = threading.Lock()

    def ask(self, method: str, **params: object) -> Any:
        with self._lock:
            if not self.exchange:
                raise Problem("input", "A thread uses an extension after the call.", "Wait for the thread.")
            response = self.exchange(method, params)
        if "error" not in response:
            return response["result"]
        problem = response["error"]["data"]
        place = next(iter(problem["places"]), None)
        raise Problem(problem["kind"], problem["cause"], problem["remedy"], place, problem.get("code"))


engine = Engine()
