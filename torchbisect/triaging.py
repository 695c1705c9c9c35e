"""`triage` as a Python function: from a report, a URL or a repro to a folder to send upstream."""

import os
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Unpack

from torchbisect import outputs
from torchbisect.calls import Ask, BisectOptions, load_one, open_run, split_options
from torchbisect.engine.answers.triage import Triage
from torchbisect.engine.bisect.request import Request
from torchbisect.engine.bisect.run import stored_or_new_bisection
from torchbisect.engine.commands.triage import guess_from, run_triage, with_any_check
from torchbisect.engine.inputs.issues import is_url
from torchbisect.engine.inputs.reports.draft import draft_own_script
from torchbisect.engine.inputs.reports.good_and_bad import Ends
from torchbisect.given import as_name, read_input
from torchbisect.runners.common import machine
from torchbisect.runners.common.errors import BadInputError, explaining_os_errors
from torchbisect.runners.common.progress import Progress
from torchbisect.runners.options import RunOptions
from torchbisect.runners.repro.header import parse_header
from torchbisect.runners.repro.repro import Repro, repro_from_files
from torchbisect.subject import ReproName, Subject

_REPRO, _SMALL, _WORKAROUND, _ISSUE = "repro.py", "small_repro.py", "workaround.py", "issue.md"


def triage(
    given: ReproName,
    *,
    out: ReproName | None = None,
    block: str | None = None,
    **options: Unpack[BisectOptions],
) -> Triage:
    """Bisect, shrink and find a workaround, and write a folder with a report for upstream.

    Code from a report or a URL needs `yes` unless a container or namespaces keep it in.
    """
    request, run_options = split_options(options)
    folder = outputs.as_path(out)
    return watched_triage(os.fspath(given), request, run_options, Progress(), folder, block, None)


def watched_triage(
    given: str,
    request: Request,
    options: RunOptions,
    progress: Progress,
    out: Path | None,
    block: str | None,
    ask: Ask | None,
) -> Triage:
    with explaining_os_errors():
        repro, ends, is_drafted = _read(given, block, options, progress)
        folder = out or outputs.unused_folder(f"{outputs.stem_of(repro)}_triage")
        files = {_REPRO: repro.source.encode(), **dict(list(repro.files.items())[1:])}
        _require_usable(folder, files, repro, Path(given))
    options, guess = with_any_check(options, repro, request), guess_from(ends, request)
    guess = None if options.interpreter else guess
    with open_run(options, progress, [repro], ask) as session:
        session.store.repros.keep(repro)
        is_same_repro = (folder / _REPRO).is_file() and (folder / _REPRO).read_bytes() == files[
            _REPRO
        ]
        if not is_same_repro:
            outputs.keep_only(folder, list(files))
        for name, data in files.items():
            outputs.write(folder / name, data)
        called = str(folder / _REPRO) if is_drafted and repro.is_strangers else given
        bisect = partial(stored_or_new_bisection, session, repro, called=called)
        found = run_triage(session, repro, request, bisect, guess)
        _write(folder, found, list(files))
    return found


def _read(
    given: str, block: str | None, options: RunOptions, progress: Progress
) -> tuple[Repro, Ends, bool]:
    """Return the repro, the versions that its text names, and whether it differs from its file."""
    if not (is_url(given) or given == "-" or Path(given).is_file()):
        return load_one(Subject([given]), options), Ends(), False
    source = read_input(given)
    if source.is_own_script:
        repro = load_one(Subject([given]), options)
        draft = draft_own_script(repro.source, given, Path(given).parent)
    else:
        has_gpu = options.device != "cpu" and bool(machine.gpus())
        draft = source.draft(block=block, portable=not has_gpu)
    said = {"changed": draft.changes, "guessed": draft.guesses, "warning": draft.warnings}
    for kind, texts in said.items():
        for text in texts:
            progress.notice(f"{kind}: {text}")
    if source.is_own_script and parse_header(draft.source, given) == repro.header:
        return repro, draft.ends, False
    others = source.files_beside(draft.source)
    drafted = repro_from_files(as_name(source.stem), draft.source.encode(), others)
    if source.is_own_script:
        drafted = replace(drafted, logins=repro.logins)
    return drafted, draft.ends, True


def _require_usable(folder: Path, files: dict[str, bytes], repro: Repro, given: Path) -> None:
    if folder.exists() and not folder.is_dir():
        raise BadInputError(f"--out {folder} is not a folder")
    placed = replace(repro, path=repro.path or given)
    for name in (*files, _SMALL, _WORKAROUND, _ISSUE):
        outputs.require_writable(folder / name, placed, content=files.get(name))


def _write(folder: Path, found: Triage, written: list[str]) -> None:
    found.repro, found.folder = str(folder / _REPRO), str(folder)
    texts = {_ISSUE: found.markdown}
    if found.shrunk:
        found.shrunk.path = str(folder / _SMALL)
        texts[_SMALL] = found.shrunk.source
    if found.workarounds:
        texts[_WORKAROUND] = outputs.text_of(found.workarounds[0])
    outputs.keep_only(folder, [*written, *texts])
    for name, text in texts.items():
        outputs.write(folder / name, text)
