"""The parts of this package put together: from a repro and a version to a result."""

import threading
from collections.abc import Sequence
from contextlib import ExitStack, nullcontext
from dataclasses import replace
from functools import cached_property, partial

from packaging.requirements import Requirement
from packaging.version import Version

from runners.builds.build import Build, BuildRef
from runners.builds.catalog import Catalog
from runners.builds.index import PackageIndex
from runners.builds.index_settings import load_index_settings
from runners.builds.target import Target
from runners.builds.web import Web
from runners.builds.wheel_facts import FactsReader
from runners.common import machine
from runners.common.errors import (
    BadInputError,
    NotApplicableError,
    SetupError,
    TorchbisectError,
    explaining_os_errors,
)
from runners.common.hashing import content_hash
from runners.common.progress import Progress
from runners.common.settings import Settings
from runners.compiling.compiler import Compiler
from runners.compiling.extensions import Extensions
from runners.environments.environment import Environment
from runners.environments.pythons import rank_pythons
from runners.environments.resolver import Requirements, Resolver
from runners.environments.uv import Uv
from runners.execution.overlays import BACKEND_VARIABLE, Patch, with_overlay
from runners.execution.runner import Execution, Runner, RunSpec
from runners.failures.noise import printable
from runners.options import RunOptions, requirements_of
from runners.pipeline.cache import open_cache
from runners.pipeline.requirements import FixedInputs, require_applicable, requirements_for_build
from runners.pipeline.runner_choice import choose_runner
from runners.projects.installs import Installs
from runners.projects.pytest_runs import in_project, pytest_spec, run_suite
from runners.repro.repro import Repro
from runners.results.classify import classify
from runners.results.result import Conditions, Outcome, Result
from runners.warm.servers import Servers


