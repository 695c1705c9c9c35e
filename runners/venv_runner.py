"""Run commands on this machine, in virtual environments."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from runners.builds.target import Target
from runners.common.hashing import content_hash
from runners.common.json_files import write_files
from runners.common.machine import Gpu, lease_gpu
from runners.common.package_data import PROBE
from runners.common.progress import Progress
from runners.common.scratch import scratch_folder
from runners.common.supervised import run_supervised, supervise_arguments
from runners.environments.cache import Cache
from runners.environments.environment import Environment
from runners.environments.interpreters import Interpreters
from runners.environments.uv import Uv
from runners.execution.import_check import import_check_spec, require_loaded
from runners.execution.overlays import link_variables
from runners.execution.runner import Channel, Execution, Overlay, RunSpec
from runners.execution.variables import (
    compiler_cache_variables,
    hook_variables,
    inherited_variables,
    run_variables,
)
from runners.warm.launch import server_spec, supervisor_arguments, supervisor_command


class VenvRunner:
    name = "venv"

    def __init__(self, uv: Uv, cache: Cache, progress: Progress) -> None:
        self._uv = uv
        self._cache = cache
        self._progress = progress
        self._interpreters = Interpreters(uv, progress)

    def pythons(self) -> Iterator[Target]:
        return self._interpreters.offered()

    def target(self, python: str) -> Target:
        return self._interpreters.get(python)

    @contextmanager
    def hold(self, environment: Environment) -> Iterator[list[Path]]:
        """Install and protect the venvs, and yield them: the layer's, if any, then the base's."""
        with ExitStack() as held:
            base = held.enter_context(self._hold_venv(environment.without_layer, None))
            if environment.layer:
                yield [held.enter_context(self._hold_venv(environment, base)), base]
            else:
                yield [base]

    def run(self, environment: Environment, spec: RunSpec) -> Execution:
        with self.hold(environment) as venvs:
            return self._execute(venvs, spec)

    @contextmanager
    def serve(
        self, environment: Environment, overlay: Overlay, spec: RunSpec, gpu: Gpu | None
    ) -> Iterator[Channel]:
        spec = server_spec(spec, overlay, str(PROBE.parent))
        with self.hold(environment) as venvs, self._scratch(venvs, spec, gpu) as place:
            scratch, objects, variables = place
            arguments_json = supervisor_arguments(spec, str(scratch), objects, remove=str(scratch))
            with subprocess.Popen(
                supervisor_command(sys.executable, str(PROBE.parent), arguments_json),
                env=variables,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                bufsize=0,
                start_new_session=True,
            ) as supervisor:
                assert supervisor.stdin
                assert supervisor.stdout
                inlet, outlet = supervisor.stdin.fileno(), supervisor.stdout.fileno()

                def write(data: bytes) -> None:
                    while data:
                        data = data[os.write(inlet, data) :]

                yield Channel(str(scratch), outlet, write, lambda: os.read(outlet, 1 << 20))

    @contextmanager
    def _hold_venv(self, environment: Environment, base: Path | None) -> Iterator[Path]:
        interpreter = self._interpreters.path(environment.target)
        pins = environment.layer or environment.base

        def make(venv: Path) -> None:
            with self._progress.step(f"install {environment}") as detail:
                self._uv.run("venv", "--quiet", "--python", interpreter, venv)
                self._uv.install(pins, ["--python", venv], detail)
                if base:
                    packages = f"lib/python{environment.target.python}/site-packages"
                    link = f"import site; site.addsitedir({str(base / packages)!a})\n"
                    (venv / packages / "torchbisect-base.pth").write_text(link)
                else:
                    detail("first import")
                    require_loaded(
                        environment.build,
                        self._execute([venv], import_check_spec(environment.build)),
                    )

        # A venv contains its own path and its interpreter's, so both are part of the key.
        key = content_hash(environment.id, str(interpreter), str(self._cache.root))
        with self._cache.hold(key, str(environment), pins, make) as venv:
            yield venv

    def _execute(self, venvs: list[Path], spec: RunSpec) -> Execution:
        with (
            lease_gpu(spec.device, self._cache.locks, spec.gpu) as gpu,
            self._scratch(venvs, spec, gpu) as (scratch, objects, variables),
        ):
            work = scratch / "work"
            arguments_json = supervise_arguments(
                spec.command,
                str(work),
                timeout=spec.timeout,
                probe=str(scratch / "probe"),
                objects=objects,
                remove=str(scratch),
            )
            variables.update(hook_variables(spec, str(scratch)))
            exit_report, log = run_supervised(arguments_json, variables, self._progress)
            made = (work / spec.collect).glob("*") if spec.collect else ()
            collected = {path.name: path.read_bytes() for path in made if path.is_file()}
            return Execution(exit_report, log, str(work), collected)

    @contextmanager
    def _scratch(
        self, venvs: list[Path], spec: RunSpec, gpu: Gpu | None
    ) -> Iterator[tuple[Path, str, dict[str, str]]]:
        """Yield a folder with the run's files, a folder for compiled C++, and the variables."""
        with (
            scratch_folder() as scratch,
            self._cache.locks.numbered(f"objects-{venvs[-1].name}") as number,
            ExitStack() as held,
        ):
            objects = venvs[-1] / "objects" / str(number)
            objects.mkdir(parents=True, exist_ok=True)
            for part in ("work", "home", "tmp", "probe"):
                (scratch / part).mkdir()
            work = scratch / "work"
            write_files(work, spec.files)
            variables = inherited_variables(spec) | run_variables(
                spec, str(scratch), str(PROBE / "hook"), str(objects)
            )
            variables |= link_variables(spec, f"{objects}-overlay")
            if spec.source:
                ignored = shutil.ignore_patterns(".git")
                shutil.copytree(spec.source, work / "source", symlinks=True, ignore=ignored)
            if spec.compiler_cache and shutil.which("ccache"):
                folders = self._cache.work_folders
                ccache = held.enter_context(folders.hold(folders.ccache))
                variables |= compiler_cache_variables(str(ccache), str(work))
            path = variables.get("PATH") or os.environ.get("PATH", os.defpath)
            variables["PATH"] = os.pathsep.join([*(str(venv / "bin") for venv in venvs), path])
            variables |= {"CUDA_VISIBLE_DEVICES": gpu.uuid} if gpu else {}
            yield scratch, str(objects), variables
