"""Each parser of ours, with samples of what it reads and the pieces that such text is made of."""

import json
import signal
from collections.abc import Callable
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from tests.engine.inputs.environments.test_reading import FORMS
from tests.support import reports
from torchbisect.engine.bisect.build_range import RungSkippedError
from torchbisect.engine.bisect.lines.diffing import diff
from torchbisect.engine.bisect.lines.hunks import SourceFile
from torchbisect.engine.bisect.lines.hybrid import Hybrids
from torchbisect.engine.checks.output.comparison import compare
from torchbisect.engine.history.commit import Commit
from torchbisect.engine.history.release_notes import entries_naming
from torchbisect.engine.inputs.environments.reading import read_snapshot
from torchbisect.engine.inputs.reports.draft import draft_repro
from torchbisect.engine.inputs.reports.failed_tests import read_failures
from torchbisect.engine.inputs.reports.for_triage import draft_for_triage
from torchbisect.engine.inputs.reports.headers import Provenance
from torchbisect.engine.trials.side import BAD, GOOD
from torchbisect.runners.builds.version_text import parse_versions
from torchbisect.runners.common.errors import BadInputError
from torchbisect.runners.common.text import parse
from torchbisect.runners.failures.failure import Failure
from torchbisect.runners.failures.same_bug import same_bug
from torchbisect.runners.failures.signature import signature
from torchbisect.runners.failures.tracebacks import parse_stack, parse_traceback
from torchbisect.runners.repro.header import parse_header
from torchbisect.runners.repro.repro import repro_from_files
from torchbisect.runners.results.measurements import Source
from torchbisect.runners.results.printed import as_shown, bounded, without_chatter
from torchbisect.runners.results.tables import with_names

_COMMON = [*" \n\t\r\f\xa0.,:;#-=*`'\"()[]{}<>\\/_|@%!a1\xe9\u0661", "\n\n", "\x1b[0m", "\x1b]"]


class TooSlowError(Exception):
    pass


@contextmanager
def within(cpu_seconds):
    """The time is that of the CPU, so other work on the machine does not count."""

    def stop(*_):
        raise TooSlowError(f"over {cpu_seconds} s")

    before = signal.signal(signal.SIGVTALRM, stop)
    signal.setitimer(signal.ITIMER_VIRTUAL, cpu_seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)


@dataclass(frozen=True)
class Parser:
    read: Callable[[str], object]  # it also asserts what must hold of every result
    samples: list[str]
    own_pieces: str  # separated by `|`

    @property
    def pieces(self):
        return [*self.own_pieces.split("|"), *_COMMON]

    def gives_result_or_message(self, text):
        with suppress(BadInputError):
            self.read(text)


def _versions(text):
    items = parse_versions(text, "torch")
    assert items
    assert parse_versions(f" {text}\n", "torch") == items


def _script(text):
    """A stored script is read again from its stored bytes, which must give the same revision."""
    repro = repro_from_files("r", text.encode(errors="surrogatepass"), {})
    assert repro_from_files("r", repro.files["r.py"], {}).revision == repro.revision


def _report(text, origin="report.md"):
    for portable in (False, True):
        source = draft_repro(text, origin, portable=portable).source
        parse(source)
        parse_header(source, origin)


def _for_triage(text):
    provenance = Provenance(stranger="a report")
    draft = draft_for_triage(text, "report.md", block=None, portable=True, provenance=provenance)
    for source in (draft.source, *draft.reported.other_scripts):
        parse(source)
        parse_header(source, "report.md")


def _log_of_tests(text):
    tests, _ = read_failures(text, "log", Path(__file__).parents[2])
    assert not any(each.startswith(("-", "/")) for each in tests)


def _notebook(text):
    """The text is tried as the whole file, and as the cells of a notebook that is well-formed."""
    with suppress(BadInputError):
        _report(text, "report.ipynb")
    outputs = [{"output_type": "execute_result", "text": [text[:20]]}]
    cells = [{"cell_type": "code", "source": s, "outputs": outputs} for s in text.split("\n\n")]
    _report(json.dumps({"cells": cells}), "report.ipynb")


def _traceback(text):
    stack, chain = parse_stack(text), parse_traceback(text)
    failure = Failure("exception", chain) if chain else Failure("timeout", stack=stack)
    assert len(signature(failure)) <= 240
    assert same_bug(failure, failure)


