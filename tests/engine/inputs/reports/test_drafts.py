"""From what people have, to a repro's text."""

import ast
import json

import pytest

from tests.support.reports import STYLES, code_of, pins_of, write_up
from torchbisect.engine.inputs.reports.draft import SeveralBlocksError, draft_repro
from torchbisect.engine.inputs.reports.headers import Provenance
from torchbisect.runners.common.errors import BadInputError
from torchbisect.runners.repro.header import parse_header


def same_code(draft, code):
    return ast.dump(ast.parse(draft.source)) == ast.dump(ast.parse(code))


def needs(draft):
    return parse_header(draft.source, "").dependencies


@pytest.mark.parametrize("name", STYLES)
def test_a_write_up_gives_its_code_and_its_versions(name):
    draft = draft_repro(write_up(name), "issue.md")
    assert same_code(draft, code_of(name)), draft.source
    assert set(pins_of(name)) <= set(needs(draft))
    assert draft.ends.bad == "2.8.0"
    assert draft_repro(draft.source, "again.py").source == draft.source


@pytest.mark.parametrize("name", STYLES)
@pytest.mark.parametrize(
    ("old", "new"), [("import torch\n", "improt torch\n"), ("compile(", "compile((")]
)
def test_a_typo_gets_its_line_in_the_report(name, old, new):
    text = write_up(name)
    start = text.index(old, text.index("import "))
    line = text.count("\n", 0, start) + 1
    with pytest.raises(BadInputError, match=rf"issue\.md, line {line}: syntax error"):
        draft_repro(text[:start] + new + text[start + len(old) :], "issue.md")


def test_several_pieces_are_listed_chosen_or_joined():
    text = "Set up:\n```py\nimport torch\nx = torch.ones(1)\n```\n- Then\n"
    text += "  ```\n  y = f(x)\n  assert y\n  ```"
    with pytest.raises(SeveralBlocksError, match=r"2\. line 8, 2 lines: y = f\(x\)"):
        draft_repro(text, "a.md")
    assert "`x` at line 8 is never defined." in draft_repro(text, "a.md", block="2").warnings
    joined = "import torch\nx = torch.ones(1)\ny = f(x)\nassert y"
    assert same_code(draft_repro(text, "a.md", block="1,2"), joined)
    with pytest.raises(BadInputError, match="takes 1 to 2"):
        draft_repro(text, "a.md", block="3")
    with pytest.raises(BadInputError, match="no text that looks like Python code"):
        draft_repro("It crashes when I call compile() on my model.", "a.txt")


@pytest.mark.parametrize(
    ("text", "code"),
    [
        (
            "Run:\n{}\nand then it fails for me:\nThanks (torch 2.8)",
            "import torch\nA = f([\n1,\n2])\nA @ A\nA.T",
        ),
        ("```py\n{}\n```", 'def f():\n    """\n    >>> f()\n    """\nf()'),
        ("{}\n\n>>> import torch\n>>> print(torch.__version__)\n2.8.0", "import torch\nf(1)"),
        ("```\n{}\nRuntimeError: shape is invalid\n```", "import torch\nf(1)"),
        ("```py\n{}```\nIt fails at\n```\nf(1)\n```", "import torch\nf = abs\nf(1)"),
    ],
)
def test_code_is_kept_whole_and_alone(text, code):
    assert same_code(draft_repro(text.format(code), "a.md"), code)


def test_a_last_call_in_a_fence_of_its_own_is_not_dropped():
    with pytest.raises(SeveralBlocksError):
        draft_repro("```\nimport torch\nf = abs\n```\nThen:\n```\nf(1)\n```", "a.md")


def test_a_transcript_and_a_notebook_lose_their_outputs_and_magics():
    code = "import torch\ndef f(x):\n    return x\nf(torch.ones(1))"
    typed = "Look:\n>>> import torch\n>>> def f(x):\n...     return x\n...\n"
    typed += ">>> f(torch.ones(1))\ntensor([1.])"
    shown = code.replace("f(torch.ones(1))", "sys.displayhook(f(torch.ones(1)))")
    assert same_code(draft_repro(typed, "-"), f"import sys\n{shown}")
    sources = ["!pip install scikit-learn==1.5.0", "%%bash\nls -l", "%%time\nimport sklearn", code]
    cells = [{"cell_type": "code", "source": s.splitlines(keepends=True)} for s in sources]
    cells.insert(0, {"cell_type": "markdown", "source": "Some words"})
    draft = draft_repro(json.dumps({"cells": cells}), "a.ipynb")
    assert same_code(draft, f"import sklearn\n{code}")
    assert needs(draft) == ["scikit-learn==1.5.0"]
    cells[-1]["source"][1] = "def f(x)\n"
    with pytest.raises(BadInputError, match="cell 5, line 2: syntax error"):
        draft_repro(json.dumps({"cells": cells}), "a.ipynb")


