"""The versions that a report names as good and bad."""

import pytest

from tests.support.reports import fenced
from torchbisect.engine.inputs.reports.draft import draft_repro
from torchbisect.engine.inputs.reports.good_and_bad import Ends

CODE = fenced("import torch\nprint(torch.ones(1) * 2.12)")
ERROR = fenced("RuntimeError: the shapes differ", "")
VALUE = fenced("tensor([2.5000])", "")


@pytest.mark.parametrize(
    ("words", "good", "bad"),
    [
        ("Works in 2.6, broken in 2.7.", "2.6", "2.7"),
        ("It passes on torch==2.5.1+cu124 and fails on `2.6.0`.", "2.5.1", "2.6.0"),
        ("It doesn't work on 2.7. There is no error on 2.6.", "2.6", "2.7"),
        ("This is fine on 2.6 but not on 2.7.", "2.6", "2.7"),
        ("It crashes on 2.7 but not on 2.6.", "2.6", "2.7"),
        ("It works on 2.4, 2.5 and 2.6, but fails on 2.7 and 2.8.", "2.6", "2.7"),
        ("In PyTorch 2.3, all is fine. In PyTorch 2.4, it hangs.", "2.3", "2.4"),
        ("The sum is off since 2.7.", None, "2.7"),
        ("A regression from 2.5.1 to 2.6.", "2.5.1", "2.6"),
        ("A regression in torch 2.6 from torch 2.5.", "2.5", "2.6"),
        ("A regression in 2.6.0 compared to 2.5.1.", "2.5.1", "2.6.0"),
        ("We upgraded to torch 2.8 from 2.7 and got other sums.", "2.7", "2.8"),
        ("Going from torch 2.4 to torch 2.5 gave a slowdown, as does torch 2.6.", "2.4", "2.5"),
        ("It is 2.5x slower on 2.10 than on 2.9.", "2.9", "2.10"),
        ("Torch 2.3 is faster than torch 2.4 here.", "2.3", "2.4"),
        ("It crashes in 2.6. The crash is fixed in 2.8.", "2.8", "2.6"),
        ("Downgrading from 2.7 to 2.6 fixes it.", "2.6", "2.7"),
        ("It fails on torch 2.7. When I go back to torch 2.6, all is fine.", "2.6", "2.7"),
        (
            "| torch | result |\n|--|--|\n| 2.5.1 | ok |\n| 2.6.0 | ✅ |\n| 2.7.0 | ❌ |",
            "2.6.0",
            "2.7.0",
        ),
        ("Last good: 2.4.1\nFirst bad: 2.5.0", "2.4.1", "2.5.0"),
        (f"On 2.6:\n{ERROR}On 2.7:\n{VALUE}", "2.7", "2.6"),
        (f"It changed after the upgrade.\n\nOn 2.6:\n{VALUE}On 2.7:\n{VALUE}", "2.6", "2.7"),
        ("It works on 2.6.\n\nPyTorch version: 2.7.1+cpu", "2.6", "2.7.1"),
        ("It works on 2.6, and fails on a nightly.\n\nPyTorch version: 2.6.0", "2.6", None),
        ("It worked until I upgraded to 2.7.", None, "2.7"),
        ("It is broken in 2.7 and fixed in 2.7.1.", "2.7.1", "2.7.0"),
        ("The forward pass is slower on torch 2.7.", None, "2.7"),
        (" - PyTorch Version (e.g. 1.0): 2.3.1", None, "2.3.1"),
        ("It fails on\xa0torch\xa02.7.", None, "2.7"),
        ("2.6 works, 2.7 doesn't.", "2.6", "2.7"),
        (f"Expected (torch 2.6):\n{VALUE}Actual (torch 2.7):\n{VALUE}", "2.6", "2.7"),
        ("I use torch 2.7.1.", None, "2.7.1"),
        ("Gradients disappear on torch 2.8. torch 2.7 has no such problem.", "2.7", None),
        ("A regression from 2.11.", "2.11", None),
        ("It does not happen on torch 2.8.", "2.8", None),
    ],
)
def test_the_versions_are_read_from_the_words(words, good, bad):
    assert draft_repro(f"{words}\n\n{CODE}", "a.md").ends == Ends(good, bad)


@pytest.mark.parametrize(
    "words",
    [
        "It works with numpy 1.26 but fails on 2.0.",
        "It broke when I upgraded einops from 2.1 to 2.2.",
        "It fails with Python 2.7.",
        "It wrongly returns 2.5, and is slow by 2.3 s.",
        "Does it work on torch 2.6?",
        "It should be fixed in torch 2.9.",
        "I did not try torch 2.6.",
        "It worked before torch 2.6.",
        "It works on 2.6 with floats. It fails on 2.6 with integers.",
        "It fails on torch 2.8.0.dev20250101.",
        "It is fixed in 2.8.",
        "I upgraded from 2.6 to 2.7 and the error is still there.",
        "The workaround is to pin torch==2.5.1.",
        "Code that used to work gives zeros since 2.7.",
        "I found it in torch 2.6, but failed to see why. I also have torch 2.5.",
        "There is a problem with torch 2.7 that is absent from torch 2.6.",
    ],
)
def test_doubtful_words_give_no_version(words):
    assert draft_repro(f"{words}\n\n{CODE}", "a.md").ends == Ends()


def test_a_scripts_comments_count_and_its_numbers_do_not():
    code = "# works on torch 2.5, fails on 2.6\nimport torch\nerror = torch.ones(1) * 2.4"
    assert draft_repro(code, "a.py").ends == Ends("2.5", "2.6")
