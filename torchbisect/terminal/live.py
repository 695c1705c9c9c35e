"""Progress on standard error: redrawn in a terminal, and line by line anywhere else."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from rich.console import Group, RenderableType
from rich.live import Live
from rich.spinner import Spinner

from torchbisect.engine.matrix.grid import Grid
from torchbisect.runners.common.errors import CancelledError
from torchbisect.runners.common.progress import Progress
from torchbisect.terminal.grid import GridView
from torchbisect.terminal.output import make_console, plain

HEARTBEAT_SECONDS = 20


@dataclass(eq=False)
class _Step:
    text: str
    detail: str = ""
    started: float = field(default_factory=time.monotonic)
    spinner: Spinner = field(default_factory=lambda: Spinner("dots"))

    @property
    def elapsed(self) -> str:
        return f"{time.monotonic() - self.started:.0f} s"


class TerminalProgress(Progress):
    def __init__(self) -> None:
        super().__init__()
        self._console = make_console(stderr=True)
        self._steps: list[_Step] = []
        self.grid: Grid | None = None
        self._live = Live(
            console=self._console, get_renderable=self._draw, transient=True, redirect_stdout=False
        )
        self._finished = threading.Event()

    def __enter__(self) -> "TerminalProgress":
        if self._console.is_interactive:
            self._live.start()
        else:
            threading.Thread(target=self._heartbeat, daemon=True).start()
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        self._finished.set()
        self._live.stop()
        if isinstance(error, KeyboardInterrupt | CancelledError):
            self.say(
                "Interrupted. Finished results are kept, and the same command continues from there."
            )

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Nothing is redrawn in this block, so it can ask a question."""
        self._live.stop()
        yield
        if self._console.is_interactive and not self._finished.is_set():
            self._live.start()

    def watch(self, grid: object) -> None:
        assert isinstance(grid, Grid)
        self.grid = grid

    def say(self, text: str) -> None:
        self._console.print(plain(text), soft_wrap=True)

    @contextmanager
    def step(self, text: str) -> Iterator[Callable[[str], None]]:
        step = _Step(text)
        self._steps.append(step)
        if not self._console.is_interactive:
            self.say(f"{text} ...")
        try:
            yield lambda detail: setattr(step, "detail", detail)
        finally:
            self._steps.remove(step)

    def _heartbeat(self) -> None:
        """Print a status line regularly, so that a pipe or CI log shows that work continues."""
        started = time.monotonic()
        while not self._finished.wait(HEARTBEAT_SECONDS):
            steps = [
                f"{step.text} ({', '.join(filter(None, [step.elapsed, step.detail]))})"
                for step in list(self._steps)
            ]
            parts = [self.status, steps and f"Now: {'; '.join(steps)}"]
            status_line = ". ".join(map(str, filter(None, parts))) or "Still working"
            self.say(f"[{time.monotonic() - started:.0f} s] {status_line}.")

    def _draw(self) -> RenderableType:
        steps = list(self._steps)
        for step in steps:
            step.spinner.update(
                text=plain(step.text) + plain(f"  {step.elapsed}  {step.detail}", "dim")
            )
        status = [plain(self.status, "dim")] if self.status else []
        # The steps come first, since a tall grid is cut off at the bottom of the screen.
        view = [GridView(self.grid)] if self.grid else []
        return Group(*status, *(step.spinner for step in steps), *view)
