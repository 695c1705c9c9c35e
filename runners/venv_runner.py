"""Run commands on this machine, in virtual environments and in its sandbox."""

import os
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from torchbisect.runners.builds.target import Target
from torchbisect.runners.common.cards import Gpu
from torchbisect.runners.common.errors import BadInputError, SetupError
from torchbisect.runners.common.hashing import content_hash
from torchbisect.runners.common.package_data import PROBE
from torchbisect.runners.common.progress import Progress
from torchbisect.runners.common.scratch import scratch_folder
from torchbisect.runners.common.settings import Settings, users_home
from torchbisect.runners.common.supervised import (
    ExitReport,
    SandboxPlan,
    run_supervised,
    start_supervisor,
    supervise_arguments,
)
from torchbisect.runners.common.trust import SandboxKind, Trust
from torchbisect.runners.environments.cache import Cache
from torchbisect.runners.environments.environment import Environment
from torchbisect.runners.environments.interpreters import Interpreters
from torchbisect.runners.environments.programs import share_programs
from torchbisect.runners.environments.swaps import share_bytecode
from torchbisect.runners.environments.uv import Uv
from torchbisect.runners.execution import run_folders
from torchbisect.runners.execution.compiled_objects import copy_from_siblings
from torchbisect.runners.execution.gpus import gpu_variables, lease_gpus
from torchbisect.runners.execution.import_check import import_check_spec, require_loaded
from torchbisect.runners.execution.overlays import has_overlay
from torchbisect.runners.execution.runner import Channel, Execution, Overlay, RunSpec
from torchbisect.runners.execution.variables import (
    compiler_cache_variables,
    hook_variables,
    inherited_variables,
    run_variables,
)
from torchbisect.runners.sandbox.access import Access
from torchbisect.runners.sandbox.detection import detect_sandbox
from torchbisect.runners.sandbox.location import parent_for_runs, short_path_to
from torchbisect.runners.sandbox.ports import launcher_variables
from torchbisect.runners.sandbox.readable import Installation, readable_by_strangers
from torchbisect.runners.sandbox.sandbox import Sandbox
from torchbisect.runners.warm.launch import server_spec, supervisor_arguments

_MOST_ATTEMPTS = 8  # of one run, each with the overlays that the last one turned out to need


@dataclass(frozen=True)
class _Place:
    """All that a supervisor needs to start one run, or one warm server."""

    access: Access
    scratch: str  # the run's own folders, as it sees them
    objects: str
    variables: dict[str, str]
    plan: SandboxPlan | None
    version: int  # of the sandbox, when the plan was made


