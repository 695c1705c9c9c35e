import pytest

from tests.support.wheels import commit_of, wheel
from torchbisect import BadInputError, bisect, matrix


def bisect_releases(path, **options):
    """Bisect with no repeats and no lower rung, for the tests that are about neither."""
    return bisect(path, steady=True, until="release", **options)


def changes(bisection):
    return [(c.direction.value, c.before.version, c.after.version) for c in bisection.changes]


def test_a_regression_has_both_commits_the_link_and_the_pin(history):
    answer = bisect(history("...AAA"), good="2.7", bad="2.8", until="release").to_json()
    (change,) = answer["changes"]
    before, after = commit_of("2.7.1"), commit_of("2.8.0")
    assert answer["status"] == "done"
    assert change["direction"] == "regression"
    assert change["last_pass"] == "2.7.1"
    assert (
        change["before"].items()
        >= {"version": "2.7.1", "commit": before, "outcome": "pass"}.items()
    )
    assert (
        change["after"].items() >= {"version": "2.8.0", "commit": after, "outcome": "fail"}.items()
    )
    assert change["compare_url"].endswith(f"/pytorch/pytorch/compare/{before}...{after}")
    assert change["pin"] == answer["pin"] == "torch<2.8.0"
    assert [(rung["rung"], rung["status"]) for rung in change["rungs"]] == [("release", "done")]


def test_a_bug_of_one_release_gives_its_regression_and_its_fix(history):
    found = bisect_releases(history("...A.."))
    assert changes(found) == [("regression", "2.7.1", "2.8.0"), ("fix", "2.8.0", "2.9.0")]
    assert found.pin == "torch!=2.8.*"


def test_other_patches_are_tested_only_beside_a_change(history):
    found = bisect_releases(history(".....A"))
    assert changes(found) == [("regression", "2.9.0", "2.9.1")]
    assert "2.7.0" not in [each.version for each in found.tested]


def test_a_good_that_is_newer_than_the_bad_finds_the_fix(history):
    found = bisect_releases(history("AAAH.."), good="2.9", bad="2.8", timeout=1)
    assert changes(found) == [("fix", "2.8.0", "2.9.0")]
    assert found.pin == "torch>=2.9.0"


def test_a_reworded_error_is_not_a_change(history):
    assert changes(bisect_releases(history("...Aaa"))) == [("regression", "2.7.1", "2.8.0")]


def test_another_bug_is_not_mistaken_for_this_one(history):
    found = bisect_releases(history(".BBAaa"), bad="2.9")
    assert changes(found) == [("changed", "2.7.1", "2.8.0"), ("regression", "2.6.0", "2.7.0")]
    assert [change.other_bug for change in found.changes] == [False, True]
    assert found.changes[0].last_pass == "2.6.0"
    assert found.changes[0].pin == "torch<2.7.0"
    assert "may be older" in found.changes[0].notes[0]


def test_untestable_builds_widen_the_range(history):
    found = bisect_releases(history("...SAA"))
    assert changes(found) == [("regression", "2.7.1", "2.9.0")]
    assert found.pin == "torch<=2.7.1"
    assert "2.8.0 could not be tested" in found.notes[0]


@pytest.mark.parametrize(
    ("letters", "words"),
    [("......", "never failed"), ("AAAaaa", "never passed"), ("SSSSSS", "could not be run")],
)
def test_the_summary_says_when_nothing_changed(history, letters, words):
    found = bisect_releases(history(letters))
    assert found.changes == []
    assert found.pin is None
    assert found.exit_status == 3
    assert words in found.summary


def test_a_wrong_good_or_bad_version_is_pointed_out(history):
    found = bisect(history("AAA..."), good="2.7", bad="2.8", steady=True)
    assert changes(found) == [("fix", "2.7.1", "2.8.0")]
    assert found.notes == [
        "2.7.1 was taken as good, but it fails.",
        "2.8.0 was taken as bad, but it passes.",
        "The pin also shuts out 2 untested releases: 2.6.0 to 2.7.0.",
        "After the fix, the pin allows 1 untested release: 2.9.0.",
    ]


def test_stored_results_are_used_and_only_the_ends_run_again(history, tmp_path):
    runs = tmp_path / "runs"
    path = history(
        "...AAA", before=f"import torch; print(torch.__version__, file=open({str(runs)!r}, 'a'))"
    )
    matrix(path, torch="all", writable=tmp_path)
    runs.unlink()
    found = bisect(path, steady=True, until="commit", writable=tmp_path)
    assert changes(found) == [("regression", "2.7.1", "2.8.0")]
    assert sorted(runs.read_text().split()) == ["2.7.1", "2.8.0"]
    runs.unlink()
    bisect(path, until="commit", writable=tmp_path)
    assert runs.read_text().count("2.7.1") > runs.read_text().count("2.8.0") > 0


@pytest.mark.parametrize(
    ("cold", "said"), [(True, "flaky on 2.8.0"), (False, "disagreed on 2.8.0")]
)
def test_a_failure_that_does_not_repeat_is_not_reported_as_a_change(history, tmp_path, cold, said):
    once = f"""
import os, torch
if torch.release == (2, 8, 0) and not os.path.exists(path := {str(tmp_path / "x")!r}):
    os.mkdir(path)
    raise OSError("hiccup")
"""
    found = bisect(
        history("...", ["2.7.1", "2.8.0", "2.9.0"], before=once),
        cold=cold,
        until="release",
        writable=tmp_path,
    )
    assert found.changes == []
    assert said in " ".join([found.summary, *found.notes])


