"""Versions as people type them."""

import pytest

from tests.support.commands import cli
from torchbisect.runners.builds.versions import select_versions
from torchbisect.runners.common.errors import BadInputError
from torchbisect.runners.common.progress import Progress
from torchbisect.runners.common.settings import load_settings
from torchbisect.runners.pipeline.indexes import Indexes

SPELLINGS = {
    "2.7.1": [
        *("2.7.x", "2.7.X", "2.7.*", "torch~=2.7.1", "PyTorch 2.7", "torch: v2.7.1", "'2.7'"),
        *("==2.7.*,!=2.7.0", "torch-2.7.1+cu126", "torch version 2.7.", "torch@2.7", "=2.7"),
    ],
    "2.7.0": ["2.7.*, !=2.7.1", ">=2.7,<=2.7", "2.7.0"],
    "2.7.1 2.8.0": [
        *(">=2.7,<2.9", "torch >= 2.7, < 2.9", ">=2.7 <2.9", ">=2.7 and <2.9", "\u22652.7,<2.9"),
        *("2.7-2.8", "2.7 - 2.8", "2.7\u20132.8", "2.7...2.8", "2.7\u20262.8", "2.7 to 2.8"),
        *("2.7 2.8", "2.7; 2.8", "2.7\n2.8", "2.7/2.8", "[2.7, 2.8]", "2.7 and 2.8", "2.7,2.8,"),
        *("v2.7.x-v2.8.x", "torch 2.7 -> torch 2.8", "==2.7,==2.8", "2.7\xa02.8", "2.7 vs 2.8"),
    ],
    "2.6.0 2.7.1 2.8.0 2.9.1": ["2.6-2.9", "2.x", "2.6+", "2.6 or later", "2.6-latest", "~=2.6"],
    "2.6.0 2.9.1": ["2.6; >=2.9", "<2.7 or >=2.9", "2.6 LATEST"],
}


@pytest.fixture
def select(index):
    with Indexes(load_settings(), Progress()) as indexes:
        yield lambda text: " ".join(map(str, select_versions(text, indexes.catalog)))


def test_each_spelling_selects_the_same_releases(select):
    found = {text: select(text) for texts in SPELLINGS.values() for text in texts}
    assert found == {text: meant for meant, texts in SPELLINGS.items() for text in texts}


def test_an_ambiguous_spelling_shows_both_readings(select):
    for text, readings in {
        "2,7": "the one version 2.7, or the versions 2.* and 7.*",
        "2,7,1": "the one version 2.7.1, or the versions",
        "2.7,8": "the one version 2.7.8, or the versions 2.7 and 2.8",
        "2.7-9": "the range 2.7..2.9, or the post-release 2.7.post9",
        "2.6:2.9": "the range 2.6..2.9, or the two versions 2.6,2.9",
        ">=2.7,2.9": "(write '2.9; >=2.7'), or that 2.9 is a bound too",
        "<2.7,>=2.9": "is <2.7 and >=2.9 at once. For the releases that fit any of these, write",
    }.items():
        with pytest.raises(BadInputError) as refusal:
            select(text)
        assert readings in str(refusal.value)


def test_a_list_that_the_shell_has_split_gets_advice(index):
    assert "put quotes around them all" in cli("matrix", "--torch", "2.7", "2.8", status=2).stderr
