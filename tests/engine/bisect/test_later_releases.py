import pytest
from packaging.requirements import Requirement

from torchbisect import bisect
from torchbisect.engine.answers import summary

VERSIONS = ["2.6.0", "2.7.0", "2.8.0", "2.8.1", "2.9.0", "2.10.0"]


@pytest.mark.parametrize(
    ("letters", "fixed", "last_bad", "first_good"),
    [
        (".A....", "Yes, in 2.8.0.", "2.7.0", "2.8.0"),
        (".A..A.", "Yes, in 2.10.0.", "2.9.0", "2.10.0"),
        (".A.AAA", "It was fixed once, in 2.8.0.", "2.7.0", "2.8.0"),
    ],
)
def test_a_pin_allows_exactly_the_releases_that_work(history, letters, fixed, last_bad, first_good):
    repro = history(letters, VERSIONS)
    answer = bisect(repro, good="2.6", bad="2.7", steady=True, until="nightly")
    working = [version for version, letter in zip(VERSIONS, letters, strict=True) if letter == "."]
    assert list(Requirement(answer.pin).specifier.filter(VERSIONS)) == working
    (fact,) = (each for each in summary.facts(answer) if each.label == "Fixed?")
    assert fixed in " ".join(fact.lines)
    assert f"--good {first_good} --bad {last_bad}" in fact.lines[-1]


def test_a_pin_says_which_untested_releases_it_shuts_out(history):
    answer = bisect(history(".A....", VERSIONS), torch="2.6,2.7", steady=True, until="release")
    assert answer.notes == ["The pin also shuts out 4 untested releases: 2.8.0 to 2.10.0."]
