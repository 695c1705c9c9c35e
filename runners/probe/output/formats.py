"""Find the tensors in the files of torch, NumPy and safetensors, from their bytes alone.

No class or function that a pickle names is imported or called.
"""

from __future__ import annotations

import ast
import encodings.cp437  # noqa: F401 - zipfile would import it later, when the sandbox may hide it
import io
import json
import pickle
import re
import zipfile
import zlib
from collections.abc import Callable, Sequence
from functools import partial
from typing import IO, Any, NamedTuple

MOST_ITEMS, LONGEST_VALUE, LONGEST_HEADER = 100_000, 200, 64 << 20
STORAGES = {
    "Float": "float32", "Double": "float64", "Half": "float16", "BFloat16": "bfloat16",
    "Long": "int64", "Int": "int32", "Short": "int16", "Char": "int8", "Byte": "uint8",
    "Bool": "bool", "ComplexFloat": "complex64", "ComplexDouble": "complex128",
}  # fmt: skip
NUMPY_KINDS = {"f": "float", "i": "int", "u": "uint", "c": "complex"}
SAFETENSORS_KINDS = {"BF": "bfloat", "F": "float", "I": "int", "U": "uint", "C": "complex"}


class Stored(NamedTuple):
    """Where a tensor's elements are."""

    name: str
    dtype: str
    shape: Sequence[int]
    open: Callable[[], IO[bytes]]  # the result is at the start of the storage
    offset: int = 0  # in elements
    strides: Sequence[int] | None = None


class Contents(NamedTuple):
    tensors: list[Stored]
    others: list[str]  # a line for each value that is no tensor


def contents_of(file: IO[bytes]) -> Contents | None:
    """None if the format is another one."""
    start = file.read(9)
    if start.startswith(b"\x93NUMPY"):
        return _npy("", partial(_at, file, 0))
    if start.startswith(b"PK\x03\x04"):
        return _archive(zipfile.ZipFile(file))
    length = int.from_bytes(start[:8], "little")
    if start[8:] == b"{" and length < LONGEST_HEADER:
        return _safetensors(file, length)
    return None


def _at(file: IO[bytes], position: int) -> IO[bytes]:
    file.seek(position)
    return file


def _archive(archive: zipfile.ZipFile) -> Contents | None:
    names = archive.namelist()
    for name in names:
        if re.fullmatch(r"[^/]+/data\.pkl", name):
            return _Checkpoint(archive, name.partition("/")[0]).contents
    tensors = []
    for name in names:
        array = _npy(name[:-4], partial(archive.open, name)) if name.endswith(".npy") else None
        if array is None:
            return None
        tensors += array.tensors
    return Contents(tensors, [])


def _numpy_dtype(code: object) -> str | None:
    """None for objects, records and the other byte order."""
    found = re.fullmatch(r"[<|=]?([bfiucSU])(\d+)", str(code))
    if not found:
        return None
    kind, size = found[1], int(found[2])
    if kind in "SU":
        return f"text{size * (32 if kind == 'U' else 8)}"
    return "bool" if kind == "b" else f"{NUMPY_KINDS[kind]}{size * 8}"


def _column_strides(shape: Sequence[int]) -> list[int]:
    strides = [1]
    for size in shape:
        strides.append(strides[-1] * size)
    return strides[:-1]


def _npy(name: str, open_: Callable[[], IO[bytes]]) -> Contents | None:
    file = open_()
    width = 2 if file.read(8)[6] == 1 else 4
    length = min(int.from_bytes(file.read(width), "little"), 1 << 16)
    header = ast.literal_eval(file.read(length).decode())
    dtype, shape = _numpy_dtype(header["descr"]), header["shape"]
    if dtype is None:
        return None
    strides = _column_strides(shape) if header["fortran_order"] else None
    stored = Stored(name, dtype, shape, lambda: _at(open_(), 8 + width + length), 0, strides)
    return Contents([stored], [])


def _safetensors(file: IO[bytes], length: int) -> Contents:
    header = json.loads(_at(file, 8).read(length))
    others = [_line(*item) for item in sorted((header.pop("__metadata__", None) or {}).items())]
    tensors = []
    for name, entry in sorted(header.items()):
        found = re.fullmatch(r"(BF|[FIUC])(\d.*)", entry["dtype"])
        dtype = SAFETENSORS_KINDS[found[1]] + found[2] if found else entry["dtype"]
        start = 8 + length + entry["data_offsets"][0]
        tensors.append(Stored(name, dtype.lower(), entry["shape"], partial(_at, file, start)))
    return Contents(tensors, others)


