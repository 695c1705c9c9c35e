"""Two real environments, five months apart. The program loads a small model from Hugging Face."""

import os
import re
from pathlib import Path

import pytest

from tests.support.commands import cli_json

pytestmark = [pytest.mark.acceptance, pytest.mark.real_torch]
FOLDER = Path(__file__).parents[1] / "cases" / "locks"
FOR_THE_HUB = re.compile(r"HF_HUB_\w+|SSL_CERT_(FILE|DIR)|REQUESTS_CA_BUNDLE")


def test_a_method_that_transformers_removed_is_not_blamed_on_what_it_drags_along():
    ends = "--good-env", FOLDER / "old.txt", "--bad-env", FOLDER / "new.txt"
    variables = [f"--env={n}={v}" for n, v in os.environ.items() if FOR_THE_HUB.fullmatch(n)]
    answer = cli_json("bisect", FOLDER / "route.py", *ends, "--until", "release", *variables)
    first, *others = answer["packages"]
    assert (first["name"], first["before"][:4], first["after"]) == ("transformers", "4.57", "5.0.0")
    assert [each["name"] for each in others] == first["tied_to"] == ["huggingface-hub"]
    assert "could only be moved as a group" in answer["summary"]
    (change,) = answer["changes"]
    assert change["package"] == "transformers"
    assert "batch_encode_plus" in change["after"]["signature"]
    assert answer["pin"].startswith("transformers")
