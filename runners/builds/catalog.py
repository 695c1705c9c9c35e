"""The builds of torch that can be had, from the package index and from PyTorch's own."""

import platform
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import date
from functools import cached_property

from packaging.version import Version

from runners.builds.build import Build, File
from runners.builds.index import PackageIndex
from runners.builds.nightlies import guess_versions, renamed
from runners.builds.pytorch_index import Channel, PyTorchIndex
from runners.builds.target import Target
from runners.builds.variants import CPU, KNOWN_CUDA, cuda_version, why_not_on
from runners.builds.web import Web
from runners.builds.wheel_facts import WheelFacts, read_facts
from runners.errors import BadInputError, NotApplicableError, UnreachableError
from runners.machine import Gpu
from runners.progress import Progress
from runners.settings import Settings
from runners.stored import StoredValues, write_whole

PACKAGE = "torch"


class Catalog:
    """Lists are oldest first, and leave out what was yanked."""

    def __init__(
        self,
        settings: Settings,
        index: PackageIndex,
        web: Web,
        progress: Progress,
        gpu: Gpu | None = None,
        *,
        refresh: bool = False,
    ) -> None:
        self.pytorch = PyTorchIndex(settings, web, progress)
        self._settings = settings
        self._index = index
        self._web = web
        self._progress = progress
        self._gpu = gpu
        self._facts = StoredValues(settings.cache / "wheel-facts", WheelFacts)
        self._refresh = refresh
        self._refreshed: set[str] = set()

    @cached_property
    def variants(self) -> list[str]:
        """Those that suit the device and its driver, the preferred one first."""
        if self._settings.variant or not self._gpu:
            return [self._settings.variant or CPU]
        named = {*KNOWN_CUDA, *self.pytorch.nightly_variants()}
        usable = [variant for variant in named if not why_not_on(self._gpu, variant)]
        return sorted(usable, key=lambda variant: cuda_version(variant) or (), reverse=True)

    def prefer_one_variant(self, versions: Sequence[Version], target: Target) -> None:
        """Put first the variant that most of these versions have, so that only torch changes."""

        def missing(variant: str) -> int:
            return sum(not target.best_wheel(self._of_variant(v, variant)) for v in versions)

        self.variants.sort(key=missing)

    def releases(self) -> list[Version]:
        releases = self._releases
        if not releases:
            raise BadInputError(
                f"no release of torch is listed at {', '.join(self._index.locations)}"
            )
        return releases

    def candidates(self) -> list[Version]:
        """PyTorch's test index leaves out the candidate's number, so those count as rc0."""
        listed = self._listed(Channel.CANDIDATE)
        named = [v if v.pre else Version(f"{v}rc0") for v in listed if v not in self._releases]
        return sorted({*named, *self._on_package_index(Channel.CANDIDATE)})

    def nightlies(self) -> list[Version]:
        return sorted({*self._listed(Channel.NIGHTLY), *self._on_package_index(Channel.NIGHTLY)})

    def unlisted_nightly(self, day: date) -> Version | None:
        """Try the addresses that the nightly of a day would have. The index hides old files."""
        own = Target(platform.python_version())
        for variant in self.variants:
            listed = self.pytorch.files(Channel.NIGHTLY, variant, PACKAGE)
            if self.pytorch.problem or not listed:
                continue
            known = sorted({file.public_version for file in listed})
            templates = [file for file in listed if file.public_version == known[0]]
            for version in guess_versions(day, known, self._index.files(PACKAGE)):
                files = [
                    replace(file, url=self.pytorch.direct_url(variant, file.filename))
                    for file in renamed(templates, version)
                ]
                found = [f for f in files if own.best_wheel([f]) and self.pytorch.locate(f)]
                if found:
                    tag = found[0].filename.rpartition("-")[2]
                    self.pytorch.remember(
                        variant, PACKAGE, [f for f in files if f.filename.endswith(f"-{tag}")]
                    )
                    return version
        return None

    def is_yanked(self, version: Version) -> bool:
        files = [file for file in self._index.files(PACKAGE) if file.public_version == version]
        return bool(files) and all(file.yanked for file in files)

    def wheel(self, version: Version, target: Target) -> File | None:
        return next((wheel for wheel, _ in self._wheels(version, target)), None)

    def build(self, version: Version, target: Target) -> Build:
        trouble = None
        for listed, from_pytorch in self._wheels(version, target):
            try:
                facts = self._read_facts(listed, from_pytorch=from_pytorch)
            except (NotApplicableError, UnreachableError) as error:
                trouble = error
                continue
            if not from_pytorch and self._settings.upstream and "+" not in listed.version:
                lack = f"PyTorch's index has no {'/'.join(self.variants[:3])} wheel of it"
                why = trouble or self.pytorch.problem or lack
                what = "torch" if self.pytorch.problem else f"torch {version}"
                self._progress.notice(f"Taking {what} from the package index: {why}.")
            wheel = replace(listed, size=listed.size or facts.size)
            wheel = replace(wheel, url=facts.url) if from_pytorch else wheel
            wheel = wheel if wheel.sha256 else replace(wheel, commit=facts.commit)
            return Build(
                PACKAGE,
                str(version),
                facts.variant,
                wheel,
                facts.commit,
                facts.version,
                from_pytorch,
            )
        if trouble:
            raise trouble
        return Build(PACKAGE, str(version))

    def _read_facts(self, wheel: File, *, from_pytorch: bool) -> WheelFacts:
        key = wheel.content_hash
        stale = self._refresh and key not in self._refreshed
        if not stale and (facts := self._facts.get(key)):
            return facts
        located = self.pytorch.locate(wheel) if from_pytorch else wheel
        if located is None:
            raise NotApplicableError(f"{wheel.filename} is gone from PyTorch's file hosts")
        self._refreshed.add(key)
        return self._facts.put(key, read_facts(self._web, located, PACKAGE))

    def _wheels(self, version: Version, target: Target) -> Iterator[tuple[File, bool]]:
        """The wheels that fit, best first, each with whether it is from PyTorch's index."""
        files = [
            f for f in self._index.files(PACKAGE) if f.public_version == version and not f.yanked
        ]
        packaged = target.best_wheel(files)
        if packaged and "+" in packaged.version:  # the user's own index has chosen a variant
            yield packaged, False
        for variant in self.variants:
            if wheel := target.best_wheel(self._of_variant(version, variant)):
                yield wheel, True
        if packaged:
            yield packaged, False

    def _of_variant(self, version: Version, variant: str) -> list[File]:
        listed_as = Version(version.base_version) if version.pre == ("rc", 0) else version
        return [
            f for f in self._page(Channel.of(version), variant) if f.public_version == listed_as
        ]

    def _page(self, channel: Channel, variant: str) -> list[File]:
        files = self.pytorch.files(channel, variant, PACKAGE)
        if not files and self._settings.upstream and self.pytorch.problem and self._index.is_down:
            return self.pytorch.last_seen(
                channel, variant, PACKAGE
            )  # offline: go by what is cached
        return files

    def _listed(self, channel: Channel) -> set[Version]:
        files = (file for variant in self.variants for file in self._page(channel, variant))
        return {file.public_version for file in files if "+" in file.version}

    def _on_package_index(self, channel: Channel) -> set[Version]:
        files = (file for file in self._index.files(PACKAGE) if file.is_wheel and not file.yanked)
        return {f.public_version for f in files if Channel.of(f.public_version) is channel}

    @cached_property
    def _releases(self) -> list[Version]:
        packaged = self._on_package_index(Channel.RELEASE)
        others = (v for v in self._listed(Channel.RELEASE) - packaged if not v.is_prerelease)
        releases = sorted({*packaged, *(v for v in others if not self.is_yanked(v))})
        # For the noxfile, which names a session after each release and cannot ask an index.
        write_whole(self._settings.cache / "releases.txt", "\n".join(map(str, releases)).encode())
        return releases
