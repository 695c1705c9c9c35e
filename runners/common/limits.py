"""The limits on input. `docs/limits.md` lists them for users."""

from dataclasses import dataclass
from pathlib import Path
from typing import IO

from runners.common.errors import BadInputError

MB = 10**6


@dataclass(frozen=True)
class Limit:
    most: int
    unit: str  # in the plural
    of: str  # what it applies to

    def __str__(self) -> str:
        is_size = self.unit == "bytes"
        return f"{self.most // MB} MB" if is_size else f"{self.most:,} {self.unit}"

    def refusal(self, origin: object) -> str:
        return f"{origin} has over {self}, which is the limit for {self.of}"

    def require(self, count: int, origin: object, field: str | None = None) -> None:
        if count > self.most:
            raise BadInputError(self.refusal(origin), field)

    def read(self, stream: IO[bytes], origin: object) -> bytes:
        """Read a stream to its end, but never far past the limit."""
        data = stream.read(self.most + 1)
        self.require(len(data), origin)
        return data

    def read_file(self, path: Path, context: str = "") -> bytes:
        """Read a file that the user has named, or raise BadInputError."""
        try:
            with path.open("rb") as file:
                return self.read(file, path)
        except OSError as error:
            raise BadInputError(f"{context or f'cannot read {path}'}: {error.strerror}") from None


INDEX_PAGE = Limit(100 * MB, "bytes", "a page of an index")
