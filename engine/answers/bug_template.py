"""An issue in the form of PyTorch's bug template. Other people's text stays text in it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from torchbisect.engine.answers import markdown, summary
from torchbisect.engine.answers.follow_ups import how_it_differs, where_it_works
from torchbisect.engine.answers.markdown import as_text, fenced
from torchbisect.engine.bisect.answer import Bisection, Tested
from torchbisect.engine.shrink.answer import Shrunk
from torchbisect.engine.workaround.answer import Workaround
from torchbisect.runners.common.text import is_web_link
from torchbisect.runners.failures.noise import printable
from torchbisect.runners.failures.signature import first_sentence
from torchbisect.runners.repro.header import parse_header

_LONGEST_TITLE, _MOST_LOG_LINES = 150, 80
# The folders of an environment and of a run, which mean nothing on another machine.
_FOLDERS = re.compile(r"(?<![\w.])/[^\s\"']*/(site-packages|work)/")


@dataclass(frozen=True)
class Failing:
    version: str
    log: str
    environment: str


def issue_title(bisection: Bisection) -> str:
    """It names the error or the operator, since nobody upstream knows the repro's name."""
    if not bisection.changes:
        errors = [each.signature for each in bisection.tested if each.outcome.is_failure]
        return _short(errors[-1] or "") if errors else summary.headline(bisection)
    change = bisection.changes[0]
    old, new = (each.version for each in change.releases)
    places = [each.name for each in change.operators if each.proof]
    places += [each.function for each in change.lines if each.function]
    subject = f"`{places[0]}`" if places else bisection.repro
    what = {
        "exit": _short(change.bad.signature or ""),
        "output": f"{subject} gives other results",
        "time": f"{subject} is slower",
        "memory": f"{subject} takes more memory",
    }[change.check]
    if change.check == "exit" and re.match(r"AssertionError|timeout|SIG", what):
        what = f"{subject}: {what}"
    when = f"since {new}" if change.bug_is_new else f"up to {old}, fixed in {new}"
    return f"{what} ({bisection.package} {when})"


def _short(error: str) -> str:
    text = first_sentence(error).removesuffix(".")
    return text if len(text) <= _LONGEST_TITLE else f"{text[:_LONGEST_TITLE].rstrip()}..."


def render_issue(
    bisection: Bisection, shrunk: Shrunk | None, workarounds: Sequence[Workaround], failing: Failing
) -> str:
    blocks = ["### 🐛 Describe the bug", as_text(_opening(bisection, shrunk))]
    blocks.append(fenced(shrunk.source if shrunk else bisection.source, "python"))
    if shrunk and shrunk.error:
        blocks += [f"On {as_text(shrunk.bad)} it ends with:", fenced(shrunk.error, "text")]
    facts = summary.facts(bisection.model_copy(update={"repro": "the repro", "fix_command": None}))
    left_out = ("Missing", "Note", *["Error"] * bool(shrunk))
    blocks += [
        "#### What changed" if bisection.changes else "#### Builds",
        "These findings are for the original repro, which is further down." if shrunk else "",
        markdown.fact_list(fact for fact in facts if fact.label not in left_out),
        *(block for change in bisection.changes[:1] for block in markdown.evidence(change)),
        markdown.table([*bisection.tested, *_newer(bisection)]),
        *(block for each in workarounds[:1] for block in _workaround(bisection.package, each)),
        _folded("The original repro", fenced(bisection.source, "python")) if shrunk else "",
        _origin(bisection),
    ]
    log = _FOLDERS.sub("", printable(shrunk.log if shrunk else failing.log)).strip()
    if log and (shrunk is None or shrunk.error):
        blocks += ["### Error logs", fenced(_ends_of(log), "text")]
    blocks += ["### Versions", fenced(failing.environment or bisection.setting, "text")]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _opening(bisection: Bisection, shrunk: Shrunk | None) -> str:
    if shrunk:
        return how_it_differs(shrunk)
    ran = [each for each in bisection.tested if each.outcome.is_evidence]
    if ran and not bisection.changes and all(each.outcome.is_failure for each in ran):
        versions = ", ".join(each.version for each in ran)
        return f"This script fails on each {bisection.package} that was tested: {versions}."
    text = summary.headline(bisection.model_copy(update={"repro": "this script"}))
    return re.sub(r"^this", "This", text)


def _newer(bisection: Bisection) -> list[Tested]:
    known = {each.version for each in bisection.tested}
    return [each for each in bisection.newest if each.version not in known]


def _workaround(package: str, workaround: Workaround) -> list[str]:
    code = fenced(workaround.code, "diff" if workaround.kind == "disable" else "python")
    return [
        "#### Workaround",
        as_text(f"{workaround.summary} {where_it_works(package, workaround)}"),
        _folded("The patch, to run before your code", code) if workaround.kind == "patch" else code,
    ]


def _origin(bisection: Bisection) -> str:
    is_script = "--project" not in bisection.command.split()[2:3]
    issue = is_script and parse_header(bisection.source, "").options.issue
    first = f"First reported at <{issue}>. " if is_web_link(issue) else ""
    return f"{first}The builds were run by torchbisect, with {as_text(bisection.setting)}."


def _folded(title: str, block: str) -> str:
    return f"<details><summary>{title}</summary>\n\n{block}\n\n</details>"


def _ends_of(log: str) -> str:
    lines, half = [line[:400] for line in log.split("\n")], _MOST_LOG_LINES // 2
    if len(lines) > _MOST_LOG_LINES:
        lines[half:-half] = [f"[{len(lines) - _MOST_LOG_LINES} lines left out]"]
    return "\n".join(lines)
