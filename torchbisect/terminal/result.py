"""One result in full."""

from dataclasses import asdict
from typing import Any

from rich.console import RenderableType
from rich.text import Text

from runners.result import Result
from torchbisect.terminal.output import plain


def result_json(result: Result) -> dict[str, Any]:
    conditions = result.conditions
    return {
        "id": str(result.id),
        "outcome": result.outcome.value,
        "signature": result.signature,
        "package": conditions.build.package,
        "version": conditions.build.name,
        "variant": conditions.build.variant,
        "commit": conditions.build.commit,
        "python": conditions.python,
        "runner": conditions.runner,
        "device": conditions.device,
        "with": list(conditions.with_),
        "env": list(conditions.variable_names),
        "revision": conditions.revision,
        "finished": result.finished.isoformat(timespec="seconds"),
        "seconds": result.seconds,
        "warm": result.warm,
        "timeout": conditions.timeout,
        "graphs": result.graphs,
        "graph_breaks": result.graph_breaks,
        "packages": conditions.environment.packages if conditions.environment else {},
        "repeat": result.repeat,
        "failure": asdict(result.failure) if result.failure else None,
        "log": result.log,
    }


def render_result(result: Result) -> list[RenderableType]:
    facts = result_json(result)
    del facts["failure"], facts["log"]
    facts["packages"] = [f"{name}=={version}" for name, version in facts["packages"].items()]
    parts: list[RenderableType] = [
        plain(f"{name.replace('_', ' '):14}", "bold")
        + plain(" ".join(value) if isinstance(value, list) else str(value))
        for name, value in facts.items()
        if value not in (None, [])
    ]
    return [*parts, Text(), plain(result.log.rstrip() or "(no output)"), Text()]
