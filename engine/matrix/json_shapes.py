"""Cells, changes and results in the shape that the command line and the API both give."""

from dataclasses import asdict
from typing import Any

from typing_extensions import TypedDict  # pydantic needs this one before Python 3.12

from torchbisect.engine.matrix.cells import Cell
from torchbisect.runners.results.result import Conditions, Result

_Conditions = TypedDict(
    "_Conditions",
    {
        "package": str,
        "version": str,
        "variant": str | None,
        "commit": str | None,
        "python": str,
        "runner": str,
        "sandbox": str,
        "device": str,
        "with": list[str],
    },
)
ChangeJson = TypedDict(
    "ChangeJson", {"repro": str, "with": list[str], "direction": str, "before": str, "after": str}
)

DifferenceJson = TypedDict(
    "DifferenceJson",
    {
        "repro": str,
        "with": list[str],
        "check": str,
        "before": str,
        "after": str,
        "difference": str | None,
        "quantity": str | None,
        "ratio": float | None,
        "interval": list[float] | None,
        "fails": bool,
    },
)


class WarningJson(TypedDict):
    repro: str
    version: str
    warning: str


class CellJson(_Conditions):
    repro: str
    test: str | None
    outcome: str
    signature: str | None
    reason: str | None
    expected: bool
    graphs: int | None
    graph_breaks: int | None
    compiled_nothing: bool
    seconds: float
    cached: bool
    warm: bool
    repeat: str | None
    result_id: str


class ResultJson(_Conditions):
    id: str
    outcome: str
    signature: str | None
    env: list[str]
    revision: str
    finished: str
    seconds: float | None
    warm: bool
    timeout: float
    graphs: int | None
    graph_breaks: int | None
    packages: dict[str, str]
    repeat: str | None
    failure: dict[str, Any] | None


def cell_json(cell: Cell) -> CellJson:
    result = cell.result
    return {
        "repro": cell.repro,
        "test": result.test_id,
        **_conditions_json(result.conditions),
        "outcome": result.outcome.value,
        "signature": result.signature,
        "reason": result.reason,
        "expected": cell.expected,
        "graphs": result.graphs,
        "graph_breaks": result.graph_breaks,
        "compiled_nothing": result.compiled_nothing,
        "seconds": result.seconds or 0.0,
        "cached": cell.cached,
        "warm": result.warm,
        "repeat": result.repeat,
        "result_id": str(result.id),
    }


def result_json(result: Result) -> ResultJson:
    """Return a result as JSON, without its log."""
    conditions = result.conditions
    return {
        "id": str(result.id),
        "outcome": result.outcome.value,
        "signature": result.signature,
        **_conditions_json(conditions),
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
    }


def _conditions_json(conditions: Conditions) -> _Conditions:
    build = conditions.build
    return {
        "package": build.package,
        "version": build.name,
        "variant": build.variant,
        "commit": build.commit,
        "python": conditions.python,
        "runner": conditions.runner,
        "sandbox": conditions.sandbox,
        "device": conditions.device,
        "with": list(conditions.with_),
    }
