"""Wheels for packages that the index has only as source, such as torch-scatter.

Such a package links against one build of torch, so its wheel is looked up, or made, per build.
"""

import shutil
import tarfile
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from email.parser import BytesHeaderParser
from pathlib import Path
from urllib.parse import quote

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from torchbisect.runners.builds.build import Build, File
from torchbisect.runners.builds.index import PackageIndex
from torchbisect.runners.builds.index_pages import ForbiddenError, read_page
from torchbisect.runners.builds.index_settings import local_path
from torchbisect.runners.builds.target import Target
from torchbisect.runners.builds.web import Web
from torchbisect.runners.common.errors import NotApplicableError, SetupError, UnreachableError
from torchbisect.runners.common.progress import Progress
from torchbisect.runners.common.scratch import scratch_folder
from torchbisect.runners.common.settings import Settings
from torchbisect.runners.common.tar_files import extract_inside
from torchbisect.runners.common.trust import Trust
from torchbisect.runners.compiling.compiler import Compiler, SourcePackage
from torchbisect.runners.environments.environment import Environment
from torchbisect.runners.environments.resolver import (
    Requirements,
    Resolver,
    SourceOnlyError,
    no_wheel_message,
)
from torchbisect.runners.repro.strangers import require_index_names

_NATIVE = {".c", ".cc", ".cpp", ".cxx", ".cu", ".pyx", ".rs", ".f", ".f90", ".go"}


class Extensions:
    def __init__(
        self,
        settings: Settings,
        index: PackageIndex,
        web: Web,
        resolver: Resolver,
        compiler: Compiler,
        progress: Progress,
        *,
        may_compile: bool,
        may_build_pure: bool,
    ) -> None:
        self._settings = settings
        self._index = index
        self._web = web
        self._resolver = resolver
        self._compiler = compiler
        self._progress = progress
        self._may_compile = may_compile
        self._may_build_pure = may_build_pure

    def resolve(
        self, build: Build, target: Target, device: str, requested: Requirements, trust: Trust
    ) -> Environment:
        """Resolve, and supply a wheel for each package that turns out to lack one."""
        supplied: dict[str, str] = {}
        while True:
            try:
                whole = replace(
                    requested, requirements=(*requested.requirements, *supplied.values())
                )
                return self._resolver.resolve(build, target, whole)
            except SourceOnlyError as error:
                if error.package in supplied:
                    raise
                wanted = Requirement(error.package + error.versions)
                for requirement in map(Requirement, requested.requirements):
                    if requirement.name == wanted.name:
                        wanted.specifier &= requirement.specifier
                wheel = self._wheel(wanted, build, target, device, trust)
                if trust is Trust.STRANGER:
                    _require_no_url(wheel)
                supplied[error.package] = wheel.requirement(error.package)

    def _wheel(
        self, wanted: Requirement, build: Build, target: Target, device: str, trust: Trust
    ) -> File:
        listed = _matching(self._index.files(wanted.name), wanted.specifier)
        archive = max(
            (f for f in listed if not f.is_wheel), key=lambda f: Version(f.version), default=None
        )
        if archive is None:
            raise NotApplicableError(no_wheel_message(str(wanted), target))
        source = SourcePackage(
            f"{wanted.name} {archive.version}",
            archive.content_hash,
            lambda: self._unpacked(archive),
            trust=trust,
        )
        outage = None
        try:
            prebuilt = self._prebuilt(wanted, build, target)
        except UnreachableError as error:
            prebuilt, outage = None, error
            self._progress.notice(f"No prebuilt extensions: {error}.")
        if wheel := prebuilt or self._compiler.compiled(source, build, target, device):
            return wheel
        has_wheels = any(file.is_wheel and file.version == archive.version for file in listed)
        if self._may_compile or (self._may_build_pure and not has_wheels and _is_pure(source)):
            return self._compiler.compile(source, build, target, device)
        if has_wheels:
            raise NotApplicableError(no_wheel_message(source.name, target))
        if outage:
            raise SetupError(
                f"{source.name} may have a prebuilt wheel, but {outage}. --build compiles it."
            )
        raise NotApplicableError(f"{source.name} has no wheel for this torch: --build compiles it")

    def _prebuilt(self, wanted: Requirement, build: Build, target: Target) -> File | None:
        if not self._settings.upstream or Version(build.version).is_prerelease:
            return None
        page = quote(f"torch-{build.version}+{build.variant}.html")
        url = f"{self._settings.extension_wheels_url}/{page}"
        try:
            files = read_page(self._web, url, wanted.name, is_project_page=False)
        except ForbiddenError as error:
            if not error.may_be_missing:
                raise
            return None
        return target.best_wheel(_matching(files, wanted.specifier))

    @contextmanager
    def _unpacked(self, archive: File) -> Iterator[Path]:
        with scratch_folder() as scratch:
            path, into = Path(scratch, Path(archive.filename).name), Path(scratch, "unpacked")
            with path.open("wb") as file:
                self._web.download(archive, file)
            try:
                _unpack(path, into)
                (top,) = into.glob("*/")
            except (shutil.ReadError, tarfile.TarError, EOFError, ValueError) as error:
                raise SetupError(f"{archive.filename} is damaged: {error}") from None
            yield top


def _require_no_url(wheel: File) -> None:
    """uv follows the URLs that a local wheel requires, unlike those of a wheel on the index."""
    if path := local_path(wheel.url):
        with zipfile.ZipFile(path) as archive:
            for name in archive.namelist():
                if name.endswith(".dist-info/METADATA"):
                    facts = BytesHeaderParser().parsebytes(archive.read(name))
                    require_index_names(facts.get_all("Requires-Dist", []))


def _is_pure(source: SourcePackage) -> bool:
    with source.open() as tree:
        return not any(path.suffix.lower() in _NATIVE for path in tree.rglob("*"))


def _unpack(path: Path, into: Path) -> None:
    if path.suffix == ".zip":
        shutil.unpack_archive(path, into)
        return
    with tarfile.open(path) as archive:
        extract_inside(archive, into)


def _matching(files: Sequence[File], specifier: SpecifierSet) -> list[File]:
    available = [file for file in files if not file.yanked]
    versions = set(specifier.filter({file.version for file in available}))
    return [file for file in available if file.version in versions]
