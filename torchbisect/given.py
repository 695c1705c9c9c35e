"""What `add` and `triage` are given: a file, the URL of an issue, or standard input."""

import datetime as dt
import re
import sys
from dataclasses import dataclass
from pathlib import Path

from torchbisect.engine.history.github_requests import callers_token
from torchbisect.engine.inputs.issues import is_url, read_issue
from torchbisect.engine.inputs.reports.draft import Draft, draft_repro
from torchbisect.engine.inputs.reports.headers import Provenance
from torchbisect.runners.common.limits import FILES, NOTEBOOK, REPORT
from torchbisect.runners.common.scratch import scratch_folder
from torchbisect.runners.common.settings import load_settings
from torchbisect.runners.common.text import decode_script
from torchbisect.runners.failures.noise import printable
from torchbisect.runners.repro.header import parse_header
from torchbisect.runners.repro.repro import load_repro

_REPORT_SUFFIXES = (".md", ".py", ".rst", ".log")


@dataclass(frozen=True)
class Given:
    text: str
    origin: str  # for messages
    stem: str
    issue: str | None = None
    path: Path | None = None
    title: str = ""
    date: dt.date | None = None

    @property
    def is_own_script(self) -> bool:
        return self.path is not None and self.path.suffix == ".py"

    @property
    def provenance(self) -> Provenance:
        stranger = self.issue or printable(self.path.name if self.path else self.origin)
        folder = self.path.parent if self.path else Path()
        return Provenance(self.issue, folder, None if self.is_own_script else stranger, self.title)

    def draft(self, *, block: str | None, portable: bool) -> Draft:
        return draft_repro(
            self.text, self.origin, block=block, portable=portable, provenance=self.provenance
        )

    def files_beside(self, source: str, name: str = "draft.py") -> dict[str, bytes]:
        """The files that the header of this source lists. `name` is the source's, for messages."""
        origin = self.path.parent if self.path else Path()
        with scratch_folder() as scratch:
            (draft := Path(scratch, name)).write_text(source, encoding="utf-8")
            listed = parse_header(source, name).options.files
            for each in origin.resolve().iterdir() if listed else ():
                if each.name != name:
                    Path(scratch, each.name).symlink_to(each)
            entries = list(load_repro(draft).files)[1:]
        return {entry: FILES.read_file(origin / entry) for entry in entries}


def read_input(given: str) -> Given:
    if is_url(given):
        issue = read_issue(given, load_settings(), callers_token())
        return Given(issue.text, given, issue.name, issue.url, title=issue.title, date=issue.date)
    # Only its text shows whether it is a notebook, so `read_report` applies the smaller limit.
    if given == "-":
        origin = "standard input"
        text = decode_script(NOTEBOOK.read(sys.stdin.buffer, origin), origin)
        return Given(text, origin, "repro")
    path = Path(given)
    limit = REPORT if path.suffix in _REPORT_SUFFIXES else NOTEBOOK
    return Given(decode_script(limit.read_file(path), given), given, path.stem, path=path)


def as_name(stem: str) -> str:
    return re.sub(r"[^\w-]+", "_", stem).strip("_-") or "repro"
