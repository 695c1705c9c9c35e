import os
import platform

import pytest
from packaging.version import Version

from tests.support.wheels import commit_of, torch_wheel
from torchbisect.runners.builds.target import Target
from torchbisect.runners.builds.versions import select_versions
from torchbisect.runners.common.errors import BadInputError, UnreachableError
from torchbisect.runners.common.progress import Progress
from torchbisect.runners.common.settings import load_settings
from torchbisect.runners.pipeline.indexes import Indexes

HERE = Target(platform.python_version())


def indexes():
    return Indexes(load_settings(), Progress())


def select(text):
    with indexes() as opened:
        return " ".join(map(str, select_versions(text, opened.catalog)))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2.7.0", "2.7.0"),
        ("2.7", "2.7.1"),
        ("v2.8", "2.8.0"),
        ("2.7..2.10", "2.7.1 2.8.0 2.9.1 2.10.0"),
        ("2.8..2.9.0", "2.8.0 2.9.0"),
        ("2.9..latest", "2.9.1 2.10.0"),
        ("latest, 2.7,2.7.1", "2.7.1 2.10.0"),
        ("rc", "2.11.0rc1"),
        ("all", "2.6.0 2.7.0 2.7.1 2.8.0 2.9.0 2.9.1 2.10.0"),
    ],
)
def test_versions_are_taken_from_the_index_and_yanked_ones_passed_over(index, text, expected):
    index.add(torch_wheel("2.10.0"))
    index.add(torch_wheel("2.11.0rc1"))
    index.add(torch_wheel("2.7.2"), yanked=True)
    index.add(torch_wheel("2.12.0"), yanked=True)
    assert select(text) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("2.5", "there is no torch 2.5. The newest releases are 2.6.0, 2.7.1"),
        ("2.7.2", "was yanked"),
        ("banana", "is not a version"),
        ("2", "is not a version"),
        ("2.9..2.7", "runs backwards"),
        (",", "no version is given"),
        ("rc", "no release candidate"),
    ],
)
def test_a_version_that_is_not_there_is_bad_input(index, text, message):
    index.add(torch_wheel("2.7.2"), yanked=True)
    with pytest.raises(BadInputError, match=message):
        select(text)


def test_a_build_knows_its_commit_and_variant_without_a_download(empty_index):
    ballast = {"torch/lib.so": os.urandom(300_000)}
    empty_index.add(torch_wheel("2.8.0", reports="2.8.0+cu128", cuda="12.8", files=ballast))
    with indexes() as opened:
        build = opened.catalog.build(Version("2.8.0"), HERE)
    assert build.commit == commit_of("2.8.0")
    assert build.variant == "cu128"
    assert empty_index.downloads("torch") == 0


def test_the_commit_is_read_from_a_host_that_ignores_ranges(index):
    index.ranges = False
    with indexes() as opened:
        assert opened.catalog.build(Version("2.8.0"), HERE).commit == commit_of("2.8.0")


def test_a_passing_server_error_is_retried(index):
    index.statuses["/simple/torch/"] = [500, 503]
    assert select("latest") == "2.9.1"


def test_an_index_that_is_down_is_named(index):
    index.stop()
    with pytest.raises(
        UnreachableError, match=f"cannot reach {index.simple}/torch/: Connection refused"
    ):
        select("latest")


def test_the_stored_listing_stands_in_for_an_index_that_is_down(index):
    assert select("latest") == "2.9.1"
    index.stop()
    assert select("latest") == "2.9.1"
