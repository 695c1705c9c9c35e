"""One call of an operator, and the log of all calls.

The log has a line of JSON when a call begins and another when it ends. Each is written at once,
so that a crash loses nothing.
"""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Callable
from typing import Any

import torch

from .tensors import shown, tensors_in


class RunningCall:
    def __init__(self, name: str, source: str, args: Any, kwargs: dict[str, Any]) -> None:
        self.name = name  # such as `aten.add`
        self.source = source  # the Python that names the function, such as `torch.add`
        self.args, self.kwargs = args, kwargs
        self.names: list[str] = []  # of the positional arguments, where they are known
        self.inputs = tensors_in([args, list(kwargs.values())])
        self.written: list[Any] = []  # the inputs that it may change
        self.unread: list[Any] = []  # the inputs that only receive a result
        self.is_view = False
        self.is_random = False
        self.is_above_autograd = False
        self.key: str | None = None  # the hash of the operator, its inputs and its generator
        self.place: dict[str, Any] = {}
        # For the backward pass of a composite: its forward call, and which input gets the gradient.
        self.forward: RunningCall | None = None
        self.input_number = 0

    def arguments(self) -> str:
        named = [f"{name}={shown(value)}" for name, value in self.kwargs.items()]
        return ", ".join([*map(shown, self.args), *named])

    def generators(self) -> list[Any]:
        if not self.is_random:
            return []
        given = [*self.args, *self.kwargs.values()]
        own = [each for each in given if isinstance(each, torch.Generator)]
        on_gpu = torch.cuda.default_generators if torch.cuda.is_initialized() else ()
        return own or [torch.default_generator, *on_gpu]


class CallLog:
    def __init__(self, folder: str, plan: dict[str, Any]) -> None:
        self.plan = plan
        self.work = f"{os.path.dirname(folder)}/"
        self.output = os.path.join(folder, "output")
        os.makedirs(self.output, exist_ok=True)
        self.descriptor = self.create("calls")
        self.watched = {tuple(each) for each in plan["watched"]}
        self.count = 0
        self.write({"version": str(torch.__version__)})

    def create(self, name: str) -> int:
        return os.open(os.path.join(self.output, name), os.O_WRONLY | os.O_CREAT | os.O_APPEND)

    def write(self, record: dict[str, Any]) -> None:
        os.write(self.descriptor, f"{json.dumps(record)}\n".encode())

    def stop(self, **record: Any) -> None:
        """End the run here, since nothing more is wanted from it."""
        self.write(record)
        os._exit(0)

    def begin(self, call: RunningCall, arguments: str) -> int:
        """Returns the number of the call."""
        if self.count == self.plan["most_calls"]:
            self.stop(limit="calls")
        self.count += 1
        call.place = call.forward.place if call.forward else self.place()
        facts = {"name": call.name, "function": call.source, "arguments": arguments}
        flags = {"is_view": call.is_view, "is_backward": bool(call.forward)}
        self.write({"begin": self.count, "key": call.key, **facts, **flags, **call.place})
        return self.count

    def place(self) -> dict[str, Any]:
        """The innermost line of the repro, and whether a watched function is on the stack."""
        found: dict[str, Any] = {}
        frame: Any = sys._getframe(3)
        while frame and (self.watched or not found):
            file = frame.f_code.co_filename
            if file.startswith(self.work):
                found.setdefault("place", f"{file[len(self.work) :]}:{frame.f_lineno}")
            elif (file.rpartition("/site-packages/")[2], frame.f_code.co_name) in self.watched:
                found["is_watched"] = True
            frame = frame.f_back
        return found


def describe_error(error: BaseException) -> list[str]:
    return [type(error).__module__, type(error).__name__, str(error)[:2000]]


Run = Callable[[], Any]
