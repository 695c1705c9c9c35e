"""The limits on input. `docs/reference/limits.md` lists them for users."""

from dataclasses import dataclass
from pathlib import Path
from typing import IO

from torchbisect.runners.common.errors import BadInputError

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


SCRIPT = Limit(2 * MB, "bytes", "a script")
HEADER = Limit(50_000, "characters", "a header")
DEPENDENCIES = Limit(500, "dependencies", "a header")
FILES = Limit(100 * MB, "bytes", "the files of a repro or a project")
FILE_COUNT = Limit(50_000, "files", "a repro or a project")
REPORT = Limit(2 * MB, "bytes", "a report")
REPORT_BLOCKS = Limit(100, "pieces of code", "a report")
NOTEBOOK = Limit(100 * MB, "bytes", "a notebook")
NOTEBOOK_CELLS = Limit(5000, "cells", "a notebook")
CODE_DEPTH = Limit(200, "levels of nesting", "code that is rewritten")
TOML = Limit(2 * MB, "bytes", "a pyproject.toml or a uv.toml")
DATA_DEPTH = Limit(100, "levels of nesting", "TOML, JSON and YAML")
ENVIRONMENT = Limit(20 * MB, "bytes", "an environment file")
CONDA_YAML = Limit(1 * MB, "bytes", "a conda export")
PACKAGES = Limit(2000, "packages", "an environment file")
VERSION_TEXT = Limit(10_000, "characters", "--torch, --good and --bad")
COMBINATIONS = Limit(1000, "combinations", "the rows of one repro")
CELLS = Limit(100_000, "cells", "one matrix")
INDEX_PAGE = Limit(50 * MB, "bytes", "a page of an index")
