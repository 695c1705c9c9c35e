"""The folder that `triage` fills as it finds things."""

import shlex
from dataclasses import replace
from pathlib import Path

from torchbisect import outputs
from torchbisect.engine.answers.triage import Triage
from torchbisect.runners.common.errors import BadInputError
from torchbisect.runners.projects.reading import split_extras
from torchbisect.runners.repro.repro import Repro

_REPRO, _SMALL, _WORKAROUND, _ISSUE = "repro.py", "small_repro.py", "workaround.py", "issue.md"
_REPLY = "reply.md"
_COMMANDS = "workaround.sh"  # in place of the script, where the workaround installs a library
_COMMAND = "command.sh"  # in place of the repro, where that is a command


class TriageFolder:
    def __init__(self, out: Path | None, repro: Repro, given: Path, *, has_repro: bool) -> None:
        """Choose the folder, and refuse one that cannot be used. Nothing is written yet."""
        self.path = out or outputs.unused_folder(f"{outputs.stem_of(repro.name)}_triage")
        if repro.project:
            self._inputs = {_COMMAND: _as_shell_script(repro, given).encode()}
        else:
            self._inputs = {_REPRO: repro.source.encode(), **dict(list(repro.files.items())[1:])}
        self.repro_path = self.path / next(iter(self._inputs))
        if not has_repro:
            self._inputs = {}
        if self.path.exists() and not self.path.is_dir():
            raise BadInputError(f"--out {self.path} is not a folder")
        placed = None if repro.project else replace(repro, path=repro.path or given)
        for name in (*self._inputs, _SMALL, _WORKAROUND, _COMMANDS, _ISSUE, _REPLY):
            outputs.require_writable(self.path / name, placed, content=self._inputs.get(name))

    def write_repro(self) -> None:
        """What was found for another repro is removed."""
        own = self._inputs.get(self.repro_path.name)
        if not (self.repro_path.is_file() and self.repro_path.read_bytes() == own):
            outputs.keep_only(self.path, list(self._inputs))
        for name, data in self._inputs.items():
            outputs.write(self.path / name, data)

    def write_findings(self, found: Triage) -> None:
        """Write each finding, and put its path into the answer."""
        found.repro, found.folder = str(self.repro_path) if self._inputs else "", str(self.path)
        texts = {_REPRO: found.bisection.source} if found.mended else {}
        if found.reply:
            texts[_REPLY] = found.reply
        if found.markdown:
            texts[_ISSUE] = found.markdown
        if found.shrunk:
            found.shrunk.path = str(self.path / _SMALL)
            texts[_SMALL] = found.shrunk.source
        if found.workarounds:
            best = found.workarounds[0]
            texts[_COMMANDS if best.language == "sh" else _WORKAROUND] = outputs.text_of(best)
        # What an earlier call found stays, until this one has found all that it will.
        is_whole = found.status == "done" and not found.stopped
        later = [] if is_whole else [_ISSUE, _REPLY, _SMALL, _WORKAROUND, _COMMANDS]
        outputs.keep_only(self.path, [*self._inputs, *texts, *later])
        for name, text in texts.items():
            outputs.write(self.path / name, text)


def _as_shell_script(project: Repro, given: Path) -> str:
    folder = Path(split_extras(str(given))[0]).expanduser().resolve()
    return f"#!/bin/sh\ncd {shlex.quote(str(folder))} && {project.source}\n"
