"""Find the release that brought a message or lost a name, by reading wheels."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from packaging.version import Version

from torchbisect.engine.bisect.lines.hunks import SourceFile
from torchbisect.engine.search.first import first_that_holds
from torchbisect.engine.triage.clues import Clue, NameClue

# It gets a release and the names of files, or none for all. It returns those that the wheel has.
ReadFiles = Callable[[Version, Sequence[str]], Mapping[str, bytes]]


class UnsureError(Exception):
    """A release may have the name, although its file does not show it."""


@dataclass(frozen=True)
class Place:
    file: str
    line: int


@dataclass(frozen=True)
class Boundary:
    """Two releases next to each other, of which one has the clue."""

    old: Version
    new: Version
    is_in_new: bool
    place: Place


class WheelSearch:
    def __init__(self, clue: Clue, read: ReadFiles) -> None:
        self._clue, self._read = clue, read
        self.places: dict[Version, Place | None] = {}

    def boundary(self, releases: Sequence[Version], reported: Version) -> Boundary | None:
        """`reported` is the reporter's release. An older one that differs from it comes first."""
        if (self._place(reported) is not None) != self._clue.means_the_bug:
            return None  # the reporter's came from elsewhere, such as native code
        older = [each for each in releases if each <= reported]
        newer = [each for each in releases if each >= reported]
        for line in (older, newer):
            if (self._place(line[0]) is None) != (self._place(line[-1]) is None):
                return self._halve(line)
        return None

    def _halve(self, line: Sequence[Version]) -> Boundary:
        is_in_new = self._place(line[-1]) is not None

        def is_like_last(places: Sequence[int]) -> list[bool]:
            return [(self._place(line[each + 1]) is not None) == is_in_new for each in places]

        first = 1 + first_that_holds(len(line) - 2, is_like_last, 1)
        old, new = line[first - 1], line[first]
        place = self._place(new if is_in_new else old)
        assert place
        return Boundary(old, new, is_in_new, place)

    def _place(self, release: Version) -> Place | None:
        """The file that had it in another release is read first, since that is one request."""
        if release not in self.places:
            known = list(dict.fromkeys(each.file for each in self.places.values() if each))
            found = self._in_files(self._read(release, known)) if known else None
            self.places[release] = found or self._in_files(self._read(release, self._clue.files))
        return self.places[release]

    def _in_files(self, files: Mapping[str, bytes]) -> Place | None:
        clue, is_unsure = self._clue, False
        for name, data in files.items():
            if isinstance(clue, NameClue) and name in clue.files[2:]:  # a module of that name
                return Place(name, 1)
            if clue.may_be_in(data) and "/testing/_internal/" not in name:
                if line := clue.line_in(source := SourceFile.decode(data)):
                    return Place(name, line)
                is_unsure |= clue.is_unsure(source)
        if is_unsure:
            raise UnsureError
        return None
