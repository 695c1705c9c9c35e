"""A bisection's request and answer, in the shape in which they are stored and printed as JSON."""

from datetime import UTC, datetime
from typing import Annotated, Any, Literal, get_args
from uuid import UUID, uuid4

from packaging.utils import canonicalize_name
from pydantic import BaseModel, Field, field_validator, model_validator

from runners.builds.build import Kind
from runners.repro.header import PatternText
from runners.results.result import Outcome
from service.checks.changes import Change
from service.checks.check import Direction

Rung = Literal["release", "nightly", "commit", "lines"]
RUNGS: tuple[Rung, ...] = get_args(Rung)
# What the guilty hunks do when laid into the other build: cure the bug, or cause it.
Proof = Literal["both", "cure", "cause"]
Layer = Literal["eager", "dynamo", "AOTAutograd", "Inductor"]


class Request(BaseModel, frozen=True):
    """Each field is the flag of that name."""

    good: str | None = None
    bad: str | None = None
    package: str = "torch"
    torch: str | None = None
    repo: str | None = Field(default=None, exclude=True)  # it may hold a password
    nightly_package: str | None = None
    until: Rung = "lines"
    skip: tuple[Rung, ...] = ()
    match: PatternText | None = None
    any_failure: bool = False
    steady: bool = False
    budget: Annotated[float, Field(gt=0, allow_inf_nan=False)] | None = None

    @classmethod
    def about(cls, change: Change) -> "Request":
        before, after = (end.conditions.build.version for end in (change.before, change.after))
        if change.direction is Direction.CHANGED:
            return cls(torch=f"{before},{after}")
        is_fix = change.direction is Direction.FIX
        return cls(good=after, bad=before) if is_fix else cls(good=before, bad=after)

    @field_validator("package", "nightly_package")
    @classmethod
    def _normal_name(cls, name: str | None) -> str | None:
        return None if name is None else canonicalize_name(name, validate=True)

    @model_validator(mode="after")
    def _consistent(self) -> "Request":
        if self.match is not None and self.any_failure:
            raise ValueError("--match and --any-failure exclude each other")
        if "release" in self.skip:
            raise ValueError("--skip release: the other rungs start from its range")
        if self.nightly_package and self.package == "torch":
            raise ValueError("--nightly-package goes with --package")
        return self


class Tested(BaseModel):
    """A build, and what the repro did on it."""

    version: str  # for a commit, its short hash
    kind: Kind
    commit: str | None
    outcome: Outcome
    signature: str | None
    graphs: int | None
    graph_breaks: int | None
    compiled_nothing: bool
    result_id: UUID
    runs: int
    failures: int

    @property
    def is_flaky(self) -> bool:
        return 0 < self.failures < self.runs

    @property
    def named(self) -> str:
        has_more = self.commit and self.kind is not Kind.COMMIT
        return f"{self.version} ({str(self.commit)[:8]})" if has_more else self.version

    @property
    def detail(self) -> str:
        said = "compiled no graph" if self.compiled_nothing else self.signature or ""
        runs = (
            f"{self.failures} of {self.runs} runs"
            if self.is_flaky
            else f"{self.runs} runs" * (self.runs > 1)
        )
        return "; ".join(filter(None, [runs, "" if said == self.outcome else said]))


class Suspect(BaseModel):
    commit: str
    title: str
    pull_request: int | None
    url: str | None
    branch: str  # "main", "old release" or "new release"
    revert: bool = False
    reverts: str | None = None
    reverted_by: str | None = None
    reland: bool = False
    wrote_lines: bool = False  # it changed the guilty lines
    revert_flips: bool | None = None  # whether reverting it flips the repro; None if not known

    @property
    def marks(self) -> list[str]:
        marks = [f"on the {self.branch}'s branch"] * (self.branch != "main")
        marks += [f"a revert of {self.reverts[:9]}" if self.reverts else "a revert"] * self.revert
        marks += ["a reland"] * self.reland
        marks += ["changed the guilty lines"] * self.wrote_lines
        if self.revert_flips is not None:
            marks.append(
                f"reverting it {'flips' if self.revert_flips else 'does not flip'} the repro"
            )
        return marks + ([f"reverted by {self.reverted_by[:9]}"] if self.reverted_by else [])


class Lines(BaseModel):
    """A hunk, at its place in the newer build. Where that only lacks lines, at the gap."""

    file: str
    start: int
    end: int
    function: str
    diff: str
    needed: bool = False  # it comes along only because a guilty hunk needs it


class Lead(BaseModel):
    """A place in the build with the bug that is worth a look. No run confirms it."""

    file: str
    line: int
    function: str
    why: str


class RungReport(BaseModel):
    rung: Rung
    status: Literal["done", "skipped"]
    reason: str | None = None
    before: str | None = None  # the range that it left
    after: str | None = None
    tested: list[Tested] = []
    runs: int | None = None  # of the lines rung, whose hybrids are no builds
    seconds: float | None = None


class Mark(BaseModel):
    position: int
    version: str
    outcome: Outcome
    result_id: UUID


class Step(BaseModel):
    """A rung while it runs, and afterwards. Its builds or hunks lie in a line, from 0 to `size`."""

    rung: Rung
    within: str  # the change of the release rung that it narrows
    status: Literal["running", "done", "skipped"] = "running"
    said: str = ""
    size: int = 0
    marks: list[Mark] = []
    left: list[tuple[int, int]] = []  # where the cause may still lie


class FoundChange(BaseModel):
    direction: Direction
    before: Tested
    after: Tested
    last_pass: str | None
    compare_url: str | None
    pin: str | None
    confidence: float  # that the passing end is no luck
    bug_is_new: bool = True  # whether `after` is the end with the bug that was followed
    flaky: bool = False
    other_bug: bool = False  # it lies in the range, but is not about the bug that was asked about
    layer: Layer | None = None
    moved: dict[str, tuple[str | None, str | None]] = {}  # what else differs between the ends
    commits: int | None = None  # how many the range holds
    notes: list[str] = []
    suspects: list[Suspect] = []
    lines: list[Lines] = []
    proof: Proof | None = None
    leads: list[Lead] = []
    rungs: list[RungReport] = []


class Bisection(BaseModel):
    id: UUID = Field(default_factory=uuid4)
    status: Literal["queued", "running", "done", "failed", "cancelled"] = "running"
    started: datetime = Field(default_factory=lambda: datetime.now(UTC))
    repro: str
    source: str = ""
    package: str = "torch"
    request: Request
    command: str = ""
    requirements: list[str] = []  # those of `--with`
    # It tells whether a later command may continue this one. It is salted with the id, because
    # the values of `--env` may be secrets.
    conditions_hash: str = ""
    setting: str = ""  # what was held fixed
    summary: str = ""
    changes: list[FoundChange] = []
    pin: str | None = None
    fixed: bool | None = None  # in the newest build; None where that is not known
    newest: list[Tested] = []
    notes: list[str] = []
    tested: list[Tested] = []  # the releases
    ladder: list[Step] = []

    @property
    def exit_status(self) -> int:
        return 0 if self.changes else 3

    def to_json(self) -> dict[str, Any]:
        return self.model_dump(mode="json")
