"""JSON and CSV as lines on which each value has its name, so that a diff can be read."""

import csv
import json
from collections.abc import Iterator
from contextlib import suppress

_LONGEST_TABLE = 4 << 20


def with_names(file: str, text: str) -> str:
    """A file that is cut off or in another format stays as it is."""
    if len(text) > _LONGEST_TABLE:
        return text
    with suppress(ValueError, RecursionError, csv.Error):
        if file.endswith(".json"):
            return "\n".join(_json_lines("", json.loads(text)))
        if file.endswith((".csv", ".tsv")):
            return _csv_lines(text, "," if file.endswith(".csv") else "\t")
    return text


def _json_lines(path: str, value: object) -> Iterator[str]:
    path = path[-200:]
    if isinstance(value, list) and value:
        for number, item in enumerate(value):
            yield from _json_lines(f"{path}[{number}]", item)
    elif isinstance(value, dict) and value:
        if path.endswith("]") and not any(isinstance(v, dict | list) for v in value.values()):
            fields = (f"{key} {json.dumps(item)}" for key, item in sorted(value.items()))
            yield f"{path}: {', '.join(fields)}"
            return
        for key, item in sorted(value.items()):
            yield from _json_lines(f"{path}.{key}" if path else key, item)
    else:
        yield f"{path or 'value'}: {json.dumps(value)}"


def _csv_lines(text: str, delimiter: str) -> str:
    header, *rows = csv.reader(text.splitlines(), delimiter=delimiter)
    are_names = all(len(name) < 40 and not name.lstrip("-.")[:1].isdigit() for name in header)
    if not (rows and are_names):
        return text
    named = (zip(header, row, strict=True) for row in rows if row)
    return "\n".join(", ".join(f"{name} {value}" for name, value in row) for row in named)
