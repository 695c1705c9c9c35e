"""Read a wheel's metadata without downloading the whole wheel."""

import re
import zipfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from email.parser import HeaderParser
from pathlib import Path

from torchbisect.runners.builds.build import Build, File, Kind
from torchbisect.runners.builds.web import Web
from torchbisect.runners.builds.wheel_files import read_wheel
from torchbisect.runners.common.json_files import JsonFiles

_VERSION_FILES = ("version.py", "_version.py", "__version__.py")
_REPOSITORY = re.compile(r"https?://(?:github\.com|gitlab\.com|codeberg\.org)/[\w.-]+/[\w.-]+")


@dataclass(frozen=True)
class WheelFacts:
    version: str | None
    commit: str | None
    variant: str
    url: str  # where it was read
    size: int
    top_level: tuple[str, ...]  # its folders and modules in site-packages
    repository: str | None


class FactsReader:
    def __init__(self, web: Web, cache: Path, *, refresh: bool) -> None:
        self._web = web
        self._stored = JsonFiles(cache / "wheel-facts", WheelFacts)
        self._refresh = refresh
        self._refreshed: set[str] = set()

    def build(
        self,
        package: str,
        version: str,
        wheel: File,
        kind: Kind,
        locate: Callable[[File], File] | None = None,
    ) -> Build:
        """Describe the build in a wheel. `locate` picks a working URL if the wheel has several."""
        key = wheel.content_hash
        facts = None if self._refresh and key not in self._refreshed else self._stored.get(key)
        if facts is None:
            located = locate(wheel) if locate else wheel
            read = read_wheel(self._web, located, lambda archive: _facts(archive, located))
            facts = self._stored.put(key, read)
            self._refreshed.add(key)
        wheel = replace(
            wheel,
            url=facts.url if locate else wheel.url,
            size=wheel.size or facts.size,
            commit=None if wheel.sha256 else facts.commit,
        )
        return Build(
            package,
            version,
            facts.variant,
            wheel,
            facts.commit,
            facts.version,
            from_pytorch=locate is not None,
            kind=kind,
            top_level=facts.top_level,
            repository=facts.repository,
        )


def _facts(archive: zipfile.ZipFile, wheel: File) -> WheelFacts:
    with archive:
        names = archive.namelist()
        tops = {name.partition("/")[0] for name in names if name.endswith(".py")}
        # Prefer the folder that has the distribution's name.
        filename = wheel.filename.replace("-", "_")
        ordered = sorted(tops, key=lambda top: (not filename.startswith(f"{top}_"), top))
        main = ordered[0] if ordered else ""
        paths = [path for file in _VERSION_FILES if (path := f"{main}/{file}") in names]
        source = "\n".join(archive.read(path).decode(errors="replace") for path in paths)
        listed = [name for name in names if re.fullmatch(r"[^/]+\.dist-info/METADATA", name)]
        metadata = archive.read(listed[0]).decode(errors="replace") if listed else ""
        size = sum(member.compress_size for member in archive.infolist())

    def assigned(name: str) -> str:
        pattern = rf"(?m)^(?:\w+ = )?{name}\s*(?::[^=\n]+)?=\s*(?:\w+ = )?['\"]([^'\"\n]+)['\"]"
        return match[1] if (match := re.search(pattern, source)) else ""

    version, cuda = assigned("__version__"), assigned("cuda")
    local = wheel.version.partition("+")[2] or version.partition("+")[2]
    in_version = re.search(r"[+.]g(?:it)?([0-9a-f]{7,40})\b", f"{version} {wheel.version}")
    named = [
        assigned("git_version"),
        assigned("commit_id").removeprefix("g"),
        in_version and in_version[1],
    ]
    return WheelFacts(
        version=version or None,
        commit=next(
            (name for name in named if name and re.fullmatch(r"[0-9a-f]{7,40}", name)), None
        ),
        variant=local
        if local and not in_version
        else "cu" + cuda.replace(".", "")
        if cuda
        else "cpu",
        url=wheel.url,
        size=size,
        top_level=tuple(ordered),
        repository=_repository(metadata),
    )


def _repository(metadata: str) -> str | None:
    headers = HeaderParser().parsestr(metadata)
    links = [*headers.get_all("Project-URL", []), *headers.get_all("Home-page", [])]
    for link in links:
        label, _, url = link.partition(",")
        if label.strip().lower() in ("source", "source code", "repository", "code"):
            return match[0] if (match := _REPOSITORY.match(url.strip())) else url.strip()
    hosted = (match[0] for link in links if (match := _REPOSITORY.search(link)))
    return next((url for url in hosted if "/sponsors/" not in url), None)
