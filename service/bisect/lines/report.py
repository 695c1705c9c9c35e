"""Turn hunks into the guilty lines and the leads of an answer."""

from collections.abc import Iterable, Sequence

from runners.failures.failure import Failure
from runners.failures.signature import root_cause
from service.bisect.answer import Lead, Lines
from service.bisect.lines.difference import Difference
from service.bisect.lines.hunks import NEW, OLD, Hunk
from service.bisect.lines.ranking import Ranking

_MOST_LEADS = 3  # of each kind
_CONTEXT = 2


def lines(guilty: Sequence[Hunk], dependencies: Iterable[Hunk]) -> list[Lines]:
    needed = [hunk for hunk in dependencies if not hunk.is_import and hunk.span(NEW)]
    needed.sort(key=lambda hunk: (hunk.path, hunk.span(NEW).start))
    return [_lines(hunk, needed=hunk in needed) for hunk in (*guilty, *needed)]


def _lines(hunk: Hunk, *, needed: bool) -> Lines:
    old, new = hunk.span(OLD), hunk.span(NEW)
    text = hunk.places[NEW].source.lines
    above = text[max(new.start - 1 - _CONTEXT, 0) : new.start - 1]
    body = [f" {line}" for line in above]
    body += [f"-{line}" for line in hunk.lines(OLD)] + [f"+{line}" for line in hunk.lines(NEW)]
    start, end = new.start, max(new.stop - 1, new.start)
    heads = (f"{max(span.start - len(above), 1)},{len(span) + len(above)}" for span in (old, new))
    diff = "\n".join(["@@ -{} +{} @@".format(*heads), *body])
    return Lines(
        file=hunk.path, start=start, end=end, function=hunk.function, diff=diff, needed=needed
    )


def leads(
    difference: Difference,
    ranking: Ranking,
    ranked: Sequence[Hunk],
    bug: int,
    failure: Failure | None,
) -> list[Lead]:
    def best(hunks: Iterable[Hunk], why: str) -> list[Lead]:
        by_function: dict[object, Lead] = {}
        for hunk in hunks:
            lead = Lead(file=hunk.path, line=hunk.span(bug).start, function=hunk.function, why=why)
            by_function.setdefault(hunk.group, lead)
        return list(by_function.values())[:_MOST_LEADS]

    diverging = sorted(filter(ranking.divergence, ranked), key=ranking.divergence, reverse=True)
    on_stack = sorted(filter(ranking.on_stack, ranked), key=ranking.on_stack, reverse=True)
    found = best(diverging, "the two builds run different code after it")
    found += best(on_stack, "it changed, and is on the failing stack")
    if failure is None:
        return found
    frames = root_cause(failure).frames if failure.chain else failure.stack
    for frame in [frame for frame in frames if difference.has(frame.file, bug)][-1:]:
        why = "the last Python code of the package before the failure"
        found.append(Lead(file=frame.file, line=frame.line, function=frame.function, why=why))
    return found
