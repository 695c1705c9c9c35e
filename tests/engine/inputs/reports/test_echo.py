"""A drafted script prints what its transcript or notebook showed."""

import json

from tests.support.reports import run_draft
from torchbisect.engine.inputs.reports.draft import draft_repro

TRANSCRIPT = """\
>>> import math
>>> sizes = [1]
>>> sizes.append(2)
>>> sizes, "é"  # both
([1, 2], 'é')
>>> def half(x):
...     abs(x)
...     return x / 2
...
>>> half(
...     3)
1.5
>>> _ == 1.5
True
>>> print("done")
done
"""


def test_a_transcript_prints_what_the_prompt_showed(tmp_path):
    draft = draft_repro(TRANSCRIPT, "a.md")
    assert run_draft(draft, tmp_path).stdout == "([1, 2], 'é')\n1.5\nTrue\ndone\n"
    assert draft.warnings == []


def test_a_notebook_prints_the_results_of_its_cells(tmp_path):
    shown = {
        "cell_type": "code",
        "source": "abs(1)\nabs(2)",
        "outputs": [{"output_type": "execute_result"}],
    }
    cells = [shown, {"cell_type": "code", "source": "abs(3);"}]
    assert run_draft(draft_repro(json.dumps({"cells": cells}), "a.ipynb"), tmp_path).stdout == "2\n"


def test_ipython_shows_only_the_last_value_of_a_cell():
    cell = (
        "In [1]: import math\n   ...: math.sqrt(4)\n   ...: math.sqrt(9)\n   ...: \nOut[1]: 3.0\n"
    )
    source = draft_repro(cell, "a.md").source
    assert source.endswith("\nmath.sqrt(4)\nsys.displayhook(math.sqrt(9))\n")
