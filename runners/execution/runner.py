"""What every runner offers: it takes files, a command and limits."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from runners.builds.target import Target
from runners.common.machine import Gpu
from runners.common.supervised import ExitReport
from runners.environments.environment import Environment

Overlay = Mapping[str, bytes | None]  # files that replace those of site-packages; None removes one


@dataclass(frozen=True)
class RunSpec:
    files: Mapping[str, bytes]
    command: tuple[str, ...]
    timeout: float
    device: str = "cpu"
    variables: Mapping[str, str] = field(default_factory=dict)
    network: bool = False
    collect: str | None = None  # a folder that the command makes, whose files are brought back
    source: Path | None = None  # a large folder, of which the command gets a copy as `source`
    compiler_cache: bool = False  # whether ccache may keep objects between runs
    origin: Path | None = None  # the script that the files were read from
    private: tuple[str, ...] = ()  # variables whose values must not be written down
    trace: tuple[str, ...] = ()  # packages whose executed lines are reported


@dataclass(frozen=True)
class Execution:
    exit_report: ExitReport
    log: str
    folder: str  # where the files lay, as the command saw it
    collected: Mapping[str, bytes] = field(default_factory=dict)
    repeat: str | None = None  # a shell command that does the same
    warm: bool = False


@dataclass(frozen=True)
class Channel:
    """The standard input and output of a warm server's keeper."""

    scratch: str  # as the server sees it
    descriptor: int  # to wait on
    write: Callable[[bytes], object]
    read: Callable[[], bytes]  # gives nothing at the end
    repeat: Callable[[RunSpec], str | None] = lambda _spec: None


class Runner(Protocol):
    name: str

    def pythons(self) -> Iterator[Target]:
        """The Pythons on offer, the cheapest to get first."""

    def target(self, python: str) -> Target:
        """Get hold of Python X.Y, or raise BadInputError."""

    def hold(self, environment: Environment) -> AbstractContextManager[object]:
        """Make the environment if need be, and keep it from being evicted."""

    def run(self, environment: Environment, spec: RunSpec) -> Execution:
        """Run the job. Raises SetupError where the fault is not the job's."""

    def serve(
        self, environment: Environment, overlay: Overlay, spec: RunSpec, gpu: Gpu | None
    ) -> AbstractContextManager[Channel]:
        """Start a warm server for jobs with the variables, device and network of this one."""