class VenvRunner:
    name = "venv"

    def __init__(self, settings: Settings, uv: Uv, cache: Cache, progress: Progress) -> None:
        if os.pathsep in str(cache.root):
            raise BadInputError(
                f"the path of the cache, {cache.root}, has a `{os.pathsep}`, so its environments "
                "cannot be put on PATH. Set TORCHBISECT_CACHE to another folder."
            )
        self._settings = settings
        self._uv = uv
        self._cache = cache
        self._progress = progress
        self._interpreters = Interpreters(uv, progress)

    @property
    def sandbox(self) -> SandboxKind:
        return self._sandbox.kind

    @cached_property
    def _sandbox(self) -> Sandbox:
        return detect_sandbox(self._settings.sandbox).new_sandbox()

    def sees_our_files(self) -> bool:
        return True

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

    def _has_own_shared_memory(self, access: Access) -> bool:
        """Return whether all that a run can delete in /dev/shm is its own."""
        shows_users = any(path.resolve().is_relative_to("/dev/shm") for path in access.writable)
        return self.sandbox == "namespaces" and not shows_users

    def run(self, environment: Environment, spec: RunSpec) -> Execution:
        with self._hold_for(environment, spec) as venvs:
            return self._execute(environment, venvs, spec)

    @contextmanager
    def serve(
        self, environment: Environment, overlay: Overlay, spec: RunSpec, gpus: Sequence[Gpu]
    ) -> Iterator[Channel]:
        spec = server_spec(spec, overlay, str(PROBE.parent))
        with (
            self._hold_for(environment, spec) as venvs,
            self._place(environment, venvs, spec, gpus) as place,
        ):
            arguments_json = supervisor_arguments(
                spec,
                place.scratch,
                place.objects,
                remove=str(place.access.folder),
                also_wipe=["/dev/shm"] if self._has_own_shared_memory(place.access) else [],
            )
            with start_supervisor(
                "warm.supervisor", arguments_json, place.variables, place.plan, subprocess.DEVNULL
            ) as supervisor:
                assert supervisor.stdin
                assert supervisor.stdout
                inlet, outlet = supervisor.stdin.fileno(), supervisor.stdout.fileno()

                def write(data: bytes) -> None:
                    while data:
                        data = data[os.write(inlet, data) :]

                def review(exit_report: ExitReport) -> ExitReport | None:
                    return self._sandbox.review(exit_report, place.access, place.version)

                yield Channel(
                    place.scratch, outlet, write, lambda: os.read(outlet, 1 << 20), after_run=review
                )

    @contextmanager
    def _hold_for(self, environment: Environment, spec: RunSpec) -> Iterator[list[Path]]:
        """Check once that torch loads from the few files that a stranger's code can read."""
        with self.hold(environment) as venvs:
            checked = venvs[-1] / "strangers" / f"loads-with-{self.sandbox}"
            if spec.trust is Trust.STRANGER and not checked.exists():
                check = replace(import_check_spec(environment.build), trust=Trust.STRANGER)
                require_loaded(environment.build, self._execute(environment, venvs[-1:], check))
                checked.touch()
            yield venvs

    def _installation(self, environment: Environment, venvs: list[Path]) -> Installation:
        base = Installation.of_base(self._interpreters.path(environment.target))
        return Installation(venvs[0] / "bin" / "python", [*venvs, *base.prefixes])

    @contextmanager
    def _hold_venv(self, environment: Environment, base: Path | None) -> Iterator[Path]:
        interpreter = self._interpreters.path(environment.target)
        pins = environment.layer or environment.base

        def make(venv: Path) -> None:
            with self._progress.step(f"install {environment}") as detail:
                self._uv.run("venv", "--quiet", "--python", interpreter, venv)
                self._uv.install(pins, ["--python", venv], detail)
                if original := environment.original:
                    with self.hold(original if base else original.without_layer) as venvs:
                        share_bytecode(venvs[0], venv)
                if base:
                    packages = f"lib/python{environment.target.python}/site-packages"
                    link = f"import site; site.addsitedir({str(base / packages)!a})\n"
                    (venv / packages / "torchbisect-base.pth").write_text(link)
                else:
                    detail("first import")
                    # The import leaves torch's bytecode where a stranger's runs can read it too.
                    check = replace(import_check_spec(environment.build), writable=(venv,))
                    require_loaded(environment.build, self._execute(environment, [venv], check))

        # A venv contains its own path and its interpreter's, so both are part of the key.
        key = content_hash(environment.id, str(interpreter), str(self._cache.root))
        is_swap = environment.original is not None
        with self._cache.hold(key, str(environment), pins, make, is_swap=is_swap) as venv:
            if base:
                share_programs(base, venv)
            yield venv

    def _execute(self, environment: Environment, venvs: list[Path], spec: RunSpec) -> Execution:
        for _ in range(_MOST_ATTEMPTS):
            with (
                lease_gpus(spec, self._cache.locks) as gpus,
                self._place(environment, venvs, spec, gpus) as place,
            ):
                work = f"{place.scratch}/work"
                arguments_json = supervise_arguments(
                    spec.command,
                    work,
                    timeout=spec.timeout,
                    probe=f"{place.scratch}/probe",
                    objects=place.objects,
                    remove=str(place.access.folder),
                )
                variables = place.variables | hook_variables(spec, place.scratch)
                exit_report, log = run_supervised(
                    arguments_json, variables, self._progress, sandbox=place.plan
                )
                if reviewed := self._sandbox.review(exit_report, place.access, place.version):
                    collected = run_folders.collect(place.access.own_files, spec)
                    return Execution(reviewed, log, work, collected)
        raise SetupError(
            f"it writes to more places than the sandbox can cover, such as "
            f"{exit_report.refused[0].path}. --writable lets it write there."
        )

    @contextmanager
    def _place(
        self, environment: Environment, venvs: list[Path], spec: RunSpec, gpus: Sequence[Gpu]
    ) -> Iterator[_Place]:
        sandbox, installation = self._sandbox, self._installation(environment, venvs)
        # A stranger's code has caches of its own, so that it cannot plant a library in the user's.
        caches = [venv / "strangers" if spec.trust is Trust.STRANGER else venv for venv in venvs]
        parent = parent_for_runs(self._cache.root, is_seen=sandbox.kind != "namespaces")
        with (
            scratch_folder(parent) as folder,
            self._cache.locks.numbered(f"objects-{venvs[-1].name}") as number,
            ExitStack() as held,
        ):
            objects = caches[-1] / "objects" / str(number)
            kept = [objects, *(cache / "bytecode" for cache in caches)]
            ccache = None
            if spec.compiler_cache and shutil.which("ccache"):
                folders = self._cache.work_folders
                kept.append(ccache := held.enter_context(folders.hold(folders.ccache)))
            for path in kept:
                path.mkdir(parents=True, exist_ok=True)
            if spec.trust is not Trust.STRANGER:
                copy_from_siblings(objects)
            access = self._access(spec, folder, installation, kept)
            run_folders.fill(access.own_files, spec)

            scratch = sandbox.own_files_as_seen(access)
            variables = inherited_variables(spec) | launcher_variables()
            variables |= run_variables(spec, scratch, str(PROBE / "hook"), str(objects))
            variables |= self._python_variables(installation, venvs, caches, spec)
            if "TMPDIR" not in spec.variables:
                variables["TMPDIR"] = held.enter_context(short_path_to(variables["TMPDIR"]))
            if has_overlay(spec):
                variables["TORCHBISECT_OVERLAY_LINK"] = _link_overlay(
                    objects, scratch, sandbox.kind
                )
            if ccache:
                variables |= compiler_cache_variables(str(ccache), f"{scratch}/work")
            variables |= {name: str(path) for name, path in spec.named_folders.items()}
            variables |= gpu_variables(gpus)
            version = sandbox.version
            with sandbox.plan(access) as plan:
                yield _Place(access, scratch, str(objects), variables, plan, version)

    def _access(
        self, spec: RunSpec, folder: Path, installation: Installation, kept: list[Path]
    ) -> Access:
        users, named = [users_home(), Path.cwd()], spec.named_folders.values()
        if spec.trust is Trust.STRANGER:
            private = [*users, self._settings.home, self._cache.root]
            readable = [*readable_by_strangers(installation, private), *named]
            return Access(spec.trust, folder, kept, readable)
        likely_written = [Path("/tmp"), *users, *([spec.origin.parent] if spec.origin else [])]
        needed = [self._cache.root, PROBE.parent, *named, *filter(None, [spec.starts_with])]
        needed += spec.shown.values()
        return Access(spec.trust, folder, [*kept, *spec.writable], needed, likely_written)

    def _python_variables(
        self, installation: Installation, venvs: list[Path], caches: list[Path], spec: RunSpec
    ) -> dict[str, str]:
        """Put the venvs on PATH, and say where the bytecode of each installed folder is kept."""
        path = spec.variables.get("PATH") or os.environ.get("PATH", os.defpath)
        variables = {"PATH": os.pathsep.join([*(str(venv / "bin") for venv in venvs), path])}
        if venvs[0] not in spec.writable:
            own = dict(zip(venvs, caches, strict=True))
            roots = [*installation.prefixes, *installation.source_folders, PROBE]
            lines = (f"{root}\t{own.get(root, caches[-1]) / 'bytecode'}" for root in roots)
            variables["TORCHBISECT_BYTECODE"] = "\n".join(lines)
        return variables


def _link_overlay(objects: Path, scratch: str, sandbox: SandboxKind) -> str:
    """Return a path to the run's overlay that is the same in every run.

    Inductor names its precompiled header after torch's path, so each new path would cost 150 MB.
    """
    if sandbox == "namespaces":
        return f"{scratch}/overlay"
    link = Path(f"{objects}-overlay")
    link.unlink(missing_ok=True)
    link.symlink_to(f"{scratch}/overlay")
    return str(link)
