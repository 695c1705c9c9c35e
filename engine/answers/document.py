"""The layout of an answer, apart from the form in which it is written."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Fact:
    label: str
    lines: list[str]
    is_code: bool = False
    links: tuple[str | None, ...] = ()  # the lines that are addresses on the web
