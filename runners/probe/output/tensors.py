"""Describe saved tensors by few numbers: the elements of a small one, and statistics of a large.

Where two tensors are close element by element, their statistics are close too. So statistics that
differ prove a change, and a checksum tells whether equal statistics could hide one.
"""

from __future__ import annotations

import array
import base64
import io
import math
import re
import struct
import zlib
from collections.abc import Sequence
from typing import IO, Any

from .formats import Stored, contents_of

KEPT_NUMBERS, READ_NUMBERS, MOST_TENSORS = 1 << 15, 1 << 25, 2_000  # for all files of a run
MOST_REORDERED = 1 << 20
SHOWN_INTEGERS, STATISTICS = 16, 4
FLOATS = {"float32": "f", "float64": "d", "complex64": "f", "complex128": "d"}
HALVES = ("float16", "bfloat16")
INTEGERS = {"bool": "B", "uint8": "B", "int8": "b", "int16": "h", "int32": "i", "int64": "q"}
PIECE = 1 << 20


class TensorFiles:
    """Each file may use half of what the earlier ones have left."""

    def __init__(self) -> None:
        self.kept, self.read, self.tensors = KEPT_NUMBERS, READ_NUMBERS, MOST_TENSORS

    def describe(self, file: IO[bytes]) -> dict[str, Any] | None:
        contents = contents_of(file)
        if contents is None:
            return None
        tensors = contents.tensors[: self.tensors]
        self.tensors -= len(tensors)
        counts = [count_numbers(each) for each in tensors if each.dtype in (*FLOATS, *HALVES)]
        most_kept, most_read = (share(counts, left // 2) for left in (self.kept, self.read))
        self.kept -= sum(min(count, most_kept) for count in counts)
        self.read -= sum(min(count, most_read) for count in counts)
        more = len(contents.tensors) - len(tensors)
        return {
            "tensors": [describe_tensor(each, most_kept, most_read) for each in tensors],
            "start": "\n".join(sorted(contents.others)).encode(errors="backslashreplace").decode(),
            "problem": f"it has {more} more tensors than were read" if more else None,
        }


def share(counts: list[int], total: int) -> int:
    """The largest power of two that each may have. Few changes of the counts move it."""
    most = 1 << max(total, STATISTICS).bit_length()
    while most > STATISTICS and sum(min(count, most) for count in counts) > total:
        most //= 2
    return most


def count_numbers(tensor: Stored) -> int:
    return math.prod(tensor.shape) * (2 if tensor.dtype.startswith("complex") else 1)


def element_bytes(dtype: str) -> int:
    bits = re.search(r"\d+", dtype)
    return max(int(bits[0]) // 8, 1) if bits else 1


def describe_tensor(tensor: Stored, most_kept: int, most_read: int) -> dict[str, Any]:
    file, size, order = elements_of(tensor)
    is_float, count = tensor.dtype in (*FLOATS, *HALVES), count_numbers(tensor)
    width = element_bytes(tensor.dtype) // (2 if tensor.dtype.startswith("complex") else 1)
    wanted = min(count, most_read if is_float else SHOWN_INTEGERS)
    start = read_exactly(file, min(wanted * width, size))
    checksum = zlib.crc32(start)
    for done in range(len(start), size, PIECE):
        checksum = zlib.crc32(read_exactly(file, min(PIECE, size - done)), checksum)
    values = numbers_in(start, tensor.dtype)
    layout = f"first {len(values)}{order}" if len(values) < count or order else ""
    if is_float and len(values) > most_kept:
        step = -(-len(values) // (most_kept // STATISTICS))
        parts = (values[first : first + step] for first in range(0, len(values), step))
        values = [number for part in parts for number in statistics_of(part)]
        layout = f"{layout or 'all'} by {step}"
    code = "f" if is_float and width <= 4 else "d"
    return {
        "name": tensor.name.encode(errors="backslashreplace").decode()[:300],
        "dtype": tensor.dtype,
        "shape": list(tensor.shape),
        "checksum": checksum,
        "layout": layout,
        "numbers": code + base64.b64encode(array.array(code, values).tobytes()).decode(),
    }


def read_exactly(file: IO[bytes], size: int) -> bytes:
    data = file.read(size)
    if len(data) < size:
        raise EOFError
    return data


def elements_of(tensor: Stored) -> tuple[IO[bytes], int, str]:
    """A file with the elements in the order of their indices, and their size in bytes.

    A large tensor with other strides stays in the order of its storage, which the text then names.
    """
    width, count, file = element_bytes(tensor.dtype), math.prod(tensor.shape), tensor.open()
    file.seek(tensor.offset * width, io.SEEK_CUR)
    steps = list(zip(tensor.shape, tensor.strides or ()))
    if not count or all(
        size == 1 or stride == math.prod(tensor.shape[number + 1 :])
        for number, (size, stride) in enumerate(steps)
    ):
        return file, count * width, ""
    span = 1 + sum((size - 1) * stride for size, stride in steps)
    if count > MOST_REORDERED or span > READ_NUMBERS:
        return file, span * width, f" of a storage with the strides {tensor.strides}"
    data, places = read_exactly(file, span * width), [0]
    for size, stride in steps:
        places = [place + n * stride * width for place in places for n in range(size)]
    return io.BytesIO(b"".join(data[place : place + width] for place in places)), count * width, ""


def numbers_in(data: bytes, dtype: str) -> Sequence[float]:
    if dtype == "float16":
        return struct.unpack(f"<{len(data) // 2}e", data)
    if dtype == "bfloat16":  # the upper half of a float32
        wide = bytearray(2 * len(data))
        wide[2::4], wide[3::4] = data[::2], data[1::2]
        return array.array("f", wide)
    code = FLOATS.get(dtype) or INTEGERS.get(dtype)
    return array.array(code, data) if code else ()


def statistics_of(values: Sequence[float]) -> list[float]:
    """The mean, the least, the largest, and a mean with alternating signs, which sees the order."""
    count, total = len(values), sum(values)
    if not math.isfinite(total):
        values = [value if math.isfinite(value) else 0 for value in values]
    alternating = sum(values[::2]) - sum(values[1::2])
    return [total / count, min(values), max(values), alternating / count]
