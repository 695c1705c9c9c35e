"""Inputs on which a parser once raised another error than a message, or took quadratic time."""

import pytest

from tests.fuzz.parsers import PARSERS, within

DIGITS = "1" * 5000
FINDINGS = {
    "headers": [
        "\xa0# coding: latin-1\nx = 'é'\n",
        "x\xa0= 1\n" + "'\\" * 30_000,
        "# /// script\n# " + "a." * 20_000 + "a = 1\n# ///\nx = 1\n",
        "x = 1" + "\r" * 200_000 + "y",
    ],
    "reports": [
        "import torch\nx = 1\r  y = f'{x}'\r",
        "import torch\n" + "\n" * 60_000 + "It fails.",
        "```\nimport torch\n```\n" + "pass" * 50_000,
        "```\nimport torch\n```\n" + "_" * 50_000,
        "It works on <1.> and fails on <.>.\n```\nimport torch\n```\n",
        "Code:\nimport torch\n" + "x = f(x)\n" * 3000,
        "x = " + "1+" * 400 + "1",
        'import pytest\n@pytest.mark.parametrize("n, 0m", [1])\ndef test_it(n): pass\n',
        'import pytest\n@pytest.mark.parametrize("if", [1])\ndef test_it(): pass\n',
        'import pytest\n@pytest.mark.parametrize("", [1])\ndef test_it(): pass\n',
        'import pytest\n@pytest.mark.parametrize("__debug__", [1])\ndef test_it(): pass\n',
        'import pytest\n@pytest.mark.parametrize("\ufb01, fi", [1])\ndef test_it(fi): pass\n',
    ],
    "notebooks": ["import torch\n\\"],
    "tracebacks": [f'Traceback (most recent call last):\n  File "a", line {DIGITS}, in f\nE: x'],
    "hunks": ["\rpass", "x = " + "-" * 20_000 + "1", "x = " + "1+" * 400 + "1"],
    "environment files": ["\n\\\n\n", "$ |" * 50_000, "a \\\n" * 100_000],
    "commit messages": [f"A (#{DIGITS[:500]})", "A" + " (#12)" * 30_000 + "."],
    "release notes": [f"#{DIGITS}", "[\n---\n" * 10_000],
}


@pytest.mark.parametrize(
    ("name", "number"), [(name, n) for name, texts in FINDINGS.items() for n in range(len(texts))]
)
def test_it_gives_a_result_or_a_message(name, number):
    with within(cpu_seconds=20):
        PARSERS[name].gives_result_or_message(FINDINGS[name][number])
