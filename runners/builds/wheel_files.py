"""Read some files of a wheel by HTTP ranges, without downloading the whole wheel."""

import io
import tempfile
import zipfile
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from remotezip import RemoteFetcher, RemoteZipError

from torchbisect.runners.builds.build import File
from torchbisect.runners.builds.index_settings import local_path
from torchbisect.runners.builds.web import Web
from torchbisect.runners.common.errors import SetupError

Value = TypeVar("Value")
_FOR_A_FEW_FILES, _FOR_MANY_FILES = 64 << 10, 1 << 20  # the least bytes of a request


def read_wheel(
    web: Web, wheel: File, read: Callable[[zipfile.ZipFile], Value], least: int = _FOR_A_FEW_FILES
) -> Value:
    try:
        if path := local_path(wheel.url):
            with zipfile.ZipFile(path) as archive:
                return read(archive)
        try:
            with zipfile.ZipFile(io.BufferedReader(_RemoteFile(web, wheel.url), least)) as archive:
                return read(archive)
        except (RemoteZipError, zipfile.BadZipFile):  # the host may not support ranges
            with tempfile.TemporaryFile() as whole:
                web.download(wheel, whole)
                return read(zipfile.ZipFile(whole))
    except zipfile.BadZipFile as error:
        raise SetupError(f"{wheel.filename} is damaged: {error}") from None


def python_files(web: Web, wheel: File, names: Sequence[str]) -> dict[str, bytes]:
    """Return those of the named files that it has. With no names, return all its Python files."""

    def read(archive: zipfile.ZipFile) -> dict[str, bytes]:
        members = sorted(archive.infolist(), key=lambda each: each.header_offset)
        wanted = (
            e
            for e in members
            if e.filename.endswith(".py") and e.filename in (names or [e.filename])
        )
        return {each.filename: archive.read(each) for each in wanted}

    return read_wheel(web, wheel, read, _FOR_A_FEW_FILES if names else _FOR_MANY_FILES)


class _RemoteFile(io.RawIOBase):
    """Behind a buffer, one request serves many members. RemoteZip makes one for each."""

    def __init__(self, web: Web, url: str) -> None:
        self._fetcher = RemoteFetcher(url, session=web)
        self._size: int = self._fetcher.get_file_size()
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = max((0, self._position, self._size)[whence] + offset, 0)
        return self._position

    def readinto(self, buffer: Any) -> int:
        end = min(self._position + len(buffer), self._size)
        if end <= self._position:
            return 0
        data = self._fetcher.fetch((self._position, end - 1)).read()
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)