def test_releases_before_2_2_are_tested_only_on_request(history):
    path = history("A..", ["2.1.2", "2.2.0", "2.3.0"])
    assert changes(bisect_releases(path)) == []
    assert changes(bisect_releases(path, torch="2.1..2.3")) == [("fix", "2.1.2", "2.2.0")]


def test_a_pass_that_compiled_nothing_is_explained(index, script):
    path = script(
        "import torch; torch.compile(abs, torch.release < (2, 8))(1); assert torch.release < (2, 8)"
    )
    (note,) = bisect(path, good="2.7", bad="2.8", until="release").changes[0].notes
    assert note.startswith(
        "2.7.1 compiled no graph (2 graph breaks), while 2.8.0 compiled 1 graph."
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"good": "2.8", "bad": "2.8.0"}, "both 2.8.0"),
        ({"good": "2.6..2.7"}, "where one is needed"),
        ({"until": "bottom"}, "--until"),
        ({"match": "("}, "not a valid regular expression"),
        ({"match": "a", "any_failure": True}, "exclude each other"),
        ({"repo": "."}, "not a git repository"),
        ({"package": "absent"}, "no release of absent"),
        ({"exclude_newer": "yesterday"}, "takes a date"),
        ({"with_": ["a==1", "a==2"]}, "one thing only"),
    ],
)
def test_a_request_that_makes_no_sense_is_bad_input(index, script, options, message):
    with pytest.raises(BadInputError, match=message):
        bisect(script(), **options)


def test_any_failure_and_match_override_the_signature(history):
    path = history(".BBAaa")
    assert changes(bisect_releases(path, bad="2.9", any_failure=True)) == [
        ("regression", "2.6.0", "2.7.0")
    ]
    found = bisect_releases(path, match="contiguous")
    assert changes(found) == [("regression", "2.6.0", "2.7.0"), ("changed", "2.7.1", "2.8.0")]
    assert "may only be hidden" in found.changes[1].notes[0]


@pytest.mark.parametrize(
    ("letters", "fixed", "pin"),
    [
        ("...AA.", True, "torch!=2.8.*,!=2.9.0"),
        ("...Aaa", False, "torch<2.8.0"),
        ("...ABB", None, "torch<2.8.0"),
    ],
)
def test_the_latest_release_says_whether_it_is_fixed_yet(history, letters, fixed, pin):
    found = bisect(history(letters), good="2.7", bad="2.8", steady=True)
    assert found.fixed == fixed
    assert found.pin == pin
    assert found.newest[0].version == "2.9.1"


def test_a_flaky_bug_is_noticed_though_the_bad_end_passes_at_first(history, tmp_path):
    every_third = f"""
import os, torch
with open(path := {str(tmp_path)!r} + "/runs-" + torch.__version__, "a") as file:
    file.write("x")
if os.path.getsize(path) % 3:
    raise SystemExit(0)
"""
    path = history("..AAAA", before=every_third)
    found = bisect(path, good="2.6", bad="2.9", until="release", writable=tmp_path)
    assert changes(found) == [("regression", "2.7.0", "2.7.1")]
    (change,) = found.changes
    assert change.flaky is True
    assert change.confidence > 0.99
    assert change.before.runs > 10


@pytest.mark.parametrize(
    ("condition", "layer"),
    [
        ("True", "eager"),
        ("used", "dynamo"),
        ("used and used != ['eager']", "AOTAutograd"),
        ("used == ['inductor']", "Inductor"),
    ],
)
def test_the_first_layer_of_the_compiler_that_shows_it_is_named(index, script, condition, layer):
    path = script(f"""
        import torch
        torch.compile(abs)(1)
        used = torch.used_backends
        assert not (torch.release >= (2, 8) and ({condition}))
    """)
    assert bisect(path, good="2.7", bad="2.8", steady=True).changes[0].layer == layer


def test_dependencies_are_held_and_those_that_had_to_move_are_reported(index, script):
    index.add(wheel("vision", "1.0", requires=["torch==2.7.1", "helper"]))
    index.add(wheel("vision", "2.0", requires=["torch==2.8.0", "helper<2"]))
    for version in ("1.0", "2.0"):
        index.add(wheel("helper", version))
    body = "import helper, torch; assert helper.__version__ == '1.0'; assert torch.release < (2, 8)"
    (change,) = bisect(
        script(body, header='dependencies = ["vision"]'), good="2.7", bad="2.8", steady=True
    ).changes
    assert change.direction == "regression"
    assert change.moved == {"vision": ("1.0", "2.0")}


def test_a_passing_release_that_is_older_than_the_bug_shows_no_fix(history):
    path = history("..AS", ["2.8.0", "2.9.0.dev20250701", "2.9.0.dev20250702", "2.9.0.dev20250703"])
    found = bisect(path, good="2.8", bad="2.9.0.dev20250702", steady=True, until="nightly")
    assert changes(found)[0][0] == "regression"
    assert found.fixed is None
