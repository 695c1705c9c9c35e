"""Keep a text of any length in bounded memory."""

from __future__ import annotations

import zlib

LAST_BYTES, LAST_LINES = 32 << 10, 40
LEAST_BYTES, LEAST_LINES = 4 << 10, 20  # that a text may keep after others have used the allowance


class Allowance:
    """How much of their starts the texts of one run may keep together."""

    def __init__(self, *, is_measured: bool) -> None:
        self.lines, self.size = (500_000, 24 << 20) if is_measured else (2_000, 128 << 10)


class Text:
    """Its start, its end, and a checksum of what lies between.

    It is cut by lines where it can be, so that a wider number does not move the cuts.
    """

    def __init__(self, allowance: Allowance) -> None:
        self.allowance = allowance
        self.start, self.end = bytearray(), bytearray()
        self.is_full = False
        self.checksum: int | None = None

    def add(self, data: bytes) -> None:
        if not self.is_full:
            data = self.add_to_start(data)
        self.end += data
        self.drop(len(self.end) - LAST_BYTES)

    def add_to_start(self, data: bytes) -> bytes:
        """Return the part that does not fit."""
        allowance = self.allowance
        kept, lines = data[: max(allowance.size, LEAST_BYTES - len(self.start))], allowance.lines
        if len(self.start) < LEAST_BYTES:
            lines = max(lines, LEAST_LINES)
        if kept.count(b"\n") > lines:
            kept = kept[: len(kept) - len(kept.split(b"\n", max(lines, 0))[-1])]
        self.start += kept
        allowance.size -= len(kept)
        allowance.lines -= kept.count(b"\n")
        self.is_full = len(kept) < len(data)
        return data[len(kept) :]

    def drop(self, count: int) -> None:
        if count > 0:
            self.checksum = zlib.crc32(self.end[:count], self.checksum or 0)
            del self.end[:count]

    def report(self) -> dict[str, object]:
        self.drop(len(self.end) - len(b"\n".join(self.end.split(b"\n")[-LAST_LINES:])))
        start, end = (part.decode(errors="backslashreplace") for part in (self.start, self.end))
        return {"start": start, "checksum": self.checksum, "end": end}
