"""What a wheel says about itself in `version.py`, read without downloading the rest."""

import re
import tempfile
import zipfile
from dataclasses import dataclass

from remotezip import RemoteZip, RemoteZipError

from runners.builds.build import File
from runners.builds.index_settings import local_path
from runners.builds.web import Web
from runners.errors import SetupError


@dataclass(frozen=True)
class WheelFacts:
    version: str | None
    commit: str | None
    variant: str
    url: str  # where it was read
    size: int


def read_facts(web: Web, wheel: File, package: str) -> WheelFacts:
    try:
        source, size = _read_member(web, wheel, f"{package}/version.py")
    except zipfile.BadZipFile as error:
        raise SetupError(f"{wheel.filename} is damaged: {error}") from None

    def assigned(name: str) -> str | None:
        match = re.search(
            rf"^{name}\s*(?::[^=\n]+)?=\s*['\"]([^'\"\n]+)['\"]", source, re.MULTILINE
        )
        return match[1] if match else None

    version, commit, cuda = assigned("__version__"), assigned("git_version"), assigned("cuda")
    named = wheel.version.partition("+")[2] or (version or "").partition("+")[2]
    return WheelFacts(
        version=version,
        commit=commit if re.fullmatch(r"[0-9a-f]{7,40}", commit or "") else None,
        variant=named or ("cu" + cuda.replace(".", "") if cuda else "cpu"),
        url=wheel.url,
        size=size,
    )


def _read_member(web: Web, wheel: File, name: str) -> tuple[str, int]:
    """The text of one file, and the size of the whole wheel."""

    def read(archive: zipfile.ZipFile) -> tuple[str, int]:
        with archive:
            data = archive.read(name) if name in archive.namelist() else b""
            return data.decode(errors="replace"), sum(i.compress_size for i in archive.infolist())

    if path := local_path(wheel.url):
        return read(zipfile.ZipFile(path))
    try:
        # Not every host takes a range that counts from the end.
        return read(RemoteZip(wheel.url, session=web, support_suffix_range=False))
    except (RemoteZipError, zipfile.BadZipFile):  # no ranges here
        with tempfile.TemporaryFile() as whole:
            web.download(wheel, whole)
            return read(zipfile.ZipFile(whole))
