"""Ten real regressions and fixes, on the releases around their changes."""

import json
from pathlib import Path

import pytest

from tests.support.commands import cli_json

pytestmark = pytest.mark.acceptance

CASES = Path(__file__).parent.parent / "cases"
EXPECTED = json.loads((CASES / "expected.json").read_text())
RELEASES = ["2.5.1", "2.6.0", "2.7.1", "2.8.0", "2.9.1", "2.13.0"]


def test_the_cases_give_their_observed_outcomes_and_no_rewording_is_a_change():
    flags = ["--torch", ",".join(RELEASES), "--timeout", "120", "--device", "cpu"]
    grid = cli_json("matrix", CASES, *flags, status=1)
    assert len(grid["cells"]) == len(EXPECTED) * len(RELEASES)
    for cell in grid["cells"]:
        outcome, _, said = EXPECTED[cell["repro"]]["observed"][cell["version"]].partition(": ")
        assert cell["outcome"] == outcome, cell
        assert (cell["signature"] or "").startswith(said.partition(":")[0].rpartition(".")[2]), cell
    changed = [
        (c["repro"], c["before"], c["after"])
        for c in grid["changes"]
        if c["direction"] == "changed"
    ]
    assert changed == [("cond_slices_two_causes", "2.7.1", "2.8.0")]
