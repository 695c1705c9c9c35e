"""The releases on which a report's symptom is looked for, and in what order."""

from contextlib import suppress

from packaging.version import Version

from torchbisect.engine.bisect.releases.rung import plan_releases
from torchbisect.engine.bisect.request import Request
from torchbisect.engine.inputs.reports.reported import Reported
from torchbisect.engine.trials.session import Session
from torchbisect.runners.builds.versions import (
    AnyCatalog,
    minor_of,
    select_version,
    stands_for,
    with_patches_between,
)
from torchbisect.runners.common.errors import BadInputError


class Releases:
    def __init__(
        self, session: Session, request: Request, report: Reported, catalog: AnyCatalog
    ) -> None:
        self._catalog = catalog
        self._is_exact = session.options.only or bool(session.options.existing)
        self.are_named = bool(request.good or request.bad)  # by the user
        ends = {"good": None, "torch": request.bad or request.torch} if request.reference else {}
        plan = plan_releases(request.model_copy(update=ends), catalog, only=session.options.only)
        self.searched = sorted(plan.versions)
        self._is_bounded = request.torch is not None or self.are_named
        named = [self._nearest(each) for each in (report.bad, report.torch) if each]
        self.likely = [plan.bad] if plan.bad else list(dict.fromkeys([*named, self.searched[-1]]))
        # A prepare command runs on this one.
        self.saving = plan.good or (self._nearest(report.good) if report.good else None)
        self.searched = sorted({*self.searched, *self.likely})

    @property
    def likeliest_first(self) -> list[Version]:
        first = self.searched.index(self.likely[0])
        nearest = sorted(enumerate(self.searched), key=lambda each: abs(each[0] - first))
        return list(dict.fromkeys([*self.likely, *(version for _, version in nearest)]))

    @property
    def last_likely(self) -> Version:
        return self.likely[-1]

    def before(self, version: Version) -> list[Version]:
        """Newest first."""
        return [each for each in reversed(self.searched) if each < version]

    def after(self, version: Version) -> list[Version]:
        """With every patch release, since any may have the fix."""
        known = (
            self.searched if self._is_exact else with_patches_between(self.searched, self._catalog)
        )
        return [each for each in known if each > version]

    def _nearest(self, named: str) -> Version:
        """Return the named release if it may be run, or else the next that may."""
        with suppress(BadInputError):
            version = select_version(named, self._catalog)
            is_inside = (
                minor_of(version) in map(minor_of, self.searched) and version < self.searched[-1]
            )
            if not self._is_exact and (is_inside or not self._is_bounded):
                return version
        later = (
            each for each in self.searched if stands_for(named, each) or each >= Version(named)
        )
        return next(later, self.searched[-1])
