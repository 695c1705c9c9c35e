"""Learn the noise of one build's output from several runs, and compare two builds."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from rapidfuzz.distance import Levenshtein, Prefix

from torchbisect.engine.checks.output.tokens import (
    NOISE,
    NUMBER,
    Token,
    same_number,
    tokenize,
    visible,
)

_MOST_LINES, _LONGEST_LINE = 40, 400  # of a diff
_NOT_FINITE = {"nan", "inf"}


class Output:
    """The first run of a build, with the places at which its other runs differed."""

    def __init__(
        self, texts: Sequence[str], versions: Sequence[str] = (), tolerance: float | None = None
    ) -> None:
        first = tokenize(texts[0], versions)
        self.tokens, self.tolerance = first, tolerance
        self.lines = visible(texts[0]).split("\n")
        self.noise = {place for place, token in enumerate(first) if token.key == NOISE}
        self.noisy_gaps: set[int] = set()  # places before which another run printed more
        self.quiet_runs = 0  # how many of the last runs showed no new noise
        for text in texts[1:]:
            before = len(self.noise) + len(self.noisy_gaps)
            unequal = (
                _unequal(first, tokenize(text, versions), tolerance) if text != texts[0] else ()
            )
            for ours, _ in unequal:
                self.noise.update(ours)
                self.noisy_gaps.update([] if ours else [ours.start])
            is_quiet = len(self.noise) + len(self.noisy_gaps) == before
            self.quiet_runs = self.quiet_runs + 1 if is_quiet else 0
        self.varies = bool(self.noisy_gaps) or any(first[p].key != NOISE for p in self.noise)

    @property
    def is_all_noise(self) -> bool:
        """Whether it has varied, and has no steady number or word that a change could show in."""
        steady = (t for place, t in enumerate(self.tokens) if place not in self.noise)
        return self.varies and not any(t.key == NUMBER or t.key.isalnum() for t in steady)

    def is_noise(self, places: range) -> bool:
        if not places:
            return places.start in self.noisy_gaps
        return all(place in self.noise for place in places)


@dataclass(frozen=True)
class Difference:
    """The places at which two outputs differ. An empty range marks where one lacks something."""

    old: Output
    new: Output
    places: list[tuple[range, range]]

    def __bool__(self) -> bool:
        return bool(self.places)

    @property
    def mirrored(self) -> "Difference":
        return Difference(self.new, self.old, [(new, old) for old, new in self.places])

    @property
    def old_marks(self) -> set[float]:
        """The places in the old output. The gap before the token n is n - 0.5."""
        return {mark for old, _ in self.places for mark in (old or [old.start - 0.5])}

    def diff(self) -> str:
        """The lines that hold a difference, with `-` before the old ones and `+` before the new."""
        old, new = self._old_lines(), self.mirrored._old_lines()
        half = _MOST_LINES // 2
        rows = [f"-{line}" for line in old[:half]] + [f"+{line}" for line in new[:half]]
        if more := len(old) + len(new) - len(rows):
            rows.append(f" ... and {more} more lines")
        return "\n".join(
            row if len(row) <= _LONGEST_LINE else _shortened(row, rows) for row in rows
        )

    def _old_lines(self) -> list[str]:
        """The lines of the old output that differ, or to which the new output adds."""
        ours, theirs = self.old.tokens, self.new.tokens
        lines = set()
        for here, there in self.places:
            lines |= {ours[place].line for place in here}
            if here:
                continue
            if _share_a_line(theirs, there.start) and here.start:
                lines.add(ours[here.start - 1].line)
            elif _share_a_line(theirs, there.stop) and here.start < len(ours):
                lines.add(ours[here.start].line)
        return [self.old.lines[number] for number in sorted(lines)]


def _share_a_line(tokens: Sequence[Token], place: int) -> bool:
    """Whether the token at `place` is on the same line as the one before it."""
    return 0 < place < len(tokens) and tokens[place - 1].line == tokens[place].line


def compare(old: Output, new: Output) -> Difference:
    places = []
    for ours, theirs in _unequal(old.tokens, new.tokens, old.tolerance):
        noisy = old.is_noise(ours), new.is_noise(theirs)
        # A number that varies is noise, but it must not turn into NaN.
        steady = (
            new.tokens[theirs.start : theirs.stop]
            if noisy[0]
            else old.tokens[ours.start : ours.stop]
        )
        if not any(noisy) or (not all(noisy) and any(t.key in _NOT_FINITE for t in steady)):
            places.append((ours, theirs))
    return Difference(old, new, places)


def _unequal(
    a: Sequence[Token], b: Sequence[Token], tolerance: float | None
) -> Iterator[tuple[range, range]]:
    """Pairs of places whose tokens differ. Tokens that replace each other pair up one by one."""
    keys: dict[str, int] = {}
    first, second = ([keys.setdefault(t.key, len(keys)) for t in tokens] for tokens in (a, b))
    for step in Levenshtein.opcodes(first, second):
        ours, theirs = range(step.src_start, step.src_end), range(step.dest_start, step.dest_end)
        if step.tag in ("insert", "delete"):
            yield ours, theirs
            continue
        for i, j in zip(ours, theirs, strict=True):
            is_number = a[i].key == NUMBER and a[i].text != b[j].text
            if step.tag == "replace" or (
                is_number and not same_number(a[i].text, b[j].text, tolerance)
            ):
                yield range(i, i + 1), range(j, j + 1)


def _shortened(row: str, rows: list[str]) -> str:
    """A long line is cut around the first place at which it differs from the other side."""
    other = next((each for each in rows if each[0] != row[0]), "")
    start = max(Prefix.similarity(row[1:], other[1:]) - _LONGEST_LINE // 4, 0)
    cut = "..." if start else ""
    return f"{row[0]}{cut}{row[1 + start : start + _LONGEST_LINE]}..."
