"""From the hunks between two texts to a module that acts like the other text, with no runs."""

import importlib
import sys
import textwrap

import pytest

from torchbisect.engine.bisect.lines.cures import cures
from torchbisect.engine.bisect.lines.diffing import diff
from torchbisect.engine.bisect.lines.hunks import SourceFile
from torchbisect.runners.probe.patching import patch_module

GOOD = """
    import functools, math
    LIMIT = 4
    table = {}

    def register(function):
        table[function.__name__] = functools.partial(function)

    def maker(step):
        def inner(x):
            return x + step
        return inner

    added = maker(1)

    @register
    def root(x, *, exact=True):
        return math.isqrt(x) if exact else x

    class Base:
        def size(self):
            return 1

    class Box(Base):
        def size(self):
            if LIMIT:
                return super().size() + self.extra()
            return 0

        @staticmethod
        def extra():
            return LIMIT

    def load(path, strict=False):
        return strict

    def results():
        return table["root"](9), added(1), Box().size(), load("")
"""


@pytest.mark.parametrize(
    "changes",
    [
        {"x + step": "x - step"},
        {"math.isqrt(x) if": "x // 2 if", "functools, math": "functools"},
        {"strict=False": "strict=True"},
        {
            " + self.extra()": "",
            "@staticmethod\n        def extra():\n            return LIMIT": "",
        },
        {"if LIMIT:": "if not LIMIT:"},
    ],
)
def test_the_patched_module_acts_like_the_good_one(changes, tmp_path, monkeypatch):
    bad = GOOD
    for old, new in changes.items():
        bad = bad.replace(old, new)
    texts = [textwrap.dedent(each) for each in (GOOD, bad)]
    found = cures(diff(("patched.py", "patched.py"), *map(SourceFile, texts)))
    (tmp_path / "patched.py").write_text(texts[1])
    monkeypatch.syspath_prepend(tmp_path)
    assert found
    for (edit,) in found:
        module = importlib.import_module("patched")
        assert module.results() != (3, 2, 5, False)
        patch_module("patched", edit.functions, edit.replacements, edit.added)
        assert sys.modules.pop("patched").results() == (3, 2, 5, False)
