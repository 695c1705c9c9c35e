"""Whose code a run executes, and what keeps it in."""

from enum import StrEnum
from typing import Literal

SandboxKind = Literal["container", "namespaces", "landlock", "none"]


class Trust(StrEnum):
    OWN = "own"  # the user's code, or the operator's
    CANDIDATE = "candidate"  # the user's code as `shrink` has rewritten it
    STRANGER = "stranger"  # from a report, a URL or a submission, whether rewritten or not

    def is_kept_in_by(self, sandbox: SandboxKind) -> bool:
        """Whether such code may run in that sandbox without the user's consent."""
        if self is Trust.STRANGER:
            return sandbox in ("container", "namespaces")
        return self is Trust.OWN or sandbox != "none"