def _hunks(text):
    """A file has no hunk against itself, and each hybrid of two files is Python."""
    for old, new in ((MODULE, text), (text, MODULE), (text, text + "\n# more\n")):
        hunks = diff(("m.py", "m.py"), SourceFile(old), SourceFile(new))
        for host in (GOOD, BAD):
            assert all(hunk.span(host).start >= 1 for hunk in hunks)
            with suppress(RungSkippedError):
                assert all(SourceFile(patch.text).tree for patch in Hybrids(host).patches(hunks))
    assert diff(("m.py", "m.py"), SourceFile(text), SourceFile(text)) == []


def _environment(text):
    snapshot = read_snapshot(text, "env.txt", "3.11")
    assert snapshot.packages or snapshot.optional or snapshot.day


def _commit(text):
    commit, earlier = Commit("a" * 40, text), [Commit("b" * 40, each) for each in COMMITS]
    numbers = [commit.pull_request, commit.reverted_pull_request, *commit.stacked_on]
    numbers += [commit.relanded_pull_request(earlier), *commit.picked_pull_requests]
    assert all(number is None or 0 <= number < 2**31 for number in numbers)
    assert not (commit.is_revert and commit.is_reland(earlier))
    assert "\n" not in commit.pull_request_title + (commit.built_from or "")


def _release_notes(text):
    assert all(len(each.text) < 500 for each in entries_naming(text, "pytorch/pytorch", 12))


def _output(text):
    text = with_names("a.csv", with_names("a.json", text))
    ours = [Source("stdout", "stream", bounded(without_chatter(as_shown(text)), 1 << 16))]
    assert not compare(ours, ours, None)
    if found := compare(ours, [Source("stdout", "stream", OUTPUT)], None):
        found.diff()


