"""A commit, and what its message says about pull requests and reverts."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from runners.common.errors import TorchbisectError


class HistoryError(TorchbisectError):
    """The history is unavailable. The commit rung then leaves its range unchanged."""


@dataclass(frozen=True)
class Commit:
    sha: str
    message: str

    @property
    def title(self) -> str:
        return self.message.partition("\n")[0]

    @property
    def is_revert(self) -> bool:
        return self.title.startswith('Revert "') or self.reverts is not None

    @property
    def reverts(self) -> str | None:
        return _find(r"(?m)^This reverts commit ([0-9a-f]{7,40})", self.message)

    @property
    def pull_request(self) -> int | None:
        """Return this commit's pull request number, ignoring one that a revert's title quotes."""
        number = (
            _find(r"(?m)^Pull Request resolved: \S+/pull/(\d+)", self.message)
            or _find(r"\(#(\d+)\)$", self.title)
            or _find(r"^Merge pull request #(\d+)", self.title)
        )
        return int(number) if number else None

    @property
    def reverted_pull_request(self) -> int | None:
        number = _find(r'^Revert ".*\(#(\d+)\)"', self.title)
        return int(number) if number else None

    @property
    def built_from(self) -> str | None:
        """For a commit of PyTorch's `nightly` branch, return the commit of main that it copies."""
        return _find(r"nightly release \(([0-9a-f]{40})\)", self.title)

    def reverted_by(self, others: Sequence["Commit"]) -> str | None:
        return next((c.sha for c in others if c.reverts and self.sha.startswith(c.reverts)), None)

    def is_reland(self, earlier: Sequence["Commit"]) -> bool:
        says_so = re.search(r'(?i)\bre-?land\b|^Reapply "|^Revert "Revert "', self.title)
        again = self.pull_request and any(
            c.reverted_pull_request == self.pull_request for c in earlier
        )
        return bool(says_so or again)


class History(Protocol):
    """A source of commits. Each method may raise HistoryError."""

    def find(self, name: str) -> Commit | None:
        """Return the commit for a full or abbreviated hash, or for a tag."""

    def main(self) -> str | None:
        """Return a name for the head of the main branch."""

    def merge_base(self, a: str, b: str) -> str | None: ...

    def between(self, ancestor: str, descendant: str) -> list[Commit]:
        """Return one chain of commits up to the descendant, oldest first, without the ancestor."""


def line_of_descent(ancestor: str, descendant: str, parents: dict[str, list[str]]) -> list[str]:
    """Return the chain of commits. It follows first parents wherever they lead to the ancestor."""
    children: dict[str, list[str]] = {}
    for sha, its_parents in parents.items():
        for parent in its_parents:
            children.setdefault(parent, []).append(sha)
    descends, pending = {ancestor}, [ancestor]
    while pending:
        new = set(children.get(pending.pop(), ())) - descends
        descends |= new
        pending += new
    if descendant not in descends:
        raise HistoryError(f"{descendant[:9]} does not descend from {ancestor[:9]}")
    line = []
    while descendant != ancestor:
        line.append(descendant)
        descendant = next(parent for parent in parents[descendant] if parent in descends)
    return line[::-1]


def _find(pattern: str, text: str) -> str | None:
    match = re.search(pattern, text)
    return match[1] if match else None
