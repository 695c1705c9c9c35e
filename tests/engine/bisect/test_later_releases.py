import pytest
from packaging.requirements import Requirement

from torchbisect import BadInputError, bisect, matrix, shrink
from torchbisect.engine.answers import summary

VERSIONS = ["2.6.0", "2.7.0", "2.8.0", "2.8.1", "2.9.0", "2.10.0"]


def bisected(history, letters):
    answer = bisect(history(letters, VERSIONS), good="2.6", bad="2.7", steady=True, until="nightly")
    (fact,) = (each for each in summary.facts(answer) if each.label == "Fixed?")
    later = [each.version for each in (*answer.tested[2:], *answer.newest)]
    return answer, fact.lines, later


def test_a_bug_that_the_latest_release_has_costs_one_more_release(history):
    answer, lines, later = bisected(history, ".A.AAA")
    assert later == ["2.10.0"]
    assert lines == ["No. 2.10.0, the latest release, fails too."]
    assert answer.pin == "torch<2.7.0"
    assert answer.notes == ["The pin also shuts out 3 untested releases: 2.8.0 to 2.9.0."]


@pytest.mark.parametrize(
    ("letters", "last_bad", "first_good", "run"),
    [
        (".A....", "2.7.0", "2.8.0", ["2.8.0", "2.8.1"]),
        (".AAAA.", "2.9.0", "2.10.0", ["2.8.1", "2.9.0"]),
        (".AAS..", "2.8.0", "2.9.0", ["2.8.0", "2.8.1", "2.9.0"]),
    ],
)
def test_a_fix_is_found_by_halving(history, letters, last_bad, first_good, run):
    answer, lines, later = bisected(history, letters)
    assert later == [*run, "2.10.0"]
    assert lines[0].startswith(f"Yes, in {first_good}.")
    assert f"--good {first_good} --bad {last_bad}" in lines[-1]
    working = [version for version, letter in zip(VERSIONS, letters, strict=True) if letter == "."]
    assert list(Requirement(answer.pin).specifier.filter(VERSIONS)) == working


def test_a_pin_says_which_untested_releases_it_allows(history):
    answer, _, _ = bisected(history, ".A....")
    assert answer.notes == ["After the fix, the pin allows 1 untested release: 2.9.0."]


def test_only_runs_no_release_that_was_not_named(history):
    repro = history("..AAAA", VERSIONS)
    answer = bisect(repro, torch="2.6,2.8.1", only=True, steady=True, until="nightly")
    assert [each.version for each in answer.tested] == ["2.6.0", "2.8.1"]
    assert answer.changes[0].untested == ["2.7.0", "2.8.0"]
    answer = bisect(repro, good="2.7", bad="2.9", only=True, steady=True, until="nightly")
    assert [each.version for each in (*answer.tested, *answer.newest)] == ["2.7.0", "2.9.0"]
    for call in (bisect, shrink):
        with pytest.raises(BadInputError, match=r"--only forbids running 2\.7\.0"):
            call(repro, good="2.7", bad="2.9", torch="2.6,2.9", only=True)
    with pytest.raises(BadInputError, match="--only needs --torch"):
        bisect(repro, bad="2.9", only=True)
    with pytest.raises(BadInputError, match=r"--only forbids running 2\.6\.0"):
        matrix(repro, torch="2.9", baseline="2.6", only=True)


def test_a_pin_says_which_untested_releases_it_shuts_out(history):
    answer = bisect(history(".A....", VERSIONS), torch="2.6,2.7", steady=True, until="release")
    assert answer.notes == ["The pin also shuts out 4 untested releases: 2.8.0 to 2.10.0."]
