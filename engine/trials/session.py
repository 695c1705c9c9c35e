"""What one command works with: its pipeline, the store, its time and its listener."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime

from torchbisect.engine.store.store import Store
from torchbisect.engine.trials.budget import Budget
from torchbisect.engine.trials.events import Event, Finding, Listener
from torchbisect.runners.common.progress import Progress
from torchbisect.runners.options import RunOptions
from torchbisect.runners.pipeline.pipeline import Pipeline
from torchbisect.runners.repro.repro import Repro


@dataclass(frozen=True)
class Session:
    pipeline: Pipeline
    store: Store
    budget: Budget  # of the whole command; each search takes a part of it
    listener: Listener = lambda _event: None
    started: datetime = field(default_factory=lambda: datetime.now(UTC))

    @property
    def options(self) -> RunOptions:
        return self.pipeline.options

    @property
    def progress(self) -> Progress:
        return self.pipeline.progress

    def found(self, answer: object) -> None:
        """Report the answer so far. If the command is stopped, its answer is the last of these."""
        self.listener(Finding(answer))

    def handling_findings(self, handle: Callable[[object], None]) -> "Session":
        """Return a session for one step of a command. The step's answers go to `handle`."""

        def listen(event: Event) -> None:
            if isinstance(event, Finding):
                handle(event.answer)
            else:
                self.listener(event)

        return replace(self, listener=listen)

    @contextmanager
    def with_options(self, options: RunOptions, repros: Collection[Repro]) -> Iterator["Session"]:
        with self.pipeline.with_options(options, repros) as pipeline:
            yield replace(self, pipeline=pipeline)