class Lab:
    """Lives for one matrix or bisection, and serves many threads."""

    def __init__(self, settings: Settings, options: RunOptions, progress: Progress) -> None:
        self.settings = settings
        self.options = options
        self.workers = settings.jobs or machine.parallel_runs()
        self.progress = progress
        indexes = load_index_settings()
        if not settings.upstream:
            indexes = indexes.without_remote_links()
        self.web = Web(indexes)
        self.cache = open_cache(settings, progress)
        self.index = PackageIndex(indexes, self.web, settings.cache, progress)
        self.gpu = None if options.device == "cpu" else next(iter(machine.gpus()), None)
        if options.device == "cuda" and not self.gpu:
            raise BadInputError("--device cuda: nvidia-smi finds no GPU. Use --device cpu.")
        self.device = "cuda" if self.gpu else "cpu"
        self.facts = FactsReader(self.web, settings.cache, refresh=options.refresh)
        self.catalog = Catalog(settings, self.index, self.web, progress, self.facts, self.gpu)
        self.uv = Uv(settings, indexes, self.cache, progress)
        self._resolver = Resolver(
            self.uv, self.index, self.catalog.pytorch, self.cache, options, progress
        )
        self._servers = Servers(lambda: self.runner, self.cache, progress, self.workers)
        self._installs = Installs(self.cache.root, lambda: self.compiler, progress)
        self._held = ExitStack()
        self._held_ids: set[str] = set()
        self._unusable: dict[str, SetupError] = {}
        self._installing = threading.Lock()

    def __enter__(self) -> "Lab":
        return self

    def __exit__(self, *_: object) -> None:
        self.release_builds()
        self.web.close()

    @cached_property
    def runner(self) -> Runner:
        wanted = self.options.runner or self.settings.runner
        return choose_runner(wanted, self.settings, self.uv, self.cache, self.progress, self.gpu)

    def choose_target(
        self, repros: Sequence[Repro], versions: Sequence[Version], also: Sequence[str] = ()
    ) -> Target:
        """Check the options against the index and the machine, and settle on one Python.

        `also` are further requirements for which it should have wheels.
        """
        for text in self.options.with_:
            self._require_listed(Requirement(text))
        target = self._choose_python(repros, versions, also)
        self.catalog.prefer_one_variant(versions, target)
        return target

    def _choose_python(
        self, repros: Sequence[Repro], versions: Sequence[Version], also: Sequence[str]
    ) -> Target:
        if self.options.python:
            return self.runner.target(self.options.python)
        combinations = self.options.combinations()
        requirements = [t for r in repros for c in combinations for t in requirements_of(r, c)]
        offered = self.runner.pythons()
        ranked = rank_pythons(
            offered, versions, repros, [*requirements, *also], self.catalog, self.index
        )
        try:
            return self.runner.target(ranked[0].python)
        except BadInputError as error:
            fallback = next(target for target in ranked if target.is_installed)
            self.progress.notice(f"Using Python {fallback.python}, since {error}")
            return self.runner.target(fallback.python)

    def plan(self, repro: Repro, wanted: BuildRef, setting: FixedInputs) -> Conditions | Result:
        """Everything that the run would depend on, or the result if it cannot take place."""
        options, target = repro.header.options, setting.target
        variables = {
            **self.options.env,
            **({BACKEND_VARIABLE: setting.backend} if setting.backend else {}),
        }
        conditions = Conditions(
            revision=repro.revision,
            build=Build(wanted.package, wanted.name, kind=wanted.kind),
            python=target.python,
            runner=self.runner.name,
            device="cpu"
            if (options.device, self.options.device) == ("cpu", "auto")
            else self.device,
            timeout=self.options.timeout or options.timeout,
            with_=setting.with_,
            variable_names=tuple(sorted(variables)),
            variables_hash=content_hash(variables) if variables else "",
            backend=setting.backend,
        )
        try:
            with explaining_os_errors():
                conditions = replace(conditions, build=wanted.fetch())
                if repro.needs_container and self.runner.name == "venv":
                    raise SetupError(
                        "a submitted repro runs only in a container, and this worker has the venv "
                        "runner. Give it Docker, or set TORCHBISECT_TRUST_SUBMITTED=on."
                    )
                torch = (setting.torch.fetch() if setting.torch else conditions.build).installed
                require_applicable(repro, torch, conditions.device, target, self.gpu)
                repro = self._installs.complete(repro, torch, target, conditions.device)
                needs = requirements_for_build(repro, conditions.build, setting)
                environment = self._extensions.resolve(torch, target, conditions.device, needs)
        except TorchbisectError as error:
            return _never_started(conditions, error)
        return replace(conditions, environment=environment)

    def run(
        self,
        repro: Repro,
        conditions: Conditions,
        *,
        warm: bool = False,
        patches: Sequence[Patch] = (),
        trace: tuple[str, ...] = (),
    ) -> Result:
        """`warm` allows a warm run. `trace` names packages whose executed lines are wanted."""
        spec, is_pytest = self._spec(repro, conditions, trace), repro.pytest_arguments is not None
        spec = pytest_spec(spec, repro) if is_pytest else spec
        try:
            execution = self._execute(repro, conditions, spec, warm=warm, patches=patches)
        except TorchbisectError as error:
            return _never_started(conditions, error)
        return classify(repro, conditions, in_project(execution) if is_pytest else execution)

    def run_suite(self, repro: Repro, conditions: Conditions) -> tuple[Result, list[Result]]:
        """The result of a whole pytest command, and one for each of its tests."""
        execute = partial(self._execute, repro, conditions)
        try:
            return run_suite(repro, conditions, self._spec(repro, conditions), execute)
        except TorchbisectError as error:
            return _never_started(conditions, error), []

    def _spec(self, repro: Repro, conditions: Conditions, trace: tuple[str, ...] = ()) -> RunSpec:
        options = repro.header.options
        return RunSpec(
            repro.files,
            repro.command,
            conditions.timeout,
            conditions.device,
            {**options.env, **self.options.env},
            options.network,
            origin=repro.path,
            private=tuple(self.options.env),
            trace=trace,
        )

    def _execute(
        self,
        repro: Repro,
        conditions: Conditions,
        spec: RunSpec,
        *,
        warm: bool = False,
        patches: Sequence[Patch] = (),
    ) -> Execution:
        environment, overlay = conditions.environment, conditions.build.overlay
        assert environment
        with explaining_os_errors():
            self._hold(environment)
            step = self.progress.step(f"run {repro.name} on {conditions.build}")
            with nullcontext() if patches or spec.trace else step:  # those come by the hundred
                if warm and not self.options.cold:
                    done = self._servers.run(
                        environment, overlay, spec, conditions.backend, patches
                    )
                    if done:
                        return done
                files = {**overlay, **{patch.path: patch.text.encode() for patch in patches}}
                return self.runner.run(environment, with_overlay(spec, files, conditions.backend))

    def bare_environment(self, version: Version, target: Target) -> Environment:
        """The build with no repro's dependencies."""
        return self._resolver.resolve(self.catalog.build(version, target), target, Requirements())

    def release_builds(self, keep: Environment | None = None) -> None:
        """Let the environments used so far be evicted. Call it between builds.

        The warm servers of `keep` stay up.
        """
        self._servers.close(keep)
        self._held.close()
        self._held_ids.clear()

    def _hold(self, environment: Environment) -> None:
        """Install once, or fail once, for all the repros of a build."""
        if environment.id in self._held_ids:
            return
        base = environment.without_layer
        with self._installing:
            if base.id in self._unusable:
                raise self._unusable[base.id]
            try:
                self._held.enter_context(self.runner.hold(base))
            except SetupError as error:
                self._unusable[base.id] = error
                raise
        self._held.enter_context(self.runner.hold(environment))
        self._held_ids.add(environment.id)

    @cached_property
    def compiler(self) -> Compiler:
        return Compiler(self.cache, self._resolver, self.runner, self.progress)

    @cached_property
    def _extensions(self) -> Extensions:
        parts = (self.settings, self.index, self.web, self._resolver, self.compiler, self.progress)
        return Extensions(*parts, may_compile=self.options.build)

    def _require_listed(self, requirement: Requirement) -> None:
        if requirement.url:
            return
        versions = {Version(file.version) for file in self.index.files(requirement.name)}
        if not versions:
            raise BadInputError(f"--with {requirement}: the index has no package of that name")
        if not any(requirement.specifier.contains(v, prereleases=True) for v in versions):
            newest = ", ".join(map(str, sorted(versions)[-5:]))
            raise BadInputError(f"--with {requirement}: no such version. The newest are {newest}.")


def _never_started(conditions: Conditions, error: TorchbisectError) -> Result:
    outcome = Outcome.SKIP if isinstance(error, NotApplicableError) else Outcome.ERROR
    return Result(conditions, outcome, reason=printable(str(error)))
