"""Compile a commit from source, for ranges in which native code changed."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from packaging.version import Version

from torchbisect.engine.bisect.build_runs import BuildRuns
from torchbisect.engine.history.clones import Clones
from torchbisect.engine.history.git import GitHistory
from torchbisect.engine.history.sources import Repository
from torchbisect.runners.builds.build import Build, BuildRef, Kind
from torchbisect.runners.common.errors import NotApplicableError
from torchbisect.runners.common.logins import logins_in, without_logins
from torchbisect.runners.common.trust import Trust
from torchbisect.runners.compiling.compiler import SourcePackage
from torchbisect.runners.execution.runner import RunSpec

# A quick build. Each switch removes a backend, and may remove the bug with it.
_TORCH_LEAVES_OUT = ("DISTRIBUTED", "NCCL", "MKLDNN", "FBGEMM", "NNPACK", "QNNPACK", "XNNPACK")
_FIND_NVCC = 'PATH="$PATH:${CUDA_HOME:-${CUDA_PATH:-/usr/local/cuda}}/bin"; command -v nvcc'


def compiled(
    runs: BuildRuns, repository: Repository, history: GitHistory, sha: str, neighbour: Build
) -> BuildRef:
    """Return a build that is compiled on first use, with the version of the nearby `neighbour`."""
    pipeline, fixed = runs.pipeline, runs.fixed
    location, version = str(repository.location), f"{neighbour.version}+git{sha[:9]}"
    clones = Clones(pipeline.cache, pipeline.progress, {**pipeline.logins, **logins_in(location)})
    source = SourcePackage(
        f"{neighbour.package} {sha[:9]}",
        sha,
        lambda: clones.checkout(without_logins(location), sha, history.origin()),
        {"SETUPTOOLS_SCM_PRETEND_VERSION": version},  # the copy that is compiled has no .git
    )
    if neighbour.package == "torch":
        with_cuda = pipeline.planner.device == "cuda"
        variables = {f"USE_{name}": "0" for name in _TORCH_LEAVES_OUT} | {
            "USE_CUDA": str(int(with_cuda))
        }
        variables |= {
            "BUILD_TEST": "0",
            "PYTORCH_BUILD_VERSION": version,
            "PYTORCH_BUILD_NUMBER": "1",
        }
        checkout = source.open

        @contextmanager
        def prepared() -> Iterator[Path]:
            if with_cuda:
                _require_nvcc(runs, neighbour)
            with checkout() as tree:
                # Unless this folder exists, some trees clone NCCL even if they do not use it.
                (tree / "third_party" / "nccl").mkdir(parents=True, exist_ok=True)
                yield tree

        source = replace(
            source,
            open=prepared,
            variables=variables,
            tools=["cmake>=3.27,<4"],  # older trees fail under CMake 4, and newer ones need 3.27
            tool_lists=["requirements-build.txt", "requirements.txt"],
            compiler_cache=True,
        )

    def fetch() -> Build:
        torch = fixed.torch.fetch() if fixed.torch else neighbour
        wheel = pipeline.planner.compiler.compile(
            source, torch, fixed.target, pipeline.planner.device
        )
        build = pipeline.indexes.facts.build(
            neighbour.package, str(wheel.public_version), wheel, Kind.COMMIT
        )
        return replace(build, commit=None)  # so that the commit it reports is not checked

    return BuildRef(neighbour.package, sha[:9], Kind.COMMIT, fetch)


def _require_nvcc(runs: BuildRuns, torch: Build) -> None:
    """Refuse at once, rather than after a checkout and a long build that cannot use the GPU."""
    pipeline = runs.pipeline
    environment = pipeline.planner.bare_environment(Version(torch.version), runs.fixed.target)
    runner = pipeline.executor.runner
    spec = RunSpec({}, ("sh", "-c", _FIND_NVCC), 60, trust=Trust.OWN)
    if runner.run(environment, spec).exit_report.status != 0:
        advice = (
            "Name a `devel` image in TORCHBISECT_CUDA_IMAGE or TORCHBISECT_BASE_IMAGE"
            if runner.name == "docker"
            else "Install NVIDIA's CUDA toolkit and set CUDA_HOME"
        )
        raise NotApplicableError(
            f"torch cannot be compiled for CUDA without nvcc. {advice}, or use --device cpu."
        )
