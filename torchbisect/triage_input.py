"""Turn what `triage` is given into a repro, and into what a report says about it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from torchbisect.engine.inputs.environments.requirements import with_requirement_files
from torchbisect.engine.inputs.issues import is_url
from torchbisect.engine.inputs.reports.blocks import Report, read_report
from torchbisect.engine.inputs.reports.cloned import NotClonedError, cloned_project
from torchbisect.engine.inputs.reports.draft import Draft, draft_own_script
from torchbisect.engine.inputs.reports.failed_tests import read_failures
from torchbisect.engine.inputs.reports.for_triage import draft_for_triage, without_script
from torchbisect.engine.inputs.reports.good_and_bad import Ends, good_and_bad
from torchbisect.engine.inputs.reports.recipe import read_recipe
from torchbisect.engine.inputs.reports.reported import Reported
from torchbisect.given import Given, as_name, read_input
from torchbisect.runners.common import machine
from torchbisect.runners.common.errors import BadInputError
from torchbisect.runners.common.progress import Progress
from torchbisect.runners.common.settings import load_settings
from torchbisect.runners.common.words import counted
from torchbisect.runners.options import RunOptions
from torchbisect.runners.projects.reading import split_extras
from torchbisect.runners.repro.header import parse_header
from torchbisect.runners.repro.repro import Repro, repro_from_files
from torchbisect.subject import Subject

_MOST_TESTS = 50


@dataclass(frozen=True)
class TriageInput:
    subject: Subject
    log: str | None = None  # of the project's tests
    block: str | None = None
    script: Path | None = None  # the user's own, for a report
    verdict_only: bool = False

    @property
    def called(self) -> str:
        return self.log or self.subject.called

    @property
    def flags(self) -> dict[str, str | bool | None]:
        project = self.subject.project if self.log else None
        script = str(self.script) if self.script else None
        flags = {"block": self.block, "repro": script, "project": project}
        return {**flags, "verdict_only": self.verdict_only or None}


@dataclass(frozen=True)
class ToTriage:
    repro: Repro
    ends: Ends = field(default_factory=Ends)  # the versions that its text names
    notes: Sequence[str] = ()
    report: Reported | None = None
    project: str | None = None  # the folder, where a report has led to one


def read_for_triage(asked: TriageInput, options: RunOptions, progress: Progress) -> ToTriage:
    read = _read(asked, replace(options, with_requirements=()), progress)
    (repro,) = with_requirement_files([read.repro], options.with_requirements, options.python)
    return replace(read, repro=repro)


def _read(asked: TriageInput, options: RunOptions, progress: Progress) -> ToTriage:
    subject, given = asked.subject, asked.called
    if asked.block is not None and (subject.project is not None or asked.script):
        raise BadInputError(
            "--block chooses code in a report, and does not go with a command or --repro"
        )
    is_text = subject.project is None and (is_url(given) or given == "-" or Path(given).is_file())
    if asked.script and (not is_text or given.endswith(".py")):
        raise BadInputError(f"--repro goes with a report, and {given} is none")
    if asked.log:
        return _failed_tests(subject, read_input(asked.log), options)
    if not is_text:
        return ToTriage(subject.load_one(options))
    source = read_input(given)
    if source.is_own_script:
        return _own_script(given, None, options)
    report = read_report(source.text, source.origin, source.title)
    if asked.script:
        read = _own_script(str(asked.script), report, options)
        reported = Reported.of(report, read.ends).model_copy(update={"has_users_script": True})
        read = replace(read, report=reported)
    elif not asked.block and (cloned := _clone(source, report, progress)):
        read = cloned
    else:
        portable = options.device == "cpu" or not machine.gpus()
        draft = draft_for_triage(
            source.text,
            source.origin,
            block=asked.block,
            portable=portable,
            provenance=source.provenance,
        )
        read = _of_draft(source, draft)
    assert read.report
    return replace(read, report=read.report.model_copy(update={"date": source.date}))


def _of_draft(source: Given, draft: Draft) -> ToTriage:
    others = source.files_beside(draft.source)
    repro = repro_from_files(as_name(source.stem), draft.source.encode(), others)
    return ToTriage(repro, draft.ends, draft.notes, draft.reported)


def _own_script(path: str, report: Report | None, options: RunOptions) -> ToTriage:
    own = Subject([path]).load_one(options)
    draft = draft_own_script(own.source, path, Path(path).parent, report)
    if parse_header(draft.source, path) == own.header:
        return ToTriage(own, draft.ends, draft.notes)
    read = _of_draft(Given(own.source, path, own.name, path=own.path), draft)
    return replace(read, repro=replace(read.repro, logins=own.logins))


def _clone(source: Given, report: Report, progress: Progress) -> ToTriage | None:
    """Returns None unless the report starts a file of a repository, and no code of its own."""
    recipe = read_recipe(report)
    if not (recipe.clone and recipe.commands):
        return None
    if report.blocks and "pytest" not in recipe.commands[0]:
        return None
    try:
        project, place = cloned_project(
            recipe, str(source.provenance.stranger), load_settings(), progress
        )
    except NotClonedError as why:
        if report.blocks:
            return None
        lacks = "The report's repository was not cloned."
        return _of_draft(source, without_script(report, lacks, str(why)))
    ends = good_and_bad(report, ())
    reported = Reported.of(report, ends).model_copy(update={"skipped": recipe.skipped})
    return ToTriage(project, ends, [f"changed: Cloned {recipe.clone}."], reported, place)


def _failed_tests(subject: Subject, log: Given, options: RunOptions) -> ToTriage:
    assert subject.project is not None
    if subject.command or subject.test:
        raise BadInputError(
            f"{log.origin} names the tests, so it goes with no command and no --test"
        )
    folder = Path(split_extras(subject.project)[0]).expanduser()
    tests, text = read_failures(log.text, log.origin, folder)
    notes = [f"changed: Took {counted(len(tests[:_MOST_TESTS]), 'failed test')} from {log.origin}."]
    outputs = [log.path] if log.path else []
    project = replace(subject, command=["pytest", *tests[:_MOST_TESTS]], outputs=outputs)
    reported = Reported.of(Report([], text), Ends())
    return ToTriage(project.load_one(options), Ends(), notes, reported, subject.project)
