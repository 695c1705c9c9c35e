"""Print one result with all its conditions and its log."""

from typing import Any

from rich.console import RenderableType
from rich.text import Text

from torchbisect.engine.matrix.models import result_json
from torchbisect.runners.results.result import Result
from torchbisect.terminal.output import plain

_FIRST = ("id", "outcome", "signature", "package", "version")


def full_result_json(result: Result) -> dict[str, Any]:
    return {**result_json(result).model_dump(), "log": result.log}


def render_result(result: Result) -> list[RenderableType]:
    fields = result_json(result).model_dump(exclude={"failure"})
    facts = {name: fields[name] for name in _FIRST} | fields
    facts["packages"] = [f"{name}=={version}" for name, version in facts["packages"].items()]
    parts: list[RenderableType] = [
        plain(f"{name.replace('_', ' '):14}", "bold")
        + plain(" ".join(value) if isinstance(value, list) else str(value))
        for name, value in facts.items()
        if value not in (None, [])
    ]
    return [*parts, Text(), plain(result.log.rstrip() or "(no output)"), Text()]