MODULE = """\
import os, sys
from a import b as c

@decorator(1)
class Model(Base):
    size: int = 3

    def forward(self, x: int, *rest) -> int:
        if x == 1:
            y = 'a'
        elif x:
            return 2
        else:
            y = f"{x!r}"
        try:
            with lock:
                z = [i for i in rest]
        except KeyError as error:
            raise
        return y

def test_it(): x = 1; return x
"""
HEADER = """\
# /// script
# requires-python = ">=3.10"
# dependencies = ["numpy<2", "lib[a] ; python_version > '3'"]
# [tool.torchbisect]
# timeout = 7
# known-bad = [">=2.8", {torch = "*", with = "lib==1", match = "a.*b"}]
# env = {A = "b"}
# packages.lib.nightly = "lib-nightly"
# ///
import torch
"""
COMMITS = [
    "Fix it (#12)\n\nPull Request resolved: https://a.org/o/n/pull/12\nghstack dependencies: #10\n",
    'Revert "Fix it (#12)"\n\nThis reverts commit abc1234.\nReverted a/pull/12 on behalf of a bot',
    "[Reland] Fix it (#13) (#14)\n\nReland of #12\n(cherry picked from commit abc1234)",
    "Merge pull request #7 from a/b\n\nIts title",
]
NOTES = """\
# Backwards Incompatible Changes
## A thing is gone ([#12](https://example.org/pytorch/pytorch/pull/12))
Text, `code` and pytorch/pytorch#12.
# Bug Fixes
- One (#12)
  - Two (#13)

| a | b |
|---|---|
| #12 | c |
"""
OUTPUT = "tensor([1.0000, -2.5e-3, nan]) took 3 ms at 0x7f00aa11 /tmp/a/b.py:3 {2, 1}\n"
_CUDA = """\
import pytest
assert torch.cuda.is_available()
@pytest.mark.parametrize("n", [1, 2])
def test_it(n):
    x = torch.ones(n, device="cuda").cuda()
    torch.cuda.synchronize()
    print(f"{torch.cuda.max_memory_allocated()} {x.cuda()}")
"""
_GRIDS = """\
import pytest, torch
@pytest.mark.parametrize("a, b", [(1, 2)], ids=str)
class TestIt:
    @pytest.mark.parametrize(["c", "d"], [(3, 4)])
    async def test_it(self, a, b, *, c, d): pass
"""
_REPRO = (Path(__file__).parents[2] / "repros" / "subclass_backward.py").read_text()
_REPORTS = [
    f"It works on torch 2.7, but fails on 2.8.\n\n```python\n{_REPRO}```\n{reports.TRACEBACK}",
    f"Code:\n{_CUDA}\nThe error is:\n{reports.TRACEBACK}{reports.ENVIRONMENT}",
    ">>> import torch\n>>> for i in range(2):\n...     i, 1\n>>> torch.ones(1)\ntensor([1.])\n",
    f"A repro:\n```py\n{HEADER}f(1)\n```\nA workaround:\n```\nimport torch\ng(2)\n```\n",
    _CUDA,
    _GRIDS,
]
_RECIPE = """\
```bash
pip install "lib[a]==1" -r more.txt
cat > c.yaml <<END
size: 1
END
A=b torchrun --nnodes 2 run.py --config c.yaml
```
```python
import torch
print(open("c.yaml").read())
```
"""
_CODE = (
    "import torch\n|import |from |def f():\n|class A:\n|if x:\n|else:\n|elif x:\n|    |pass|x = 1\n"
    '|f(x)\n|+1|.a|(1)|lambda:|not |"""|f"{x}"|\\\n|return|@d\n|# c\n|def f(): pass\n'
)
_PROSE = (
    "```|```python\n|>>> |... |> |- |torch |2.7|2.8 |works on |fails |tensor(|Error: |loss: |word "
    '|torch==|%time |!pip install |.cuda()|"cuda"|def test_a(): pass\n|Traceback (most recent'
)
PARSERS = {
    "versions": Parser(
        _versions,
        [
            "2.7.1, 2.6..latest; rc",
            "torch>=2.7,<2.9,!=2.8.*",
            "PyTorch v2.7.x-2.8 nightly-2026-03-10",
        ],
        "2.7|2.8.0|..|>=|~=|==|.*|.x|+cu128|rc1|.dev|nightly|latest|torch| to | and |v|9999999999",
    ),
    "headers": Parser(
        _script,
        [HEADER, "#!/bin/sh\n# coding: latin-1\nx\xa0= 1\n", MODULE],
        f"# |# /// script\n|# ///\n|a.|a = |[a]|1e999|true|# coding: |utf-16|idna|\0|{_CODE}",
    ),
    "reports": Parser(_report, _REPORTS, f"{_CODE}|{_PROSE}"),
    "recipes and symptoms": Parser(
        _for_triage,
        [_RECIPE, f"# It fails\n{reports.TRACEBACK}"],
        "```bash\n|```\n|$ |pip install |a[b]|==1|export |A=b |torchrun |python |-c |a.py| && "
        "|cat > a.yaml <<E\n|E\n|git clone |KeyError: |V0318 10:00:01.0 1 a.py:1] |import torch\n",
    ),
    "logs of tests": Parser(
        _log_of_tests,
        [
            "FAILED tests/conftest.py::test_a[x y] - KeyError: 1\n",
            '<a><testcase classname="tests.conftest" name="t"><failure/></testcase></a>',
        ],
        "FAILED |ERROR |tests/conftest.py|::|../|<testcase |<failure/>|&a;| - ",
    ),
    "notebooks": Parser(
        _notebook,
        ["!pip install x\nimport torch\n\n%env A=b\nx = torch.ones(1)\nx", '{"cells": [{}]}'],
        f'{_CODE}|%%bash\n|%time |%env |"source": |"cell_type": "code"|"outputs": |null',
    ),
    "tracebacks": Parser(
        _traceback,
        [reports.TRACEBACK, 'Thread 0x1 (most recent call first):\n  File "a.py", line 3 in f\n'],
        'Traceback (most recent call last):\n|  File "|", line 1| in f\n|ValueError: |[rank0]: '
        "|\nDuring handling of the above exception, another exception occurred:\n\n"
        "|/tmp/|0x1f|word |A. B",
    ),
    "hunks": Parser(_hunks, [MODULE], _CODE),
    "environment files": Parser(
        _environment,
        list(FORMS.values()),
        "torch|==|2.8.0|a==1\n|[[package]]\n|name = |version = |a.|- |pip:|dependencies:\n|&a |*a "
        "|-e |--hash=|\\\n| @ https://|.whl| ; python_version < '3'| and |[pip3] |[conda] |$ |null",
    ),
    "commit messages": Parser(
        _commit,
        COMMITS,
        ' (#12)|#1|Revert "|Reapply "|Back out "|reland |https://|/pull/|Reverted '
        "|Pull Request resolved: ",
    ),
    "release notes": Parser(
        _release_notes, [NOTES], "# |- |> |#12|](|![|**|  |\n---\n|/pytorch/pytorch/pull/|<a |&#"
    ),
    "output": Parser(_output, [OUTPUT], "1.5|e9|e-|nan|0x| ms|/a|took |2.8.0|12:00:00|tensor("),
}
