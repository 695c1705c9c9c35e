"""Read where torch's kernels are defined, without importing torch.

Usage: python -I kernel_files.py FOLDER [FUNCTION...]

With no FUNCTION, it copies the wheel's tables of operators and derivatives to FOLDER. Otherwise it
writes `files.json` there, with the source files of each C++ function and of the loops that it
calls. They come from the symbol table of torch's library, which lists the local symbols of each
source file after that file's name.
"""

from __future__ import annotations

import importlib.util
import json
import mmap
import os
import re
import shutil
import struct
import sys
from collections.abc import Iterator
from typing import Any

FILE, FUNCTION, GLOBAL = 4, 2, 0x10  # in a symbol's `st_info`
X86_64, RELATIVE = 62, 8
SYMBOL, RELOCATION = struct.Struct("<IB3xQQ"), struct.Struct("<QIIq")
LIBRARIES = ("libtorch_cpu.so", "libtorch_cuda.so")
GENERATED = ("Register", "CompositeViewCopyKernels", "Ufunc", "tmpxft")
TABLES = ("packaged/ATen/native/native_functions.yaml", "packaged/autograd/derivatives.yaml")
# A mangled name in one of torch's namespaces, up to the length of the function's own name.
MANGLED = re.compile(
    rb"_ZN(?:2at6native|2at4meta|5torch8autograd9generated7details)(?:12_GLOBAL__N_1|L)?(\d+)"
)
NATIVE = "aten/src/ATen/native"


class SharedLibrary:
    """A 64-bit ELF file."""

    def __init__(self, data: mmap.mmap) -> None:
        self.data = data
        (start,) = struct.unpack_from("<Q", data, 0x28)
        size, count, names = struct.unpack_from("<3H", data, 0x3A)
        headers = [struct.unpack_from("<I12x3Q", data, start + n * size) for n in range(count)]
        named = {self.text(headers[names][2] + each[0]): each[1:] for each in headers}
        self.sections = {name: (at, at + length) for name, (_, at, length) in named.items()}
        self.code_offset = named[".text"][1] - named[".text"][0]  # from an address to the file

    def text(self, start: int) -> str:
        return self.data[start : self.data.find(b"\0", start)].decode(errors="replace")

    def rows(self, section: str, row: struct.Struct) -> Iterator[Any]:
        return row.iter_unpack(self.data[slice(*self.sections.get(section, (0, 0)))])

    def functions(self) -> Iterator[tuple[str, int, int, str]]:
        """Each function's name, address and size, and for a local one the compiled file."""
        names, file = self.sections.get(".strtab", (0, 0))[0], ""
        for name, kind, address, size in self.rows(".symtab", SYMBOL):
            if kind == FILE:
                file = self.text(names + name)
            elif kind & ~GLOBAL == FUNCTION and (match := MANGLED.match(self.data, names + name)):
                end = match.end() + int(match[1])
                if self.data[end : end + 1] in (b"E", b"4"):  # or a structured kernel's method
                    own = self.data[match.end() : end].decode()
                    yield own, address, size, file if kind == FUNCTION else ""

    def loops_behind(self, bodies: list[tuple[int, int]]) -> set[int]:
        """The addresses of the loops that these functions call through a `DispatchStub`.

        The code reads the stub's pointer `DEFAULT` through the global offset table, and a
        relocation sets that pointer to the loop.
        """
        if struct.unpack_from("<H", self.data, 0x12) != (X86_64,):
            return set()
        used = {
            end + struct.unpack_from("<i", self.data, self.code_offset + end - 4)[0]
            for address, size in bodies
            for end in range(address + 4, address + size + 1)
        }
        symbols, names = self.sections[".dynsym"][0], self.sections[".dynstr"][0]
        pointers = set()
        for place, _, number, _ in self.rows(".rela.dyn", RELOCATION):
            if number and place in used:
                name, _, address, _ = SYMBOL.unpack_from(self.data, symbols + number * SYMBOL.size)
                if re.fullmatch(r"_ZN2at6native12DispatchStub.*7DEFAULTE", self.text(names + name)):
                    pointers.add(address)
        relocations = self.rows(".rela.dyn", RELOCATION) if pointers else ()
        return {to for place, kind, _, to in relocations if kind == RELATIVE and place in pointers}

    def path_of(self, function: str, compiled: str) -> str | None:
        """The file's path where the library's messages tell it, and otherwise only its name."""
        name, *variant = re.split(r"(?<=\.cpp)\.", compiled)  # such as Activation.cpp.AVX2.cpp
        if name.startswith(GENERATED):
            return None
        pattern = re.compile(
            rf"/((?:aten/src/ATen|torch/csrc)/(?:\w+/)*{re.escape(name)})\b".encode()
        )
        paths = {each.decode() for each in pattern.findall(self.data, *self.sections[".rodata"])}
        paths = {path for path in paths if ("/cpu/" in path) == bool(variant)}
        # A backend's folder may repeat a name, and the backend's functions then carry its name.
        of_backend = {path for path in paths if path.split("/")[-2] in function.split("_")}
        usual = paths & {f"{NATIVE}/{name}", f"{NATIVE}/cpu/{name}"}
        best = of_backend or usual or paths
        return best.pop() if len(best) == 1 else name


def source_files(path: str, wanted: list[str]) -> set[tuple[str, str]]:
    with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as data:
        if data[:6] != b"\x7fELF\x02\x01":
            return set()
        library = SharedLibrary(data)
        functions = list(library.functions())
        loops = library.loops_behind([each[1:3] for each in functions if each[0] in wanted])
        defined = {
            (name, re.sub(r"\.cpp\.\w+\.cpp$", ".cpp.DEFAULT.cpp", compiled))
            for name, address, _, compiled in functions
            if compiled and (name in wanted or address in loops)
        }
        paths = ((name, library.path_of(name, compiled)) for name, compiled in defined)
        return {(name, found) for name, found in paths if found}


def folder_of(package: str) -> str:
    spec = importlib.util.find_spec(package)
    return os.path.dirname(str(spec and spec.origin))


def main() -> None:
    output, *functions = sys.argv[1:]
    os.makedirs(output)
    if not functions:
        for table in filter(os.path.exists, (f"{folder_of('torchgen')}/{name}" for name in TABLES)):
            shutil.copy(table, output)
        return
    libraries = LIBRARIES[: 1 + (os.environ.get("TORCHBISECT_DEVICE") == "cuda")]
    paths = filter(os.path.exists, (f"{folder_of('torch')}/lib/{name}" for name in libraries))
    found = sorted(each for path in paths for each in source_files(path, functions))
    with open(os.path.join(output, "files.json"), "w", encoding="utf-8") as file:
        json.dump(found, file)


if __name__ == "__main__":
    main()