def _line(name: str, value: object) -> str:
    text = repr(value)
    if len(text) > LONGEST_VALUE:
        text = f"{text[:LONGEST_VALUE]}... checksum x{zlib.crc32(text.encode()):08x}"
    return f"{name or 'value'} = {text}"


class _Inert:
    """Stands for any object of a pickle, and only keeps what it is given."""

    arguments: tuple[Any, ...]
    items: dict[Any, Any]
    state: Any

    def __new__(cls, *arguments: Any, **_: Any) -> Any:
        made = super().__new__(cls)
        made.arguments, made.items, made.state = arguments, {}, None
        return made

    def __call__(self, *arguments: Any) -> Any:
        return _Inert(self, *arguments)

    def __setstate__(self, state: Any) -> None:
        self.state = state

    def __setitem__(self, key: Any, value: Any) -> None:
        self.items[key] = value

    def append(self, value: Any) -> None:
        self.items[len(self.items)] = value


class _InertUnpickler(pickle._Unpickler):
    def find_class(self, _module: str, name: str) -> type:
        return type(name, (_Inert,), {})

    def persistent_load(self, key: Any) -> Any:
        return key


class _Checkpoint:
    """A file of `torch.save`."""

    def __init__(self, archive: zipfile.ZipFile, root: str) -> None:
        self.archive, self.root = archive, root
        self.contents = Contents([], [])
        self.count = 0
        self.above: set[int] = set()
        self.visit("", _InertUnpickler(io.BytesIO(archive.read(f"{root}/data.pkl"))).load())

    def visit(self, name: str, value: Any) -> None:
        self.count += 1
        if self.count == MOST_ITEMS:
            self.contents.others.append("... and more values")
        if self.count >= MOST_ITEMS or id(value) in self.above:
            return
        self.above.add(id(value))
        if isinstance(value, _Inert):
            self.visit_object(name, type(value).__name__, value)
        elif isinstance(value, dict):
            for key, item in value.items():
                shown = key if isinstance(key, (str, int, float)) else type(key).__name__
                self.visit(f"{name}.{shown}" if name else str(shown), item)
        elif isinstance(value, (list, tuple)):
            for number, item in enumerate(value):
                self.visit(f"{name}[{number}]", item)
        elif value is None or isinstance(value, (str, bytes, int, float)):
            self.contents.others.append(_line(name, value))
        self.above.discard(id(value))

    def visit_object(self, name: str, kind: str, value: _Inert) -> None:
        arguments = value.arguments
        if kind.startswith("_rebuild_from_type"):  # a subclass of Tensor
            self.visit(name, arguments[0](*arguments[2]))
        elif kind.startswith("_rebuild_parameter"):
            self.visit(name, arguments[0])
        elif kind.startswith(("_rebuild_tensor", "_rebuild_qtensor")):
            self.add_tensor(name, kind, arguments)
        elif kind == "scalar":
            self.add_array(name, (), *arguments)
        elif kind == "_reconstruct" and isinstance(value.state, tuple):
            _, shape, dtype, is_by_columns, data = value.state
            self.add_array(name, shape, dtype, data, is_by_columns=is_by_columns)
        elif kind == "OrderedDict":  # its state has only the versions of torch's modules
            self.visit(name, value.items)
        elif kind != "set":  # the order of a set changes from run to run
            for part in filter(None, [arguments, value.items, value.state]):
                self.visit(name, part)

    def add_tensor(self, name: str, kind: str, arguments: tuple[Any, ...]) -> None:
        (_, storage, key, *_), offset, shape, strides = arguments[:4]
        dtype = storage.__name__.removesuffix("Storage")
        dtype = arguments[6].__name__ if kind.endswith("v3") else STORAGES.get(dtype, dtype.lower())
        open_ = partial(self.archive.open, f"{self.root}/data/{key}")
        self.contents.tensors.append(Stored(name, dtype, shape, open_, offset, strides))

    def add_array(
        self, name: str, shape: Sequence[int], dtype: Any, data: Any, *, is_by_columns: bool = False
    ) -> None:
        """A value of NumPy inside the pickle."""
        known = _numpy_dtype(dtype.arguments[0])
        if isinstance(data, _Inert):  # protocol 2 has no bytes, so it encodes a string
            data = data.arguments[0].encode("latin-1") if data.arguments else b""
        if known and isinstance(data, bytes):
            strides = _column_strides(shape) if is_by_columns else None
            stored = Stored(name, known, shape, partial(io.BytesIO, data), 0, strides)
            self.contents.tensors.append(stored)
        else:
            self.visit(name, data)
