"""Which text of a report is code, and which code is the repro."""

import pytest

from tests.support.reports import fenced
from torchbisect.engine.inputs.reports.draft import SeveralBlocksError, draft_repro

CODE = "import torch\nx = torch.ones(2)\nprint(x.sum())"
OTHER = "import torch\nprint(torch.zeros(2).sum())"


def code_in(text, **options):
    return draft_repro(text, "a.md", **options).source.partition("# ///\n")[2].strip()


@pytest.mark.parametrize("language", ["", "python"])
@pytest.mark.parametrize(
    "output",
    [
        "Eager: tensor(2.)\nCompiled: tensor(3.)",
        "x.sum(): tensor(2.)\nx.mean(): tensor(1.)",
        "tensor([[1.+2.j],\n        [2.+0.j]])\ntorch.Size([2, 1])",
        "loss = tensor(2., grad_fn=<SumBackward0>)\nstep = tensor(1)",
        "Keys: dict_keys(['a'])\nSizes: (1, 2)",
    ],
)
def test_pasted_output_is_not_code(output, language):
    assert code_in(f"{fenced(CODE)}I get:\n{fenced(output, language)}") == CODE
    assert code_in(fenced(f"{CODE}\n\n{output}", language)) == CODE


@pytest.mark.parametrize(
    "sentence",
    [
        " Leaving out dim=0 makes the sum come out right.",
        "  Thanks!",
        " it only fails on my laptop",
    ],
)
def test_an_indented_sentence_is_prose(sentence):
    assert code_in(f"I run this:\n{CODE}\n{sentence}") == CODE


@pytest.mark.parametrize(
    ("lead", "other", "reason"),
    [
        ("NumPy gives:", "import numpy as np\nprint(np.ones(2).sum())", "does not use torch"),
        ("It ends up here:", "y = torch.sum(self.weight)\nreturn y", "cannot run alone"),
        ("The graph:", "def forward(self, a):\n    return torch.sum(a)", "cannot run alone"),
        ("My workaround:", OTHER, "workaround"),
    ],
)
def test_the_plain_repro_is_taken_and_block_still_takes_another(lead, other, reason):
    text = f"{lead}\n{fenced(other)}See this:\n{fenced(CODE)}"
    (guess,) = draft_repro(text, "a.md").guesses
    assert guess.startswith("Block 2 of 2")
    assert reason in guess
    assert code_in(text) == code_in(text, block="2") == CODE


def test_the_block_that_the_report_calls_the_repro_is_taken():
    assert code_in(f"Our model:\n{fenced(OTHER)}### Minimal repro\n{fenced(CODE)}") == CODE


def test_one_transcript_on_two_versions_is_one_repro():
    typed = ">>> import torch\n>>> torch.ones(1)\n"
    assert (
        "block 2 repeats"
        in draft_repro(fenced(f"{typed}1") + fenced(f"{typed}2"), "a.md").guesses[0]
    )


@pytest.mark.parametrize(
    "text",
    [
        f"{fenced(CODE)}And also:\n{fenced(OTHER)}",
        f"To reproduce:\n{fenced(CODE)}Then:\n" + fenced("y = x + 1\nprint(y)"),
        f"To reproduce:\n{fenced(CODE)}This fails too:\n{fenced(OTHER)}",
        fenced(CODE.replace("ones(", "ones((")) + fenced(OTHER),
    ],
)
def test_the_user_chooses_where_two_blocks_may_matter(text):
    with pytest.raises(SeveralBlocksError):
        draft_repro(text, "a.md")


def test_code_that_imports_tensor_is_not_taken_for_output():
    code = "from torch import tensor\nx = tensor([1.0])\nprint(x)\ny = tensor(2)"
    assert code_in(f"I run this:\n{code}") == code_in(fenced(code)) == code
