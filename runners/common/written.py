"""What a run printed and wrote, as `probe/output` reports it."""

from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel


@dataclass(frozen=True)
class Tensor:
    name: str
    dtype: str
    shape: tuple[int, ...]
    checksum: int
    layout: str  # what `numbers` are, such as "all by 64" for statistics; empty for all elements
    numbers: str  # a type code of `array`, and the array's bytes in base64
    varies: Literal["no", "within tolerance", "yes"] = "no"  # between runs of one build


class Text(BaseModel, frozen=True):
    start: str = ""
    checksum: int | None = None  # of all that lies between `start` and `end`
    end: str = ""


class Stream(Text, frozen=True):
    name: Literal["stdout", "stderr"]
    rank: int | None
    depth: int  # 1 for the first Python process, and 0 for what started it


class File(Text, frozen=True):
    name: str
    tensors: tuple[Tensor, ...] | None = None
    problem: str | None = None  # why it was not read, or not all of it


class Written(BaseModel, frozen=True):
    streams: list[Stream]
    files: list[File]
    file_names: list[str]
    file_count: int
    paths: dict[str, str]  # of the folders that differ from run to run, by what they are
