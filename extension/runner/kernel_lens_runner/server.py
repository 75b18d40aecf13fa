"""JSON-RPC over the standard streams."""

from __future__ import annotations

import ctypes
import json
import os
import select
import signal
import sys
import threading
from collections.abc import Callable
from typing import IO, Protocol

from .asking import engine
from .wire import Json

PROBLEM_CODE = 1


class Service(Protocol):
    def answer(self, method: str, params: Json) -> object: ...
    def explain(self, error: BaseException) -> Json: ...


def _take_streams() -> tuple[IO[bytes], IO[bytes]]:
    """Takes the standard streams for the protocol.

    The user's code gets an empty input, and prints to the log.
    """
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    return requests, replies


def _end_with(descriptor: int) -> None:
    """Exits when the descriptor closes.

    It runs in a thread, since the main one may wait on an endless kernel.
    """
    poller = select.poll()
    poller.register(descriptor, select.POLLRDHUP)
    poller.poll()
    if os.getpgid(0) == os.getpid():
        os.killpg(0, signal.SIGKILL)
    os._exit(0)


def _read(requests: IO[bytes]) -> Json | None:
    length = 0
    while header := requests.readline().strip():
        name, _, value = header.partition(b":")
        if name.lower() == b"content-length":
            length = int(value)
    return json.loads(requests.read(length)) if length else None


def serve(make_service: Callable[[Callable[[str, Json], None]], Service]) -> None:
    """`make_service` is given a function that sends a notification."""
    requests, replies = _take_streams()

    def send(body: str) -> None:
        replies.write(f"Content-Length: {len(body)}\r\n\r\n{body}".encode())
        replies.flush()

    # The engine's requests that arrived while the runner waited for its answer.
    waiting: list[Json] = []

    def exchange(method: str, params: Json) -> Json:
        send(json.dumps({"jsonrpc": "2.0", "id": 0, "method": method, "params": params}))
        while (message := _read(requests)) and "method" in message:
            waiting.append(message)
        return message or os._exit(0)

    service = make_service(
        lambda method, params: send(json.dumps({"jsonrpc": "2.0", "method": method, "params": params}))
    )
    threading.Thread(target=_end_with, args=(requests.fileno(),), daemon=True).start()
    libc = ctypes.CDLL(None)
    while (request := waiting.pop(0) if waiting else _read(requests)) and request["method"] != "exit":
        head = {"jsonrpc": "2.0", "id": request["id"]}
        engine.exchange = exchange
        try:
            result = service.answer(request["method"], request["params"])
            body = json.dumps({**head, "result": result}, allow_nan=False)
        except BaseException as error:
            data = service.explain(error)
            failure = {"code": PROBLEM_CODE, "message": data["cause"], "data": data}
            body = json.dumps({**head, "error": failure})
        engine.exchange = None
        sys.stdout.flush()
        libc.fflush(None)
        send(body)
    # Exit at once, without waiting for the user's threads and exit handlers.
    os._exit(0)
