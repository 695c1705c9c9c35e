"""The answer of a bisection, in the shape in which it is stored and printed as JSON."""

import datetime as dt
from typing import Literal
from uuid import UUID

from packaging.version import Version
from pydantic import BaseModel, Field, computed_field

from torchbisect.engine.bisect.causes import (
    FileEdit,
    Lead,
    Library,
    Lines,
    Operator,
    Proof,
    PullRequest,
    Stage,
    Suspect,
)
from torchbisect.engine.bisect.command_lines import Invocation, command_line, resume_line
from torchbisect.engine.bisect.headline import headline
from torchbisect.engine.bisect.request import Reference, Request, Rung
from torchbisect.engine.checks.check import CheckName, Direction
from torchbisect.engine.checks.output.series import Series
from torchbisect.engine.search.verdict import Verdict
from torchbisect.engine.trials.answer import Answer, Status
from torchbisect.engine.trials.budget import Stop
from torchbisect.runners.builds.build import Kind
from torchbisect.runners.results.result import Outcome

Layer = Literal["eager", "dynamo", "AOTAutograd", "Inductor"]


class TestedImage(BaseModel):
    """One of the user's own images."""

    name: str
    id: str
    torch: str | None  # its version in full; null if the image has none that can be used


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
    cached: bool = False  # the result is from an earlier command
    runs: int
    failures: int
    verdict: Verdict
    seen: str = ""  # what a check of output, time or memory saw, in words
    values: list[float] = []  # of each run, for a check of time or memory
    position: int | None = None  # in the ladder: its place in the rung's line of builds
    image: TestedImage | None = None  # in which it ran

    @property
    def is_flaky(self) -> bool:
        return 0 < self.failures < self.runs

    @property
    def error(self) -> str | None:
        """Why it could not be set up."""
        return self.signature if self.outcome is Outcome.ERROR else None

    @property
    def named(self) -> str:
        shows_commit = self.commit and self.kind is not Kind.COMMIT
        return f"{self.version} ({str(self.commit)[:8]})" if shows_commit else self.version

    @property
    def detail(self) -> str:
        reason = "compiled no graph" if self.compiled_nothing else self.signature or ""
        reason = self.seen or reason
        runs = f"{self.runs} runs" if self.runs > 1 else ""
        if self.is_flaky:
            runs = f"{self.failures} of {self.runs} runs"
        return "; ".join(filter(None, [runs, "" if reason == self.outcome else reason]))


class RungReport(BaseModel):
    """A rung while it runs, and afterwards."""

    rung: Rung
    status: Literal["running", "done", "skipped"] = "running"
    reason: str | None = None
    before: str | None = None  # the range after this rung
    after: str | None = None
    tested: list[Tested] = []
    runs: int | None = None  # set for the rungs from `library` on, which test no builds
    seconds: float | None = None
    stopped: Stop | None = None  # if its budget ended
    fault: str | None = None  # why some of its trials could not run, such as a full disk
    confidence: float | None = None  # of the release rung, where the repro is flaky
    # These are set in the ladder, where a rung's builds or hunks lie in a line from 0 to `size`.
    within: str = ""  # the change of the release rung that it narrows
    size: int = 0
    left: list[tuple[int, int]] = []  # the ranges of positions that may still hold the cause


class MovedPackage(BaseModel):
    """A package's versions on the good and on the bad side. Null where a side lacks it."""

    name: str  # or `python`
    before: str | None
    after: str | None
    tied_to: list[
        str
    ] = []  # the rest of its group: no run told them apart, so any may be the cause


class FoundChange(BaseModel):
    # These two are set only in an answer that covers several packages or tests.
    package: str | None = None
    repro: str | None = None
    direction: Direction
    before: Tested
    after: Tested
    last_pass: str | None
    compare_url: str | None
    pin: str | None
    confidence: float  # the probability that the good end does not have the bug
    bug_is_new: bool = True  # whether `after` is the end with the bug that was followed
    flaky: bool = False
    check: CheckName = "exit"
    difference: str | None = None  # the printed lines that differ, as a diff
    series: list[Series] = []  # the first few that differ, such as a loss for each epoch
    quantity: str | None = None  # what `ratio` compares, such as "run time"
    ratio: float | None = None  # after over before
    interval: tuple[float, float] | None = None  # of the ratio, at 99%
    values: tuple[float, float] | None = None  # before and after, in seconds or bytes
    other_bug: bool = False  # it lies in the range, but is not about the bug that was asked about
    is_read: bool = False  # in the wheels; nothing was run
    reference: Reference | None = None  # if set, `before` is that side of the build `after`
    layer: Layer | None = None
    stage: Stage | None = None
    moved: dict[str, tuple[str | None, str | None]] = {}  # what else differs between the ends
    commits: int | None = None  # how many the range holds
    untested: list[str] = []  # the releases inside the range
    notes: list[str] = []
    suspects: list[Suspect] = []
    pull_request: PullRequest | None = None
    unread: list[str] = []  # what GitHub did not answer, and why
    libraries: list[
        Library
    ] = []  # the dependencies whose swap flips the repro; several are a group
    library_proof: Proof | None = None
    libraries_need_the_build: bool = False  # the good build has no bug with the bad libraries
    lines: list[Lines] = []
    proof: Proof | None = None
    # Ways to undo the bug with the guilty lines, for `workaround` to try.
    cures: list[list[FileEdit]] = []
    lines_unfinished: bool = False  # the budget ended, so `lines` may be too many, or none
    compiler_step: str | None = None  # the part and the name of `stage`, in words
    leads: list[Lead] = []
    operators: list[Operator] = []
    rungs: list[RungReport] = []
    finished: bool = True  # False while later rungs may still narrow it

    @property
    def is_whole(self) -> bool:
        """Whether every rung has done all that it can."""
        is_cut_short = self.lines_unfinished or self.unread or any(r.stopped for r in self.rungs)
        return self.finished and not (is_cut_short or self.fault)

    @property
    def has_proven_cause(self) -> bool:
        """Whether runs have shown its cause in two ways, which chance could hardly do."""
        has_lines = self.proof == "both" and not self.lines_unfinished
        has_operator = any(op.confirmed and op.proof in ("swap", "error") for op in self.operators)
        return has_lines or has_operator

    @property
    def fault(self) -> str | None:
        """Why some of its runs could not be made. That may have been repaired since."""
        errors = (each.error for rung in self.rungs for each in rung.tested)
        return next(filter(None, [*(rung.fault for rung in self.rungs), *errors]), None)

    @property
    def releases(self) -> tuple[Tested, Tested]:
        """The two releases around the change, older first. `before` and `after` may be closer."""
        old, new = self.rungs[0].tested
        return old, new

    @property
    def bad(self) -> Tested:
        return self.after if self.bug_is_new else self.before

    @property
    def good(self) -> Tested:
        return self.before if self.bug_is_new else self.after


