"""Read history from a git repository, without changing it."""

import os
import subprocess
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path

from tenacity import Retrying, retry_if_result, stop_after_attempt, wait_exponential

from torchbisect.engine.history.commit import Commit, HistoryError, line_of_descent
from torchbisect.runners.common.logins import Logins
from torchbisect.runners.common.scratch import scratch_folder

_FETCH_TRIES = 3  # GitHub refuses some fetches of single blobs
_LONGEST_SECONDS = 600


@dataclass(frozen=True)
class FileChange:
    path: str
    old: str  # the hashes of its content; all zeros where it is absent
    new: str
    is_submodule: bool

    @property
    def is_removal(self) -> bool:
        return not self.new.strip("0")

    @property
    def reversed(self) -> "FileChange":
        return FileChange(self.path, self.new, self.old, self.is_submodule)


def git_variables(logins: Logins | None = None) -> dict[str, str]:
    """Return variables that disable prompts, transports that run commands, and GIT_DIR.

    The variables also carry the logins, so that no clone has to store one.
    """
    inherited = {
        k: v
        for k, v in os.environ.items()
        if k not in ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")
    }
    for bare, whole in (logins or {}).items():
        number = int(inherited.get("GIT_CONFIG_COUNT") or 0)
        inherited[f"GIT_CONFIG_KEY_{number}"] = f"url.{whole}/.insteadOf"
        inherited[f"GIT_CONFIG_VALUE_{number}"] = f"{bare}/"
        inherited["GIT_CONFIG_COUNT"] = str(number + 1)
    return inherited | {"GIT_TERMINAL_PROMPT": "0", "GIT_ALLOW_PROTOCOL": "file:git:http:https:ssh"}


def merge_texts(ours: str, base: str, theirs: str) -> str | None:
    """Apply the changes from `base` to `theirs` to `ours`. Returns None if they conflict."""
    with scratch_folder() as folder:
        for name, text in enumerate((ours, base, theirs)):
            Path(folder, str(name)).write_bytes(text.encode())
        command = ["git", "merge-file", "--stdout", "0", "1", "2"]
        done = subprocess.run(
            command, cwd=folder, capture_output=True, env=git_variables(), check=False
        )
    return None if done.returncode else done.stdout.decode()


