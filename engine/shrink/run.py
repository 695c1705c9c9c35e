"""`shrink` from start to end."""

import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from torchbisect.engine.bisect.pair import BAD, GOOD, Pair, open_pair, require_both_ends
from torchbisect.engine.bisect.request import Request
from torchbisect.engine.inputs.scripts.from_project import as_scripts
from torchbisect.engine.shrink import classes, downloads, expressions, inlining, statements
from torchbisect.engine.shrink.annotations import without_annotations
from torchbisect.engine.shrink.answer import Shrunk
from torchbisect.engine.shrink.confirmation import Confirmation, Confirmed
from torchbisect.engine.shrink.dependencies import libraries_of, with_library_code
from torchbisect.engine.shrink.judges import Judge, make_judge
from torchbisect.engine.shrink.one_call import one_call
from torchbisect.engine.shrink.program import Program, tidied
from torchbisect.engine.shrink.script import formatted, lines_of_code, with_header
from torchbisect.engine.shrink.search import ALL, OutOfTimeError, Search
from torchbisect.engine.shrink.trials import Trials
from torchbisect.engine.shrink.values import KnownValues
from torchbisect.engine.store.store import Store
from torchbisect.engine.trials.session import Session
from torchbisect.runners.common.errors import BadInputError, TorchbisectError
from torchbisect.runners.common.hashing import content_hash
from torchbisect.runners.common.json_files import JsonFiles
from torchbisect.runners.common.parallel import thread_pool
from torchbisect.runners.common.scratch import scratch_folder
from torchbisect.runners.common.text import parse
from torchbisect.runners.common.trust import Trust
from torchbisect.runners.common.words import counted
from torchbisect.runners.failures.noise import printable
from torchbisect.runners.pipeline.pipeline import consent_lacking
from torchbisect.runners.repro.repro import Repro

DEFAULT_BUDGET = 480
MOST_LINES = 5000
_SECONDS_BETWEEN_SAVES = 1
_SHORT_ENOUGH = 8  # lines, without the assertion


@dataclass(frozen=True)
class _Saved:
    text: str
    finished: bool


def run_shrink(
    session: Session,
    repro: Repro,
    request: Request,
    on_best: Callable[[str], None] = lambda _source: None,
) -> Shrunk:
    """`on_best` gets the best script so far, which no cold run has confirmed yet."""
    require_both_ends(request, "shrink")
    scripts = as_scripts(repro)
    if lines_of_code(scripts[0].source) > MOST_LINES:
        raise TorchbisectError(f"{repro.name} has over {MOST_LINES} lines, which is the limit")
    if why := consent_lacking(session.pipeline, repro.as_candidate()):
        raise BadInputError(why)
    started = time.monotonic()
    with open_pair(session, repro, request) as pair, scratch_folder() as folder:
        shrinker = _Shrinker(pair, session.store, on_best, folder)
        with session.progress.step(f"shrink {repro.name}") as detail:
            deadline = time.monotonic() + (request.budget or DEFAULT_BUDGET)
            history, finished = shrinker.search(scripts, deadline, detail)
        with session.progress.step("confirm the small repro in new interpreters"):
            confirmed = shrinker.confirm(history)
        notes = list(_notes(confirmed, shrinker.trials, finished=finished))
    script, bad = confirmed.script, confirmed.results[BAD]
    return Shrunk(
        source=script.source,
        lines_before=lines_of_code(shrinker.trials.script.source),
        lines_after=lines_of_code(script.source),
        dependencies=script.header.dependencies,
        package=request.package,
        good=pair.name(GOOD),
        bad=pair.name(BAD),
        check=pair.check.name,
        error=bad.signature,
        good_error=confirmed.results[GOOD].signature,
        log=printable(bad.log),
        finished=finished,
        runs=shrinker.trials.count,
        seconds=round(time.monotonic() - started, 1),
        notes=notes,
    )


