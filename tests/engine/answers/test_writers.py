"""The terminal, Markdown and the dashboard say the same about an answer."""

import html
import re

import pytest
from markdown_it import MarkdownIt

from tests.support import answers as made
from torchbisect.engine.answers.ci import as_markdown
from torchbisect.engine.answers.layout import document_of
from torchbisect.engine.answers.markdown import write_document
from torchbisect.engine.trials.budget import Stop
from torchbisect.service.dashboard.rendering import TEMPLATES
from torchbisect.terminal.document import DocumentPrinter

RESUME = "torchbisect bisect repro.py --budget 9"
PAGE = TEMPLATES.from_string(
    '{% import "document.html" as write with context %}<h1>{{ of.headline }}</h1>'
    "{{ write.facts(of.shown_facts) }}{{ write.sections(of.sections + of.appendix) }}"
)
MARKUP = "<blink>[red]*x* [a](b) @someone #123 owner/repo#1 `|` \x1b[31m&amp;"


def markdown_as_html(document):
    return MarkdownIt().enable("table").render(write_document(document))


def words(page):
    page = re.sub(r"</?(code|a|b|span|strong)\b[^>]*>", "", page)
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", page)).replace("\u200b", "").split())


@pytest.fixture(params=["terminal", "markdown", "html"])
def written(request, capsys):
    """Gives the text that a reader of this writer's output sees."""

    def write(answer):
        document = document_of(answer)
        if request.param == "markdown":
            return words(markdown_as_html(document))
        if request.param == "html":
            return words(PAGE.render(of=document, served=False))
        DocumentPrinter(verbose=True).finish(document)
        return " ".join(capsys.readouterr().out.split())

    return write


def whole_bisection(text="Fuse more"):
    bad = made.build("2.8.0", f"Error: {text}")
    found = made.change(new=bad, **made.guilty_lines(text), **made.pull_request(text), notes=[text])
    fix = made.change(bad, made.build("2.9.0"))
    return made.bisection(found, fix, pin="torch!=2.8.*", repro=text, source=text, setting=text)


def suite(**fields):
    rows = {"test_a": [None, "shape"], "test_b": [None, "shape"], "test_c": ["old", "old"]}
    return made.grid(rows, is_suite=True, **fields)


@pytest.mark.parametrize(
    ("answer", "headline", "parts"),
    [
        (
            whole_bisection(),
            "torch 2.8.0 broke Fuse more.",
            [
                "torch/ops.py:3 in op",
                '#7 "Fuse more" by writer',
                "torch!=2.8.*",
                "-pass +Fuse more",
                "abcdef123 Fuse more (reverting it flips the repro)",
                "torch 2.9.0 fixed Fuse more.",
                "99.0% confident",
                "torchbisect bisect repro.py --good 2.7 --bad 2.8",
            ],
        ),
        (
            made.shrunk(path="small.py", notes=["A note."]),
            "The repro went from 30 lines to 1, and needs only torch.",
            ["small.py", "passes on torch 2.7.1", made.ERROR, "A note.", "op()", "9 runs"],
        ),
        (
            made.workarounds(made.workaround(), made.workaround(kind="disable", code="+@disable")),
            "repro has 2 workarounds.",
            ["1. Turn fusion off.", "fuse = False", "+@disable", "torch<2.8.0", "compiles 1 graph"],
        ),
        (
            made.triage(
                made.bisection(made.change()), shrunk=made.shrunk(), title="T", markdown="The text"
            ),
            "torch 2.8.0 broke repro.",
            ["from 30 lines to 1", "None was found.", "op()", "The text"],
        ),
        (
            suite(pin="torch>=2.7.1,<2.8.0"),
            "2 new failures on torch 2.8.0, from 1 cause. 1 test failed on every build.",
            ["torch>=2.7.1,<2.8.0", "2 tests on 2.8.0, such as test_a", "test_c on 2.7.1, 2.8.0"],
        ),
        (
            made.grid({"a": [None, "shape"]}),
            "1 new failure.",
            ["a on 2.8.0: RuntimeError: shape", "regression from 2.7.1 (pass) to 2.8.0 (fail A)"],
        ),
    ],
    ids=["bisection", "shrink", "workaround", "triage", "suite", "matrix"],
)
def test_each_writer_opens_with_the_answer_and_has_its_parts(written, answer, headline, parts):
    text = written(answer)
    assert text.startswith(headline)
    assert [part for part in parts if part not in text] == []


def test_the_summary_for_ci_has_the_headline_of_the_terminal():
    assert as_markdown(suite()).startswith(f"## torchbisect: {document_of(suite()).headline}\n")


