"""A bisection's request and answer, in the shape in which they are stored and printed as JSON."""

from typing import Any, Literal, get_args
from uuid import UUID, uuid4

from pydantic import BaseModel, Field

from runners.result import Outcome, Result
from service.changes import Direction

Rung = Literal["release", "nightly", "commit", "lines"]
RUNGS: tuple[Rung, ...] = get_args(Rung)


class Request(BaseModel, frozen=True):
    good: str | None = None
    bad: str | None = None
    torch: str | None = None
    until: Rung = "lines"
    skip: tuple[Rung, ...] = ()


class Tested(BaseModel):
    """A build, and what the repro did on it."""

    version: str
    commit: str | None
    outcome: Outcome
    signature: str | None
    graphs: int | None
    graph_breaks: int | None
    compiled_nothing: bool
    result_id: UUID
    runs: int = 1
    flaky: bool = False

    @classmethod
    def of(cls, result: Result, *, runs: int = 1, flaky: bool = False) -> "Tested":
        return cls(
            version=result.conditions.build.version,
            commit=result.conditions.build.commit,
            outcome=result.outcome,
            signature=result.signature,
            graphs=result.graphs,
            graph_breaks=result.graph_breaks,
            compiled_nothing=result.compiled_nothing,
            result_id=result.id,
            runs=runs,
            flaky=flaky,
        )


class RungReport(BaseModel):
    rung: Rung
    status: Literal["done", "skipped"]
    reason: str | None = None


class FoundChange(BaseModel):
    direction: Direction
    before: Tested
    after: Tested
    last_pass: str | None
    compare_url: str | None
    pin: str | None
    other_bug: bool = False  # it lies in the range, but is not about the bug at `--bad`
    notes: list[str] = []
    suspects: list[dict[str, Any]] = []
    lines: list[dict[str, Any]] = []
    rungs: list[RungReport] = []


class Bisection(BaseModel):
    id: UUID = Field(default_factory=uuid4)
    status: Literal["queued", "running", "done", "failed", "cancelled"] = "running"
    repro: str
    package: str = "torch"
    request: Request
    summary: str = ""
    changes: list[FoundChange] = []
    pin: str | None = None
    notes: list[str] = []
    tested: list[Tested] = []

    @property
    def exit_status(self) -> int:
        return 0 if self.changes else 3

    def to_json(self) -> dict[str, Any]:
        return self.model_dump(mode="json")