class _Shrinker:
    # `search` sets these.
    trials: Trials
    _judge: Judge

    def __init__(
        self, pair: Pair, store: Store, on_best: Callable[[str], None], folder: Path
    ) -> None:
        """`folder` is for what the original downloads."""
        self._folder = folder
        self._pair = pair
        self._store = store
        self._on_best = on_best
        self._pipeline = pair.runs.pipeline
        self._saved = JsonFiles(self._pipeline.settings.home / "shrinks", _Saved)
        places = [(c.build_key, c.device, c.variables_hash, c.timeout) for c in pair.conditions]
        self._key = content_hash(
            pair.runs.repro.name, pair.runs.repro.revision, pair.check.name, places
        )
        self._last_saved = 0.0

    def search(
        self, scripts: list[Repro], deadline: float, detail: Callable[[str], None]
    ) -> tuple[list[Program], bool]:
        """Return the programs that had the bug, the smallest last, and whether it finished."""
        first, finished = self._start(scripts)
        if finished:
            return [first], True

        def on_progress(program: Program) -> None:
            detail(f"{counted(lines_of_code(program.text), 'line')} after {self.trials.count} runs")
            self._saved.put(self._key, _Saved(program.text, finished=False))
            if time.monotonic() > self._last_saved + _SECONDS_BETWEEN_SAVES:
                self._last_saved, script = time.monotonic(), self.trials.script
                text, also = formatted(program.text), {"files": script.header.options.files}
                self._on_best(with_header(text, script.header.dependencies, script, also))

        workers = self.trials.workers
        with thread_pool(workers, self._pipeline.progress) as pool, suppress(OutOfTimeError):
            search = Search(first, self._judge, pool, workers, deadline, on_progress)
            # Each test of a cost takes several runs, one at a time, so the large step comes first.
            if self._pair.check.baseline:
                self._try_one_call(search, deadline)
            _reduce(search, self.trials)
            if not self._pair.check.baseline:
                self._try_one_call(search, deadline)
            finished = True
        self._saved.put(self._key, _Saved(search.best.text, finished))
        return search.history, finished

    def _try_one_call(self, search: Search, deadline: float) -> None:
        """A script of torch's own operators is harder to read, so it must be clearly shorter."""
        best, left = search.best, deadline - time.monotonic()
        lines = lines_of_code(formatted(best.text))
        if lines <= _SHORT_ENOUGH or left <= 0 or "torch.compile" in best.text:
            return
        program = one_call(self._pair, self._store, left)
        if program and lines_of_code(formatted(program.text)) < lines - 2:
            if started := self._judge.start(program):
                search.history.append(started)
                _reduce(search, self.trials)
            else:
                self._judge.start(best)

    def _start(self, scripts: list[Repro]) -> tuple[Program, bool]:
        """Find a first program that has the bug: the best of an earlier call, or the original."""
        if found := self._start_with(scripts, None):
            return found
        repro = self._pair.runs.repro
        if repro.trust is Trust.OWN:
            for folder in downloads.sets_of_downloads(self._pair, scripts[0], self._folder):
                if found := self._start_with(scripts, folder):
                    return found
        how = "as a script without pytest" if repro.project else "once it is seeded and reformatted"
        why = self.trials.last_error or f"it does not show the bug {how}"
        raise TorchbisectError(f"{repro.name} cannot be shrunk: {why}")

    def _start_with(self, scripts: list[Repro], files: Path | None) -> tuple[Program, bool] | None:
        saved = None if self._pipeline.options.fresh else self._saved.get(self._key)
        for warm in dict.fromkeys([self._pair.runs.may_be_warm, False]):
            for script in scripts:
                self.trials = Trials(self._pair, script, files, warm=warm)
                self._judge = make_judge(self.trials)
                if saved and (program := self._judge.start(Program(parse(saved.text)))):
                    self._pipeline.progress.say("Going on from the best script of an earlier call.")
                    return program, saved.finished
                tree = parse(script.source)
                for each in (without_annotations(tidied(tree)), tree):
                    if program := self._judge.start(Program(each)):
                        return program, False
        return None

    def confirm(self, history: list[Program]) -> Confirmed:
        """If a warm run has misled the search, go back through ever larger programs."""
        confirmation, back = Confirmation(self.trials, self._judge), 1
        while True:
            program = history[-min(back, len(history))]
            if confirmed := confirmation.confirm(program):
                return confirmed
            self._saved.path(self._key).unlink(missing_ok=True)
            if back >= len(history):
                raise TorchbisectError(
                    "no smaller script shows the bug in a new interpreter. The repro may be flaky, "
                    "or need --cold."
                )
            back *= 4
            self._judge.start(history[-min(back, len(history))])


def _reduce(search: Search, trials: Trials) -> None:
    """Edits that have failed are left out until nothing else helps, and then tried once more."""
    tried_libraries: set[str] = set()
    is_thorough = True
    while True:
        steps = len(search.history)
        _one_round(search, trials, tried_libraries)
        if len(search.history) == steps and is_thorough:
            return
        if is_thorough := len(search.history) == steps:
            search.failed.clear()


def _one_round(search: Search, trials: Trials, tried_libraries: set[str]) -> None:
    steps = len(search.history)
    search.apply(statements.likely_unneeded, ALL)
    search.apply(expressions.simpler_backends, may_grow=True)
    while packages := sorted(libraries_of(search.best, trials.pair) - tried_libraries - {"numpy"}):
        tried_libraries.add(packages[0])
        search.apply(statements.deletions, 4)
        if any(map(search.take, with_library_code(search.best, packages[0], trials))):
            search.apply(statements.likely_unneeded, ALL)
    values = KnownValues(trials, search.best)
    search.apply(values.never_run, ALL)
    search.apply(values.literals)
    search.apply(statements.deletions, 4)
    search.apply(statements.unwrappings, 2)
    search.apply(inlining.inlined_functions, 4)
    search.apply(classes.dissolved_classes)
    search.apply(inlining.inlined_functions, 4)
    search.apply(partial(expressions.simplifications, are_alike=values.are_alike), 2)
    search.apply(inlining.inlined_variables, 4)
    if len(search.history) == steps:  # until then, most numbers may still go altogether
        search.apply(expressions.smaller_numbers)
        search.apply(inlining.lambdas)
        search.apply(inlining.plainer_names, 4)


def _notes(confirmed: Confirmed, trials: Trials, *, finished: bool) -> Iterator[str]:
    header, pair = confirmed.script.header, trials.pair
    if trials.downloads:
        yield (
            "It was checked with no network, and with these files that the original left: "
            f"{downloads.describe(trials.downloads)}."
        )
    if not finished:
        yield "The budget ended, so it may shrink further. The same command goes on from there."
    if files := header.options.files:
        yield f"It still needs these files of the original beside it: {', '.join(files)}."
    if not confirmed.has_assertion:
        yield "No assertion was found that holds on the good build alone."
    elif pair.check.name in ("time", "memory"):
        yield "The limit in its assertion lies between the costs of the two builds on this machine."
