"""Checks of this machine, each with what to do about it."""

import os
import shutil
import subprocess
import sysconfig
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from torchbisect.engine.store.store import Store
from torchbisect.runners.builds.index_pages import ForbiddenError, read_page
from torchbisect.runners.builds.index_settings import without_password
from torchbisect.runners.common import machine
from torchbisect.runners.common.errors import SetupError, TorchbisectError, explaining_os_errors
from torchbisect.runners.common.scratch import scratch_folder
from torchbisect.runners.common.settings import Settings
from torchbisect.runners.docker import engine
from torchbisect.runners.environments.cache import readable
from torchbisect.runners.pipeline.pipeline import Pipeline
from torchbisect.runners.sandbox.detection import REMEDIES, detect_sandbox

Status = Literal["ok", "warning", "problem"]
Finding = tuple[Status, str]
ONE_CUDA_BUILD = 8 * 10**9
_SANDBOXES = {
    "namespaces": "namespaces: a run's writes do not last, and a stranger's code is kept in",
    "landlock": "landlock: a run writes only in its own folders, and a stranger's code needs --yes",
    "none": "none: runs have all your rights, so shrink and a stranger's code need --yes",
}


@dataclass(frozen=True)
class Diagnosis:
    name: str
    status: Status
    detail: str


def run_checks(pipeline: Pipeline) -> list[Diagnosis]:
    checks = []
    for name, check in _CHECKS.items():
        try:
            with explaining_os_errors():
                checks += [Diagnosis(name, *finding) for finding in check(pipeline)]
        except TorchbisectError as error:
            checks.append(Diagnosis(name, "problem", str(error)))
    return checks


def _compiler(_pipeline: Pipeline) -> list[Finding]:
    compiler = os.environ.get("CXX", "g++")
    needed = "Inductor on the CPU and --build need"
    if not shutil.which(compiler):
        return [("warning", f"{compiler} is missing; {needed} it. Install it, or set CXX.")]
    with scratch_folder() as folder:
        Path(folder, "trial.cpp").write_text("#include <Python.h>\n#include <optional>\n")
        include = f"-I{sysconfig.get_path('include')}"
        command = [compiler, "-std=c++17", include, "-c", "trial.cpp"]
        trial = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    if trial.returncode:
        first_error = next(
            (line for line in trial.stderr.splitlines() if "error" in line), trial.stderr
        )
        return [
            ("warning", f"{needed} C++17 and Python's headers, but {compiler} says: {first_error}")
        ]
    findings: list[Finding] = [
        ("ok", f"{shutil.which(compiler)} compiles against Python's headers")
    ]
    if not shutil.which("openssl"):
        findings.append(("warning", "the openssl command is missing; Inductor runs it"))
    return findings


def _disk(pipeline: Pipeline) -> list[Finding]:
    cache = pipeline.cache
    free, used = shutil.disk_usage(cache.root).free, cache.size()
    detail = (
        f"{readable(free)} free; {readable(used)} of {readable(cache.budget)} used in {cache.root}"
    )
    findings: list[Finding] = [("ok", detail)]
    if free + used < ONE_CUDA_BUILD:
        findings = [("warning", f"{detail}. A CUDA build takes up to {readable(ONE_CUDA_BUILD)}.")]
    with scratch_folder(cache.root) as folder:
        Path(folder, "a").touch()
        try:
            Path(folder, "b").hardlink_to(Path(folder, "a"))
        except OSError:
            findings.append(
                ("warning", "the cache's file system has no hard links, so builds share nothing")
            )
    return findings


def _indexes(pipeline: Pipeline) -> list[Finding]:
    findings: list[Finding] = []
    settings = pipeline.indexes.index.settings
    pages = [f"{index.rstrip('/')}/torch/" for index in settings.indexes] + list(
        settings.find_links
    )
    for page in pages:
        try:
            versions = {
                file.public_version for file in read_page(pipeline.indexes.web, page, "torch")
            }
        except TorchbisectError as error:
            may_be_missing = isinstance(error, ForbiddenError) and error.may_be_missing
            lacks_torch = may_be_missing and len(pages) > 1
            findings.append(("ok" if lacks_torch else "problem", str(error)))
        else:
            findings.append(
                ("ok", f"{without_password(page)} lists {len(versions)} versions of torch")
            )
    if all(status == "ok" for status, _ in findings):
        findings.append(("ok", f"the latest release is {pipeline.indexes.catalog.releases()[-1]}"))
    return findings


