"""What a front end asks of `bisect`, `shrink`, `workaround` or `triage`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from uuid import UUID

from torchbisect.engine.bisect.command_lines import Invocation, flags_of, resume_line
from torchbisect.engine.bisect.request import Request
from torchbisect.engine.inputs.reports.reported import Reported
from torchbisect.runners.options import RunOptions
from torchbisect.runners.repro.repro import Repro


@dataclass(frozen=True)
class Command:
    """The options of its runs are those of the session."""

    repro: Repro
    called: str  # how the user named the repro
    request: Request
    job_id: UUID | None = None  # the answer of a job has the job's id
    environments: tuple[str, str] | None = None  # the texts of `good_env` and `bad_env`
    guess: Request | None = None  # with the versions that a report names; `triage` tries it first
    bisection_id: UUID | None = None  # a finished bisection to go on from
    notes: Sequence[str] = ()  # what was changed and guessed to make a repro of a report
    given: str | None = None  # the report, where `called` is the repro that was made of it
    own_flags: Mapping[str, str | bool | None] = field(default_factory=dict)  # such as `out`
    # An outage that widens the answer is then an error, since the caller will ask again.
    will_be_repeated: bool = False
    report: Reported | None = None  # for `triage`, unless it has only the user's own code
    verdict_only: bool = False  # `triage` then neither shrinks nor looks for a workaround
    looks_for_fix_first: bool = False  # before the cause, since a verdict depends on it

    def step(self, request: Request, repro: Repro | None = None) -> "Command":
        """Return the command of one search inside this one."""
        return Command(
            repro or self.repro, self.called, request, will_be_repeated=self.will_be_repeated
        )

    def invocation(self, options: RunOptions) -> Invocation:
        flags = {**flags_of(self.request, options), **self.own_flags}
        invocation = Invocation.of(self.repro, [self.given or self.called], flags)
        if self.report and self.given:  # it names the command itself
            return invocation.model_copy(update={"project_command": None})
        return invocation

    def resume_line(self, verb: str, options: RunOptions) -> str:
        return resume_line(verb, self.invocation(options), self.request)
