"""The sandbox of one command's runs."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from torchbisect.runners.common.supervised import ExitReport, SandboxPlan
from torchbisect.runners.common.trust import SandboxKind
from torchbisect.runners.sandbox import landlock
from torchbisect.runners.sandbox.access import Access
from torchbisect.runners.sandbox.mounts import OWN_FILES, mounts_for
from torchbisect.runners.sandbox.overlays import Overlays


class Sandbox:
    def __init__(self, kind: SandboxKind, *, guarded: bool) -> None:
        """`guarded` says whether `probe/sandbox/guard.py` can work on this machine."""
        self.kind = kind
        self._guarded = guarded
        self._overlays = Overlays()

    @property
    def version(self) -> int:
        """A plan that was made at an earlier version lacks some overlays."""
        return self._overlays.version

    def own_files_as_seen(self, access: Access) -> str:
        return OWN_FILES if self.kind == "namespaces" else str(access.own_files)

    @contextmanager
    def plan(self, access: Access) -> Iterator[SandboxPlan | None]:
        if self.kind == "none":
            yield None
            return
        writable = [self.own_files_as_seen(access), *(str(p.resolve()) for p in access.writable)]
        plan: SandboxPlan = {
            "kind": self.kind,
            "folder": str(access.folder),
            "offline": access.is_offline,
            "hides_files": access.hides_files,
            "guarded": self._guarded,
            "guards_signals": self.kind == "landlock" and not landlock.stops_signals(),
        }
        if self.kind == "namespaces":
            # An overlay misses files that appear later, so a folder gets one only once the guard
            # has seen a write to it.
            overlays = self._overlays.chosen(() if self._guarded else access.likely_written)
            mounts = [vars(mount) for mount in mounts_for(access, overlays)]
            yield plan | {"mounts": mounts, "writable": [*writable, "/dev"]}
        else:
            writable += map(str, landlock.writable_devices(access))
            with landlock.ruleset_for(access) as ruleset:
                yield plan | {"ruleset": ruleset, "writable": writable}

    def review(self, exit_report: ExitReport, access: Access, version: int) -> ExitReport | None:
        """Keep the refused writes that would have worked with no sandbox.

        Returns None if an overlay can let them work, so that the run should be repeated. `version`
        is the one at which the run was planned.
        """
        refused = [each for each in exit_report.refused if _user_may_write(Path(each.path))]
        if refused and self.kind == "namespaces" and not access.hides_files:
            self._overlays.learn(Path(each.path) for each in refused)
            if self.version != version:
                return None
        return exit_report.model_copy(update={"refused": tuple(refused)})


def _user_may_write(path: Path) -> bool:
    return os.access(path, os.W_OK) or os.access(path.parent, os.W_OK)
