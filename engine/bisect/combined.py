"""One answer that is made of several bisections: of packages, or of a suite's tests."""

from uuid import UUID

from torchbisect.engine.bisect.answer import Bisection
from torchbisect.engine.bisect.stored import save
from torchbisect.engine.trials.session import Session
from torchbisect.runners.repro.repro import Repro

# The whole answer opens with its first change, so it takes these from the part that has it.
_ABOUT_THE_FIRST_CHANGE = (
    *("package", "request", "requirements", "setting", "check", "quantity"),
    *("tested", "ladder", "pin", "fixed", "fixed_in", "newest", "compared", "not_compared"),
)


class Parts:
    """Keeps the whole answer up to date while its parts are found."""

    def __init__(self, session: Session, repro: Repro, whole: Bisection) -> None:
        self._session = session
        self._repro = repro
        self._whole = whole
        self._parts: dict[UUID, Bisection] = {}
        self.session = session.handling_findings(self.add)  # in which to run each part

    def add(self, part: object) -> None:
        assert isinstance(part, Bisection)
        self._parts[part.id] = part
        whole, parts = self._whole, list(self._parts.values())
        first = next((each for each in parts if each.changes), parts[0])
        for name in _ABOUT_THE_FIRST_CHANGE:
            setattr(whole, name, getattr(first, name))
        if not whole.packages:
            whole.conclusion = first.conclusion
        whole.parts = list(self._parts)
        whole.changes = [
            change.model_copy(update={"package": each.package, "repro": each.repro})
            for each in parts
            for change in each.changes
        ]
        whole.notes = list(dict.fromkeys(note for each in parts for note in _notes(each)))
        whole.outages = list(dict.fromkeys(text for each in parts for text in each.outages))
        whole.stopped = next((each.stopped for each in parts if each.stopped), None)
        save(self._session, self._repro, whole)
        if whole.changes:
            self._session.found(whole)


def _notes(part: Bisection) -> list[str]:
    if part.changes:
        return part.notes
    return [*part.notes, f"{part.repro}, by {part.package}: {part.conclusion}"]