def _gpu(_pipeline: Pipeline) -> list[Finding]:
    found: list[Finding] = [("ok", f"{gpu.name}, driver {gpu.driver}") for gpu in machine.gpus()]
    return found or [("ok", "none, so repros run on the CPU")]


def _pytorch_index(pipeline: Pipeline) -> list[Finding]:
    pytorch = pipeline.indexes.catalog.pytorch
    nightlies = pipeline.indexes.catalog.nightlies()
    if pytorch.problem:
        status: Status = "warning" if pipeline.settings.upstream else "ok"
        return [(status, f"{pytorch.problem}, so builds come from the package index")]
    return [
        (
            "ok",
            f"{pytorch.root} answers; {len(nightlies)} nightlies are known",
        )
    ]


def _docker(pipeline: Pipeline) -> list[Finding]:
    """Check the Docker engine and the base image, without pulling or building anything."""
    settings = pipeline.settings
    trouble: Status = "problem" if settings.runner == "docker" else "ok"
    try:
        version = engine.client().version()["Version"]
    except SetupError as error:
        return [(trouble, f"{error}; the venv runner needs none")]
    image = settings.base_image or settings.cpu_image
    if engine.has_image(image):
        return [("ok", f"engine {version}, with the image {image}")]
    if settings.upstream:
        return [("ok", f"engine {version}; the image {image} is still to be pulled")]
    return [(trouble, f"engine {version}, but the image {image} is not here and upstream is off")]


def _sandbox(pipeline: Pipeline) -> list[Finding]:
    found = detect_sandbox(pipeline.settings.sandbox)
    findings: list[Finding] = [
        ("ok" if found.kind != "none" else "warning", _SANDBOXES[found.kind])
    ]
    for kind, problem in found.problems.items():
        findings.append(("warning", f"no {kind}: {problem}. {REMEDIES[kind]}"))
    if found.kind == "none" and not found.problems:
        findings.append(("warning", "TORCHBISECT_SANDBOX=none turns it off"))
    if found.kind == "namespaces" and not found.guarded:
        detail = "seccomp cannot watch a run here, so it can write only in /tmp, ~ and its folder"
        findings.append(("warning", detail))
    settings = pipeline.settings
    if settings.runner != "venv" and _has_base_image(settings):
        findings.insert(0, ("ok", "container, with the Docker runner. With venvs it is this:"))
    return findings


def _has_base_image(settings: Settings) -> bool:
    try:
        return engine.has_image(settings.base_image or settings.cpu_image) or settings.upstream
    except SetupError:
        return False


def _python(pipeline: Pipeline) -> list[Finding]:
    here = [
        target.python_version
        for target in pipeline.executor.runner.pythons()
        if target.is_installed
    ]
    return [("ok", f"{', '.join(here)}; {pipeline.uv.run('--version').strip()}")]


def _parallel(pipeline: Pipeline) -> list[Finding]:
    runs, memory = (
        pipeline.settings.jobs or machine.parallel_runs(),
        readable(machine.available_memory()),
    )
    return [("ok", f"{runs} at a time, on {machine.cores()} cores with {memory} available")]


def _database(pipeline: Pipeline) -> list[Finding]:
    with Store(pipeline.settings) as store:
        return [("ok", f"{store.engine.url} holds {len(store.repros.names())} repros")]


_CHECKS: dict[str, Callable[[Pipeline], list[Finding]]] = {
    "compiler": _compiler,
    "disk": _disk,
    "index": _indexes,
    "PyTorch": _pytorch_index,
    "GPU": _gpu,
    "Docker": _docker,
    "sandbox": _sandbox,
    "Python": _python,
    "runs": _parallel,
    "database": _database,
}
