"""A small repro, workarounds and a triage in the terminal."""

from pathlib import Path

from pydantic import BaseModel
from rich.text import Text

from torchbisect.engine.answers import follow_ups, summary
from torchbisect.engine.answers.document import Fact
from torchbisect.engine.answers.triage import Triage
from torchbisect.engine.shrink.answer import Shrunk
from torchbisect.engine.workaround.answer import Workarounds
from torchbisect.runners.common.words import counted
from torchbisect.terminal.bisection import fact_lines
from torchbisect.terminal.output import diff_lines, plain, print_json, print_parts

_MOST_LINES = 30  # of a workaround's code


def print_answer(answer: BaseModel, lines: list[Text], *, as_json: bool) -> None:
    if as_json:
        print_json(answer.model_dump(mode="json"))
    else:
        print_parts(lines)


def render_shrunk(shrunk: Shrunk) -> list[Text]:
    facts = [
        Fact("File", [str(shrunk.path)]),
        Fact("Checked", [follow_ups.how_it_differs(shrunk)]),
        Fact("Error", [shrunk.error] if shrunk.error else []),
        Fact("Note", shrunk.notes),
    ]
    method = f"It took {counted(shrunk.runs, 'run')} and {shrunk.seconds:.0f} s."
    return [
        plain(follow_ups.shrunk_headline(shrunk), "bold"),
        Text(),
        *fact_lines(facts),
        Text(),
        *_code(shrunk.source),
        Text(),
        plain(method, "dim"),
    ]


def render_workarounds(found: Workarounds, out: Path | None) -> list[Text]:
    lines = [plain(follow_ups.workarounds_headline(found), "bold")]
    for number, each in enumerate(found.workarounds, 1):
        lines += [Text(), plain(f"{number}. {each.summary}", "bold")]
        lines += [plain(f"  {follow_ups.where_it_works(found.package, each)}"), Text()]
        if each.kind == "disable":
            lines += diff_lines(each.code)
        elif (count := len(each.code.splitlines())) <= _MOST_LINES:
            lines += _code(each.code)
        else:
            how = "--out FILE writes it" if number == 1 else "--json has it"
            lines.append(
                plain(f"  It is a patch of {count} lines, to run before your code. {how}.")
            )
    graphs = counted(found.good_graphs, "graph") if found.good_graphs else "no graph"
    facts = [
        Fact("File", [str(out)] * bool(out and found.workarounds)),
        Fact("Graphs", [f"{found.good} compiles {graphs}."] * bool(found.workarounds)),
        Fact("Or pin", [found.pin] if found.pin and found.workarounds else []),
        Fact("Note", found.notes),
    ]
    return [*lines, *([Text(), *rest] if (rest := fact_lines(facts)) else [])]


def render_triage(found: Triage) -> list[Text]:
    shrunk, package = found.shrunk, found.bisection.package
    ways = [f"{w.summary} {follow_ups.where_it_works(package, w)}" for w in found.workarounds[:1]]
    facts = [
        *summary.facts(found.bisection),
        Fact("Small repro", [follow_ups.shrunk_headline(shrunk)] if shrunk else []),
        Fact("Workaround", ways or ["None was found."] * bool(found.bisection.changes)),
        Fact("Note", found.notes),
        Fact("Title", [found.title]),
        Fact("Next", [_next_step(found)]),
    ]
    return [plain(summary.headline(found.bisection), "bold"), Text(), *fact_lines(facts)]


def _next_step(found: Triage) -> str:
    bisection, path = found.bisection, f"{found.folder}/issue.md"
    if bisection.fixed or any(not change.bug_is_new for change in bisection.changes[:1]):
        return f"Read {path}. The bug was fixed, so add it to the report and open no new issue."
    return f"Read {path}, and paste it into a new issue."


def _code(source: str) -> list[Text]:
    return [plain(f"    {line}".rstrip()) for line in source.splitlines()]
