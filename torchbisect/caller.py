"""Call a command for the command line or for Python: read its inputs, and write its files."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeVar

from torchbisect import outputs
from torchbisect.engine.answers.triage import Triage
from torchbisect.engine.bisect.answer import Bisection
from torchbisect.engine.bisect.command import Command
from torchbisect.engine.bisect.request import Request
from torchbisect.engine.bisect.setup import require_ends
from torchbisect.engine.commands.bisect import bisect
from torchbisect.engine.commands.matrix import matrix
from torchbisect.engine.commands.shrink import shrink
from torchbisect.engine.commands.triage import guess_from, triage, with_any_check
from torchbisect.engine.commands.workaround import workaround
from torchbisect.engine.inputs.environments.reading import snapshot_text
from torchbisect.engine.matrix.grid import Grid
from torchbisect.engine.shrink.answer import Shrunk
from torchbisect.engine.store.names import file_origin, named
from torchbisect.engine.store.store import Store
from torchbisect.engine.trials.budget import Budget
from torchbisect.engine.trials.session import Session
from torchbisect.engine.workaround.answer import Workarounds
from torchbisect.remote import Remote
from torchbisect.runners.common.errors import BadInputError, explaining_os_errors
from torchbisect.runners.common.progress import Progress
from torchbisect.runners.common.settings import load_settings
from torchbisect.runners.options import RunOptions
from torchbisect.runners.pipeline.pipeline import consent_lacking, open_pipeline
from torchbisect.runners.repro.corpus import revision_in_corpus
from torchbisect.runners.repro.repro import Repro
from torchbisect.subject import Subject
from torchbisect.triage_folder import TriageFolder
from torchbisect.triage_input import TriageInput, read_for_triage

Found = TypeVar("Found", bound=Shrunk | Workarounds | Triage)


@dataclass(frozen=True)
class Caller:
    options: RunOptions
    server: str | None = None
    progress: Progress = field(default_factory=Progress)
    on_finding: Callable[[object], None] = lambda _answer: None
    # It decides whether a stranger's code may run in a weak sandbox, or in none.
    ask: Callable[[Repro], bool] | None = None

    def __post_init__(self) -> None:
        if self.server is not None and self.options.image:
            raise BadInputError("an image does not go with --server, which runs published builds")

    def matrix(self, subject: Subject, torch: str | None, baseline: str | None) -> Grid:
        if self.server is not None and self.options.interpreter:
            raise BadInputError(
                "--interpreter does not go with --server, which keeps published builds"
            )
        repros = subject.load(self.options, self.server)
        names = subject.names if subject.project is None else [subject.project]
        with self._session(repros) as session:
            repros = self._named(session, repros)
            if self.server is None:
                return matrix(session, repros, names, torch, baseline)
            remote = Remote(self.server, session.pipeline.settings, self.progress)
            remote.upload(repros[0], [])  # so that a wrong token is reported before the runs
            grid = matrix(session, repros, names, torch, baseline)
            remote.upload_grid(session.store, repros, grid)
            return grid

    def bisect(self, subject: Subject, request: Request) -> Bisection:
        require_ends(request, self.options, "bisect")
        texts = None
        if request.good_env and request.bad_env:
            with explaining_os_errors():
                texts = snapshot_text(request.good_env), snapshot_text(request.bad_env)
        repro = self._repro(subject)
        if self.server is not None:
            return self._remote().bisect(repro, subject.called, request, self.options, texts)
        assert repro
        with self._session([repro]) as session:
            (repro,) = self._named(session, [repro])
            return bisect(session, Command(repro, subject.called, request, environments=texts))

    def shrink(self, subject: Subject, request: Request, out: Path | None) -> Shrunk:
        def write(found: Shrunk) -> None:
            """A file that the user has not named is written only once, at the end."""
            if not found.source or (out is None and found.status == "running"):
                return
            stem = outputs.stem_of(repro.name if repro else subject.called)
            path = out or outputs.unused_file(f"{stem}_small", found.source)
            outputs.write(path, found.source)
            found.path = str(path)

        require_ends(request, self.options, "shrink")
        repro = self._repro(subject, out)
        return self._writing(Shrunk, write)._search(shrink, Shrunk, subject, repro, request, out)

    def workaround(self, subject: Subject, request: Request, out: Path | None) -> Workarounds:
        def write(found: Workarounds) -> None:
            if out and found.workarounds:
                outputs.write(out, outputs.text_of(found.workarounds[0]))
                found.path = str(out)

        require_ends(request, self.options, "workaround")
        repro, caller = self._repro(subject, out), self._writing(Workarounds, write)
        return caller._search(workaround, Workarounds, subject, repro, request, out)

    def triage(self, asked: TriageInput, request: Request, out: Path | None) -> Triage:
        require_ends(request, self.options, "triage")
        given = asked.called
        if asked.verdict_only:
            request = request.model_copy(update={"until": "release"})
        with explaining_os_errors():
            read = read_for_triage(asked, self.options, self.progress)
            has_repro = not (read.report and read.report.lacks)
            folder = TriageFolder(out, read.repro, Path(read.project or given), has_repro=has_repro)
        for note in read.notes:  # the user must see them before being asked
            self.progress.notice(note)
        repro, is_piped = read.repro, given == "-"
        is_saved = read.report is not None and not repro.project
        command = Command(
            repro,
            str(folder.repro_path) if is_saved else read.project or given,
            request,
            guess=None if self.options.existing else guess_from(read.ends, request),
            given=str(folder.repro_path) if is_piped and is_saved else given,
            own_flags={"out": str(folder.path), **({} if is_piped else asked.flags)},
            report=read.report,
            verdict_only=asked.verdict_only,
        )
        options = with_any_check(self.options, repro, request)
        caller = replace(self._writing(Triage, folder.write_findings), options=options)
        with caller._session([repro]) as session:
            folder.write_repro()
            origin = file_origin(Path(given)) if Path(given).is_file() else None
            (repro,) = self._named(session, [repro], origin)
            return triage(session, replace(command, repro=repro))

    def _search(
        self,
        run: Callable[[Session, Command], Found],
        kind: type[Found],
        subject: Subject,
        repro: Repro | None,
        request: Request,
        out: Path | None,
    ) -> Found:
        flags = {"out": str(out) if out else None}
        if self.server is not None:
            return self._remote().search(kind, repro, subject.called, request, self.options, flags)
        assert repro
        with self._session([repro]) as session:
            (repro,) = self._named(session, [repro])
            return run(session, Command(repro, subject.called, request, own_flags=flags))

    def _writing(self, kind: type[Found], write: Callable[[Found], None]) -> "Caller":
        """Return a caller that writes each finding of this kind, before it passes it on."""

        def on_finding(answer: object) -> None:
            if isinstance(answer, kind):
                write(answer)
            self.on_finding(answer)

        return replace(self, on_finding=on_finding)

    def _repro(self, subject: Subject, out: Path | None = None) -> Repro | None:
        """Load the repro, and check `out`. None stands for a repro that only the service has."""
        is_remote = self.server is not None and subject.is_only_a_name
        repro = None if is_remote else subject.load_one(self.options, self.server)
        outputs.require_writable(out, repro, subject.project)
        return repro

    def _named(
        self, session: Session, repros: Sequence[Repro], report: str | None = None
    ) -> list[Repro]:
        """`report` is the origin of a repro that has no file of its own."""
        stored = []
        for repro in repros:
            if repro.project:
                stored.append(repro)
                continue
            origin = file_origin(repro.path) if repro.path else report or repro.revision
            in_corpus = revision_in_corpus(repro.name, session.pipeline.settings.corpus)
            stored.append(named(session.store.repros, repro, origin, in_corpus))
            if stored[-1].name != repro.name:
                self.progress.notice(
                    f"Another script is named {repro.name}, so this one is {stored[-1].name}."
                )
        return stored

    def _remote(self) -> Remote:
        assert self.server is not None
        return Remote(self.server, load_settings(), self.progress, self.on_finding)

    @contextmanager
    def _session(self, repros: Sequence[Repro]) -> Iterator[Session]:
        settings, options = load_settings(), self.options
        budget = Budget(options.time_limit, self.progress)
        with explaining_os_errors(), ExitStack() as held:
            pipeline = held.enter_context(
                open_pipeline(settings, options, self.progress, repros, is_local=True)
            )
            for repro in repros:
                if self.ask and consent_lacking(pipeline, repro) and self.ask(repro):
                    agreed = replace(options, yes=True)
                    pipeline = held.enter_context(pipeline.with_options(agreed, repros))
                    budget = Budget(options.time_limit, self.progress)  # reading it was no work
                if why := consent_lacking(pipeline, repro):
                    raise BadInputError(why)
            session = Session(pipeline, held.enter_context(Store(settings)), budget)
            yield session.handling_findings(self.on_finding)