class GitHistory:
    def __init__(
        self, folder: Path, *, offline: bool = False, logins: Logins | None = None
    ) -> None:
        self.folder = folder
        self._offline = offline
        self._fetched: set[str] = set()
        self._variables = git_variables(logins)
        # A partial clone fetches missing objects by itself, so forbid that when offline.
        if offline:
            self._variables["GIT_ALLOW_PROTOCOL"] = "file"
        self._git("rev-parse", "--git-dir")

    def find(self, name: str) -> Commit | None:
        sha = self._ask(
            "rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}"
        )
        return self._commits([sha])[0] if sha else None

    def main(self) -> str | None:
        names = ("origin/HEAD", "origin/main", "origin/master", "main", "master", "HEAD")
        return next((found.sha for found in map(self.find, names) if found), None)

    def merge_base(self, a: str, b: str) -> str | None:
        return self._ask("merge-base", a, b)

    def between(self, ancestor: str, descendant: str) -> list[Commit]:
        listing = self._git("rev-list", "--parents", f"{ancestor}..{descendant}").decode()
        parents = {sha: rest for sha, *rest in map(str.split, listing.splitlines())}
        return self._commits(line_of_descent(ancestor, descendant, parents))

    def origin(self) -> str | None:
        return self._ask("config", "--get", "remote.origin.url")

    def has(self, commit: str, path: str) -> bool:
        return bool(self._git("ls-tree", "--full-tree", commit, "--", path))

    def changes(self, pairs: Sequence[tuple[str, str]]) -> list[list[FileChange]]:
        """Return the changed files for each pair of commits. This needs no file contents."""
        asked = "".join(f"{new} {old}\n" for old, new in pairs).encode()
        flags = ["--stdin", "--always", "-r", "--raw", "-z", "--no-abbrev", "--no-renames"]
        fields = iter(self._git("diff-tree", *flags, given=asked).split(b"\0")[:-1])
        changes: list[list[FileChange]] = []
        for field in fields:
            if field.startswith(b":"):
                old_mode, new_mode, old, new, _ = field[1:].decode().split()
                changes[-1].append(
                    FileChange(
                        os.fsdecode(next(fields)), old, new, "160000" in (old_mode, new_mode)
                    )
                )
            else:
                changes.append([])
        return changes

    def contents(self, changes: Sequence[FileChange]) -> dict[str, bytes | None]:
        """Return the contents of these files after their changes, with None for a removed file."""
        kept = [change for change in changes if not change.is_removal]
        self.fetch_blobs(change.new for change in kept)
        output = self._git(
            "cat-file", "--batch", given="".join(f"{c.new}\n" for c in kept).encode()
        )
        files: dict[str, bytes | None] = {c.path: None for c in changes if c.is_removal}
        place = 0
        for change in kept:
            start = output.index(b"\n", place) + 1
            size = output[place:start].split()[-1]
            if not size.isdigit():
                raise HistoryError(f"{self.folder} lacks the content of {change.path}")
            files[change.path], place = output[start : start + int(size)], start + int(size) + 1
        return files

    def fetch_blobs(self, hashes: Iterable[str]) -> None:
        """In a partial clone, fetch these contents at once. git would fetch them one by one."""
        wanted = {each for each in hashes if each.strip("0")} - self._fetched
        if not (wanted and self._is_partial):
            return
        self._fetched |= wanted
        command = ["-c", "fetch.negotiationAlgorithm=noop", "fetch", "origin", "--stdin"]
        command += ["--no-tags", "--no-write-fetch-head", "--filter=blob:none", "--no-auto-gc"]
        Retrying(
            retry=retry_if_result(lambda answer: answer is None),
            stop=stop_after_attempt(1 if self._offline else _FETCH_TRIES),
            wait=wait_exponential(exp_base=4),
            retry_error_callback=lambda _: None,  # the read that needs a blob will say why
        )(self._ask, *command, given="\n".join(wanted).encode())

    @cached_property
    def _is_partial(self) -> bool:
        return bool(self._ask("config", "--get", "remote.origin.promisor"))

    def _commits(self, shas: Sequence[str]) -> list[Commit]:
        if not shas:
            return []
        flags = ["--no-walk=unsorted", "--stdin", "-z", "--no-show-signature"]
        log = self._git("log", *flags, "--format=%H%n%ct%n%an%n%B", given="\n".join(shas).encode())
        records = (each.split("\n", 3) for each in log.decode(errors="replace").split("\0") if each)
        return [
            Commit(sha, message, author, datetime.fromtimestamp(int(seconds), UTC))
            for sha, seconds, author, message in records
        ]

    def _ask(self, *arguments: str, given: bytes = b"") -> str | None:
        try:
            return self._git(*arguments, given=given).decode().strip()
        except HistoryError:
            return None

    def _git(self, *arguments: str, given: bytes = b"") -> bytes:
        command = ["git", "--literal-pathspecs", "-C", str(self.folder), *arguments]
        try:
            done = subprocess.run(
                command,
                input=given,
                capture_output=True,
                env=self._variables,
                check=False,
                timeout=_LONGEST_SECONDS,
            )
        except FileNotFoundError:
            raise HistoryError("git is not installed") from None
        except subprocess.TimeoutExpired:
            raise HistoryError(f"git did not read {self.folder} in {_LONGEST_SECONDS} s") from None
        if done.returncode:
            said = done.stderr.decode(errors="replace").strip().partition("\n")[0]
            raise HistoryError(f"git cannot read {self.folder}: {said}")
        return done.stdout