class Bisection(Answer):
    status: Status = "running"
    started: dt.datetime = Field(default_factory=lambda: dt.datetime.now(dt.UTC))
    repro: str
    source: str = ""
    package: str = "torch"
    request: Request
    invocation: Invocation = Invocation()
    command: str = ""  # the one that repeats it
    requirements: list[str] = []  # those of `--with`
    # This tells whether a later command may continue this one. It is salted with the id, because
    # the values of `--env` may be secrets.
    conditions_hash: str = ""
    setting: str = ""  # what all runs had in common: Python, device and runner
    check: CheckName = "exit"  # the one that it followed
    quantity: str | None = None  # that of the `values` in `tested`
    compared: list[str] = []  # "exit", streams, files and other checks
    not_compared: list[str] = []  # parts of the output, each with the reason
    tolerance: str | None = None  # between two sides of one build: what counted as rounding
    conclusion: str = ""  # what the search saw in all, or why it failed
    packages: list[MovedPackage] = []  # of two environments: those that make the difference
    package_runs: int | None = None  # how many runs it took to find those
    changes: list[FoundChange] = []
    pin: str | None = None
    fixed: bool | None = None  # in the newest build; None where that is not known
    fixed_in: str | None = None  # the first release that works after the last one with the bug
    fix_command: str | None = None  # the bisection that finds that fix
    fixed_after: str | None = None  # the release before `fixed_in`, where `fix_command` starts
    newest: list[Tested] = []
    notes: list[str] = []
    pin_notes: list[str] = []  # those of `notes` that say how far the pin was tested
    tested: list[Tested] = []  # the releases
    ladder: list[RungReport] = []
    parts: list[UUID] = []  # the bisections of single packages or tests that make up this one
    outages: list[str] = []  # what went wrong with indexes meanwhile; such an answer is not reused
    awaits_fix: bool = Field(default=False, exclude=True)  # `triage` has no verdict until then
    builds_hash: str = ""  # of the builds that were published; it tells when a new one is out

    @computed_field  # type: ignore[prop-decorator]
    @property
    def summary(self) -> str:
        """The first line of the answer."""
        return headline(self)

    @property
    def exit_status(self) -> int:
        return 0 if self.changes or self.packages else 3

    @property
    def shows_a_bug(self) -> bool:
        return bool(self.changes) or any(each.outcome.is_failure for each in self.tested)

    @property
    def judged(self) -> dict[Version, Verdict]:
        """The verdicts of `tested` and `newest`, oldest first, without the unknown ones."""
        builds = [*self.tested, *self.newest]
        verdicts = {Version(each.version): each.verdict for each in builds}
        return {v: verdicts[v] for v in sorted(verdicts) if verdicts[v] is not Verdict.UNKNOWN}

    @property
    def newest_verdict(self) -> Verdict:
        return next(reversed(self.judged.values()), Verdict.UNKNOWN)

    @property
    def is_whole(self) -> bool:
        """Whether asking again could add nothing to it."""
        is_cut_short = self.status != "done" or self.stopped or self.outages or self.fault
        return not is_cut_short and all(change.is_whole for change in self.changes)

    @property
    def fault(self) -> str | None:
        """Why some of its runs could not be made. That may have been repaired since."""
        errors = [each.error for each in (*self.tested, *self.newest)]
        return next(filter(None, [*errors, *(change.fault for change in self.changes)]), None)

    @property
    def evidence(self) -> list[Tested]:
        """Every build on whose result the answer rests."""
        rungs = [*self.ladder, *(rung for change in self.changes for rung in change.rungs)]
        return [*self.tested, *self.newest, *(each for rung in rungs for each in rung.tested)]

    def repeat_as(self, invocation: Invocation, request: Request) -> None:
        """Set how it was called, and write the commands that follow from that."""
        self.invocation, self.request = invocation, request
        self.command = command_line("bisect", invocation, request)
        if self.status != "done" or self.stopped:
            self.resume = resume_line("bisect", invocation, request)
        if self.fixed_after:
            ends = request.model_copy(update={"bad": self.fixed_after, "good": self.fixed_in})
            self.fix_command = command_line("bisect", invocation, ends)
