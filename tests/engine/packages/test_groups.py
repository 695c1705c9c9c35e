"""Packages that drag others along, and who is blamed then."""

import pytest

from tests.engine.packages.test_environments import environments, moves, publish
from tests.support.commands import cli, cli_json
from tests.support.wheels import wheel
from torchbisect import bisect

FLAGS = "--good-env", "good.txt", "--bad-env", "bad.txt", "--steady", "--until", "release"


def publish_tied(index, *, checks_versions, has_bug=("2.0",)):
    """`models` needs the `hub` of its own major version."""
    publish(index, "hub", "1.0", "2.0")
    for version in ("1.0", "1.5", "2.0"):
        code = f"def encode():\n    assert {version not in has_bug}, 'encode is gone'\n"
        if checks_versions:
            code += f"import hub\nif hub.major() != {version[0]}:\n    raise ImportError('hub')\n"
        files = {"models/__init__.py": code}
        index.add(wheel("models", version, files, [f"hub=={version[0]}.0"]))
    return environments("hub==1.0 models==1.0", "hub==2.0 models==2.0")


@pytest.mark.parametrize(
    ("body", "guilty"),
    [
        ("import models\nmodels.encode()", ("models", "1.5", "2.0")),
        ("import models, hub\nassert hub.major() == 1", ("hub", "1.0", "2.0")),
    ],
)
def test_tied_packages_are_told_apart_against_their_requirements(index, script, body, guilty):
    ends = publish_tied(index, checks_versions=False)
    answer = bisect(script(body), **ends, steady=True, until="release")
    assert moves(answer) == [guilty]
    assert answer.summary.startswith(f"{guilty[0]} 2.0 broke repro.")
    assert "may be the cause" not in answer.summary


@pytest.mark.parametrize("flags", [(), ("--any-failure",)])
def test_packages_that_only_load_together_are_named_as_a_group(index, script, flags):
    publish_tied(index, checks_versions=True)
    answer = cli_json("bisect", script("import models\nmodels.encode()"), *FLAGS, *flags)
    assert answer["packages"] == [
        {"name": "models", "before": "1.5", "after": "2.0", "tied_to": ["hub"]},
        {"name": "hub", "before": "1.0", "after": "2.0", "tied_to": ["models"]},
    ]
    assert "hub and models could only be moved as a group" in answer["summary"]
    assert [change["package"] for change in answer["changes"]] == ["models"]
    assert answer["pin"] == "models<2.0"
    assert "alone" not in cli("show", answer["id"]).stdout


def test_a_release_that_moves_without_its_group_is_blamed_itself(index, script):
    ends = publish_tied(index, checks_versions=True, has_bug=("1.5", "2.0"))
    answer = bisect(script("import models\nmodels.encode()"), **ends, steady=True, until="release")
    assert moves(answer) == [("models", "1.0", "1.5")]
    assert answer.summary == "models 1.5 broke repro. The release before it, 1.0, works."


@pytest.mark.parametrize(("last_good", "first_bad"), [("1.1", "1.2"), ("2.0", "2.1")])
def test_a_dependency_is_told_from_its_group_by_the_releases_that_it_can_take_alone(
    index, script, last_good, first_bad
):
    for version in ("1.0", "1.1", "1.2", "2.0", "2.1", "2.2"):
        index.add(wheel("hub", version))
    for major in (1, 2):
        code = f"import hub\nif hub.__version__[0] != '{major}':\n    raise ImportError('hub')\n"
        index.add(wheel("models", f"{major}.0", {"models/__init__.py": code}, [f"hub=={major}.*"]))
    ends = environments("hub==1.0 models==1.0", "hub==2.2 models==2.0")
    repro = script(f"import models\nassert models.hub.__version__ < '{first_bad}'")
    answer = bisect(repro, **ends, steady=True, until="release")
    assert moves(answer) == [("hub", last_good, first_bad)]
    assert [change.package for change in answer.changes] == ["hub"]
    assert len(answer.parts) == 1


@pytest.mark.parametrize("listed", ["plugin==1.0", ""])
def test_a_dependency_that_comes_with_a_package_is_a_move_of_its_own(index, script, listed):
    publish(index, "a", "1.0")
    publish(index, "a", "2.0", requires=["plugin"])
    publish(index, "plugin", "1.0")
    ends = environments("a==1.0", f"a==2.0 {listed}")
    repro = script("import importlib.util\nassert not importlib.util.find_spec('plugin')")
    assert moves(bisect(repro, **ends, steady=True, until="release")) == [("plugin", None, "1.0")]


def test_a_package_that_needs_another_moved_first_is_not_said_to_act_alone(index, script):
    publish(index, "a", "1.0")
    publish(index, "a", "2.0", requires=["z>=2"])
    publish(index, "z", "1.0", "2.0")
    ends = environments("a==1.0 z==1.0", "a==2.0 z==2.0")
    answer = bisect(script("import a\nassert a.major() == 1"), **ends, steady=True, until="release")
    assert moves(answer) == [("a", "1.0", "2.0")]
    assert "alone" not in answer.conclusion
    assert "had to move first, which made none: z." in answer.conclusion


def test_a_search_of_one_package_names_what_moved_with_it(index, script):
    publish_tied(index, checks_versions=True)
    repro = script("import models, hub\nassert hub.major() == 1")
    answer = bisect(repro, package="models", torch="2.8", steady=True, until="release")
    assert answer.summary.endswith("These moved with it, and may be the cause: hub.")