def test_the_summary_for_ci_of_a_large_suite_stays_small():
    rows = {f"test_{number}": [None, "shape"] for number in range(1000)}
    summary = as_markdown(made.grid(rows, is_suite=True))
    assert summary.count("And 700 more.") == 3
    assert len(summary) < 60_000


@pytest.mark.parametrize(
    ("stop", "reason"),
    [
        (Stop.BUDGET, "A search used up its budget"),
        (Stop.TIME_LIMIT, "The time limit was reached"),
        (Stop.INTERRUPTED, "The command was interrupted"),
        (Stop.KILLED, "The command was killed"),
    ],
)
def test_a_stopped_answer_keeps_its_finding_and_says_why_and_how_to_go_on(written, stop, reason):
    found = made.change(last_rung="release")
    text = written(made.bisection(found, status="running", stopped=stop, resume=RESUME))
    assert text.startswith("torch 2.8.0 broke repro.")
    assert "Not known yet. It is somewhere between 2.7.1 and 2.8.0." in text
    assert reason in text
    assert RESUME in text


STOPPED = {"stopped": Stop.TIME_LIMIT, "resume": RESUME}


@pytest.mark.parametrize(
    ("answer", "headline"),
    [
        (made.bisection(**STOPPED), "The bisection of repro stopped before it found a change."),
        (made.shrunk(**STOPPED), "The repro went from 30 lines to 1 so far"),
        (made.shrunk(source="", **STOPPED), "There is no small repro yet."),
        (made.workarounds(**STOPPED), "No workaround was found for repro on torch 2.8.0 so far."),
        (made.triage(made.bisection(made.change()), **STOPPED), "torch 2.8.0 broke repro."),
        (made.grid({"a": [None]}, **STOPPED), "The matrix stopped after 1 cell: Nothing new"),
        (made.grid({}, is_suite=True, **STOPPED), "The matrix stopped before any cell was done."),
    ],
)
def test_a_stop_is_not_taken_for_a_search_that_found_nothing(written, answer, headline):
    text = written(answer)
    assert text.startswith(headline)
    assert RESUME in text
    assert "None was found" not in text


@pytest.mark.parametrize(
    ("answer", "headline"),
    [
        (made.bisection(status="running", resume=RESUME), "The bisection of repro is running."),
        (
            made.triage(made.bisection(status="running"), status="running"),
            "The bisection of repro is running.",
        ),
        (made.shrunk(lines_after=30, status="running"), "The repro is no shorter yet."),
        (made.grid({"a": [None]}, is_partial=True), "After 1 cell: Nothing new failed."),
    ],
)
def test_an_answer_that_is_under_way_says_so(written, answer, headline):
    text = written(answer)
    assert text.startswith(headline)
    assert RESUME not in text


@pytest.mark.parametrize(
    "answer",
    [
        whole_bisection(MARKUP),
        made.shrunk(source=MARKUP, error=MARKUP, notes=[MARKUP]),
        made.workarounds(made.workaround(summary=MARKUP, code=MARKUP), repro=MARKUP),
        made.grid({MARKUP: [None, MARKUP]}, is_suite=True),
    ],
    ids=["bisection", "shrink", "workaround", "suite"],
)
def test_a_users_text_stays_text(written, answer):
    text = written(answer)
    assert "<blink>[red]*x* [a](b) @someone #123 owner/repo#1 `|`" in text
    assert "\x1b" not in text
    document = document_of(answer)
    assert "<blink" not in PAGE.render(of=document, served=False)
    markdown = markdown_as_html(document)
    assert "<blink" not in markdown
    outside_code = re.sub(r"<code.*?</code>", "", markdown, flags=re.DOTALL)
    assert re.findall(r"@someone|#123|repo#1|<em>|href=\"b", outside_code) == []


def test_an_address_that_is_not_on_the_web_is_no_link():
    found = made.change(**made.pull_request(), compare_url="javascript:alert(1)")
    found.suspects[0].url = found.pull_request.url = "javascript:alert(2)"
    document = document_of(made.bisection(found))
    assert 'href="javascript' not in PAGE.render(of=document, served=False)
    assert "](javascript" not in write_document(document)


@pytest.mark.parametrize("note", ["# no heading", "- no list", "1. no list", "==="])
def test_the_start_of_a_users_line_makes_no_block_in_markdown(note):
    page = markdown_as_html(document_of(made.shrunk(notes=["First.", note])))
    assert f"First.<br />\n{note}</li>" in page
