"""Name the pass, decomposition or lowering that shows the bug, with torch's CompilerBisector.

The compiler asks that class before each step whether to leave the step out. Like torch's own
search, this one looks for the first step that shows the bug when all later steps are left out.
"""

from collections.abc import Callable

from torchbisect.engine.bisect.lines.recording import TracedRuns
from torchbisect.engine.bisect.lines.trace import CompilerStep
from torchbisect.engine.search.subset import Effect
from torchbisect.engine.trials.side import BAD
from torchbisect.runners.execution.overlays import Patch, Statement

_PATH = "torch/_inductor/compiler_bisector.py"
_ALLOW = """\
def _allow_first_steps(backend, allowed):
    asked = []

    def disable_subsystem(of_backend, *_, **__):
        asked.append(of_backend)
        return of_backend == backend and asked.count(backend) > allowed

    return staticmethod(disable_subsystem)


CompilerBisector.disable_subsystem = _allow_first_steps({backend!r}, {allowed})
"""


def find_compiler_step(
    recording: TracedRuns, backend: str | None, test: Callable[[Patch], Effect]
) -> CompilerStep | None:
    """`test` runs the build that has the bug. Returns None unless one step makes the difference."""
    difference = recording.difference
    steps = [step for step in difference.traces[BAD].steps if step.backend == backend]
    # The bug shows with the first `shows` steps. With the first `hides`, the repro works or, since
    # some steps cannot be left out, breaks.
    hides, shows, works = -1, len(steps), False
    while steps and shows - hides > 1:
        allowed = (hides + shows) // 2
        code = _ALLOW.format(backend=backend, allowed=allowed)
        effect = test(
            Patch(_PATH, f"{difference.source(_PATH, BAD).text}\n{code}", (Statement(code),))
        )
        if effect is Effect.SAME:
            shows = allowed
        else:
            hides, works = allowed, effect is Effect.FLIP
    return steps[hides] if works else None
