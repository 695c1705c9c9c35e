"""The sentences about a small repro and about workarounds, for the terminal and the dashboard."""

from torchbisect.engine.shrink.answer import Shrunk
from torchbisect.engine.workaround.answer import Workaround, Workarounds
from torchbisect.runners.common.words import counted


def shrunk_headline(shrunk: Shrunk) -> str:
    needs = ", ".join(shrunk.dependencies) or "only torch"
    if shrunk.lines_after >= shrunk.lines_before:
        size = counted(shrunk.lines_after, "line")
        return f"The repro did not get shorter. It has {size}, and needs {needs}."
    return (
        f"The repro went from {counted(shrunk.lines_before, 'line')} to {shrunk.lines_after}, "
        f"and needs {needs}."
    )


def how_it_differs(shrunk: Shrunk) -> str:
    package, good, bad = shrunk.package, shrunk.good, shrunk.bad
    if not shrunk.error:
        return f"The {shrunk.check} of this script differs between {package} {good} and {bad}."
    if shrunk.good_error:
        return f"This script fails on {package} {bad}. On {good} it has another error."
    return f"This script passes on {package} {good} and fails on {bad}."


def workarounds_headline(found: Workarounds) -> str:
    if found.workarounds:
        return f"{found.repro} has {counted(len(found.workarounds), 'workaround')}."
    pin = f" Pin {found.pin}." if found.pin else ""
    return f"No workaround was found for {found.repro} on {found.package} {found.bad}.{pin}"


def where_it_works(package: str, workaround: Workaround) -> str:
    where = f"It works on {package} {', '.join(workaround.versions)}."
    if not (workaround.graphs or workaround.kind == "disable"):
        return where  # the good build compiles no graph either
    graphs = counted(workaround.graphs, "graph") if workaround.graphs else "no graph"
    return f"{where} With it, the repro compiles {graphs}."