@pytest.mark.parametrize(
    "text",
    [
        "    x = F.relu(np.e)\n    if x:\n        y = math.pi",
        "x = F.relu(np.e)\n    if x:\n        y = math.pi",
        "  x = F.relu(np.e)\nif x:\n    y = math.pi",
    ],
)
def test_stray_indentation_goes_and_obvious_imports_come(text):
    draft = draft_repro(text, "a.py")
    imports = "import torch.nn.functional as F\nimport math\nimport numpy as np\n"
    assert same_code(draft, f"{imports}x = F.relu(np.e)\nif x:\n    y = math.pi")
    assert len(draft.changes) == 4
    assert needs(draft) == ["numpy"]


def test_a_version_is_pinned_only_where_the_report_is_clear_and_a_header_is_kept():
    code = "import pina, torchvision, einops, timm, yaml\nf()"
    said = "pina 0.2.2, torchvision==0.23.0, einops==0.7 or einops 0.8, timm==1.0.dev0"
    draft = draft_repro(f"I have {said}.\n```\n{code}\n```", "a.md")
    assert needs(draft) == ["einops", "pina-mathlab==0.2.2", "timm", "torchvision", "pyyaml"]
    header = '# /// script\n# dependencies = ["einops<1"]  # why\n'
    header += "# [tool.torchbisect]\n# timeout = 5\n# ///\n"
    source = draft_repro(
        f"{header}import einops, yaml", "a.py", provenance=Provenance("https://example.org/1")
    ).source
    assert '["einops<1", "pyyaml"]  # why' in source
    assert parse_header(source, "").options.model_dump(exclude_defaults=True) == {
        "timeout": 5,
        "issue": "https://example.org/1",
    }


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("print(abs(1) == 1)", ""),
        ("try:\n    abs(1)\nexcept Exception as e:\n    print(e)", ""),
        ("try:\n    abs(1)\nexcept Exception as e:\n    str(e)", "line 3 swallows"),
        ("def scale(x, by=2):\n    return x * by", "its arguments (x) cannot be guessed"),
        ("def test_it(device):\n    assert 0", "its arguments (device) cannot be guessed"),
        ("class Net:\n    def forward(self):\n        assert 0", "never calls"),
        ("import torch\ntorch.equal(1, 2)", "line 2 is unused"),
        ("print(1)\nassert 1", ""),
        ("try:\n    abs(1)\nexcept Exception:\n    raise", ""),
    ],
)
def test_a_script_that_cannot_fail_gets_a_warning(code, words):
    assert [words in each for each in draft_repro(code, "a.py").warnings] == [True] * bool(words)


def test_portable_rewrites_devices_and_guards_and_nothing_else():
    before = """\
import torch
if not torch.cuda.is_available():
    raise SystemExit("é: no cuda")
device = "cuda" if torch.cuda.is_available() else "cpu"
x = torch.ones(1, device="cuda:0").cuda().to(f"cuda:{0}")  # cuda
with torch.cuda.amp.autocast(enabled=True):
    torch.cuda.synchronize()
if device == "cuda":
    torch.cuda.Stream()
"""
    after = """\
import torch
import os
DEVICE = os.environ.get("TORCHBISECT_DEVICE", "cpu")
pass
device = DEVICE
x = torch.ones(1, device=DEVICE).to(DEVICE).to(DEVICE)
with torch.autocast(DEVICE, enabled=True):
    DEVICE == "cuda" and torch.cuda.synchronize()
if device == "cuda":
    torch.cuda.Stream()
"""
    assert "--portable" in draft_repro(before, "a.py").warnings[0]
    draft = draft_repro(before, "a.py", portable=True)
    assert same_code(draft, after), draft.source
    assert draft.warnings == ["It may still need CUDA at line 9."]
