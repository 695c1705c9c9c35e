"""Wheels for packages that the index has only as source, such as torch-scatter.

Such a package links against one build of torch, so its wheel is looked up, or made, per build.
"""

import hashlib
import io
import os
import tarfile
import tomllib
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath
from urllib.parse import quote

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name, parse_wheel_filename
from packaging.version import Version

from runners.builds.build import Build, File
from runners.builds.index import PackageIndex, read_page
from runners.builds.target import Target
from runners.builds.web import Web
from runners.environments.cache import Cache
from runners.environments.environment import Environment
from runners.environments.resolver import Resolver, SourceOnlyError, no_wheel_message
from runners.errors import NotApplicableError, SetupError, UnreachableError
from runners.hashing import content_hash
from runners.machine import parallel_runs
from runners.progress import Progress
from runners.runner import Job, Runner
from runners.settings import Settings
from runners.shipped import PROBE
from runners.stored import write_whole

COMPILE_SECONDS = 4 * 3600


class Extensions:
    def __init__(
        self,
        settings: Settings,
        index: PackageIndex,
        web: Web,
        cache: Cache,
        resolver: Resolver,
        runner: Runner,
        progress: Progress,
        *,
        may_compile: bool,
    ) -> None:
        self._settings = settings
        self._index = index
        self._web = web
        self._cache = cache
        self._resolver = resolver
        self._runner = runner
        self._progress = progress
        self._may_compile = may_compile

    def resolve(
        self, build: Build, target: Target, device: str, requirements: Sequence[str]
    ) -> Environment:
        """Resolve, and supply a wheel for each package that turns out to lack one."""
        supplied: dict[str, str] = {}
        while True:
            try:
                return self._resolver.resolve(build, target, [*requirements, *supplied.values()])
            except SourceOnlyError as error:
                if error.package in supplied:
                    raise
                wanted = Requirement(error.package + error.versions)
                for requirement in map(Requirement, requirements):
                    if requirement.name == wanted.name:
                        wanted.specifier &= requirement.specifier
                wheel = self._wheel(wanted, build, target, device)
                supplied[error.package] = wheel.requirement(error.package)

    def _wheel(self, wanted: Requirement, build: Build, target: Target, device: str) -> File:
        listed = _matching(self._index.files(wanted.name), wanted.specifier)
        source = max(
            (f for f in listed if not f.is_wheel), key=lambda f: Version(f.version), default=None
        )
        if source is None:
            raise NotApplicableError(no_wheel_message(str(wanted), target))
        if prebuilt := self._prebuilt(wanted, build, target):
            return prebuilt
        assert build.wheel
        made_for = [build.wheel.content_hash, target.identity, device]
        key = content_hash(source.content_hash, *made_for)
        folder = self._cache.root / "compiled" / key
        with self._cache.locks.hold(f"compile-{key}"):
            if not any(folder.glob("*.whl")):
                name = f"{wanted.name} {source.version}"
                if self._may_compile:
                    with self._progress.step(f"compile {name} for {build}"):
                        self._compile(source, build, target, device, folder)
                elif any(file.is_wheel and file.version == source.version for file in listed):
                    raise NotApplicableError(no_wheel_message(name, target))
                else:
                    raise NotApplicableError(
                        f"{name} has no wheel for {build}: --build compiles it"
                    )
        path = next(folder.glob("*.whl"))
        sha256 = hashlib.sha256(path.read_bytes()).hexdigest()
        return File(path.name, path.as_uri(), str(parse_wheel_filename(path.name)[1]), sha256)

    def _prebuilt(self, wanted: Requirement, build: Build, target: Target) -> File | None:
        if not self._settings.upstream or Version(build.version).is_prerelease:
            return None
        page = quote(f"torch-{build.version}+{build.variant}.html")
        try:
            files = read_page(
                self._web, f"{self._settings.extension_wheels_url}/{page}", wanted.name
            )
        except UnreachableError as error:
            self._progress.notice(f"No prebuilt extensions: {error}")
            return None
        return target.best_wheel(_matching(files, wanted.specifier))

    def _compile(
        self, source: File, build: Build, target: Target, device: str, folder: Path
    ) -> None:
        files = self._unpack(source)
        try:
            system = tomllib.loads(files.get("source/pyproject.toml", b"").decode()).get(
                "build-system", {}
            )
            requires = [
                Requirement(text) for text in system.get("requires", ["setuptools", "wheel"])
            ]
        except ValueError as error:
            raise SetupError(f"{source.filename} has a broken pyproject.toml: {error}") from None
        tools = [str(tool) for tool in requires if canonicalize_name(tool.name) != build.package]
        backend = system.get("build-backend", "setuptools.build_meta:__legacy__")
        job = Job(
            files | {"build_wheel.py": (PROBE / "build_wheel.py").read_bytes()},
            (
                "python",
                "build_wheel.py",
                "source",
                "dist",
                backend,
                *system.get("backend-path", []),
            ),
            COMPILE_SECONDS,
            device,
            {"MAX_JOBS": os.environ.get("MAX_JOBS", str(parallel_runs()))},
            collect="dist",
        )
        toolchain = self._resolver.resolve(build, target, tools, optional=["ninja"])
        execution = self._runner.run(toolchain, job)
        wheels = {name: data for name, data in execution.collected.items() if name.endswith(".whl")}
        if execution.ending.status != 0 or not wheels:
            write_whole(folder / "failed.log", execution.log.encode())
            last_line = execution.log.strip().rpartition("\n")[2]
            raise SetupError(
                f"{source.filename} did not compile for {build}: {last_line} "
                f"(see {folder}/failed.log)"
            )
        for name, data in wheels.items():
            write_whole(folder / name, data)

    def _unpack(self, source: File) -> dict[str, bytes]:
        """Its plain files, with `source` in place of the archive's top folder."""
        data = io.BytesIO()
        self._web.download(source, data)
        data.seek(0)
        try:
            members = dict(_members(data, source.filename))
        except (tarfile.TarError, zipfile.BadZipFile, EOFError) as error:
            raise SetupError(f"{source.filename} is damaged: {error}") from None
        paths = {PurePosixPath(name).parts[1:]: content for name, content in members.items()}
        return {
            "/".join(["source", *parts]): data
            for parts, data in paths.items()
            if parts and ".." not in parts
        }


def _members(data: io.BytesIO, filename: str) -> Iterator[tuple[str, bytes]]:
    if filename.endswith(".zip"):
        with zipfile.ZipFile(data) as zipped:
            yield from ((n, zipped.read(n)) for n in zipped.namelist() if not n.endswith("/"))
        return
    with tarfile.open(fileobj=data) as archive:
        for member in archive:
            if member.isfile() and (content := archive.extractfile(member)):
                yield member.name, content.read()


def _matching(files: Sequence[File], specifier: SpecifierSet) -> list[File]:
    available = [file for file in files if not file.yanked]
    versions = set(specifier.filter({file.version for file in available}))
    return [file for file in available if file.version in versions]
