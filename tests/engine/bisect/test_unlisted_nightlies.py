"""Nightlies between 2.7 and 2.8, which PyTorch's index stopped listing long ago."""

import platform
from datetime import UTC, date, datetime, timedelta

import pytest
from packaging.version import Version

from tests.support.wheels import torch_wheel
from torchbisect import bisect
from torchbisect.runners.builds.build import File
from torchbisect.runners.builds.nightlies import guess_nightlies, renamed
from torchbisect.runners.builds.target import Target
from torchbisect.runners.common.progress import Progress
from torchbisect.runners.common.settings import load_settings
from torchbisect.runners.pipeline.indexes import Indexes

BETWEEN = [date(2025, 3, 13) + timedelta(number) for number in range(105)]
GAP = [date(2025, 5, 3) + timedelta(number) for number in range(6)]  # where a search begins


@pytest.fixture
def publish(pytorch, script):
    """Serves the nightlies of these days, unlisted, with a bug from the day `broken` on."""

    def add(channel, version, *, works):
        files = {"torch/ops.py": f"works = {works}"}
        pytorch.add(channel, "cpu", torch_wheel(f"{version}+cpu", files=files))

    def serve(days, broken=date.max):
        add("", "2.7.1", works=True)
        add("", "2.8.0", works=False)
        for day in days:
            add("nightly/", f"2.8.0.dev{day:%Y%m%d}", works=day < broken)
        for number in range(60):
            add(
                "nightly/", f"2.13.0.dev{date(2026, 4, 16) + timedelta(number):%Y%m%d}", works=False
            )
        assert b"2.8.0.dev" not in pytorch.pages["/whl/nightly/cpu/torch/"]
        return script("from torch.ops import works; assert works")

    return serve


def search(path):
    options = {"torch": "2.7,2.8", "steady": True, "until": "nightly"}
    (change,) = bisect(path, good="2.7", bad="2.8", **options).changes
    return change


def offered():
    with Indexes(load_settings(), progress := Progress()) as indexes:
        ends = Version("2.7.1"), Version("2.8.0")
        builds = indexes.catalog.nightlies_between(*ends, Target(platform.python_version()))
    return [build.name for build in builds], progress.notices


@pytest.mark.own_cache
@pytest.mark.parametrize("broken", [BETWEEN[1], GAP[1], BETWEEN[-1]], ids=str)
def test_they_narrow_a_change_to_one_day_in_nine_installs(publish, pytorch, broken):
    served = [day for day in BETWEEN if day not in GAP]
    change = search(publish(served, broken))
    days = max(day for day in served if day < broken), min(day for day in served if day >= broken)
    assert [change.before.version, change.after.version] == [f"2.8.0.dev{d:%Y%m%d}" for d in days]
    assert {each.outcome for each in change.rungs[1].tested} == {"pass", "fail"}
    assert pytorch.downloads("torch") + pytorch.second_host.downloads("torch") <= 9


def test_days_with_no_file_are_passed_over(publish):
    change = search(publish([date(2025, 5, 6), date(2025, 5, 9)], date(2025, 5, 8)))
    tested = [each.version for each in change.rungs[1].tested]
    assert tested == [change.before.version, change.after.version]
    assert tested == ["2.8.0.dev20250506", "2.8.0.dev20250509"]


def test_with_none_served_the_rung_gives_up_within_ten_requests(publish, pytorch):
    nightly = search(publish([])).rungs[1]
    assert nightly.status == "skipped"
    assert nightly.reason == "no nightly between 2.7.1 and 2.8.0 is available"
    requests = pytorch.requests + pytorch.second_host.requests
    assert 1 < sum("/nightly/" in path for _, path in requests) <= 10


def test_they_are_offered_if_only_the_later_ones_are_left(publish):
    publish(BETWEEN[-30:])
    assert {f"2.8.0.dev{day:%Y%m%d}" for day in BETWEEN[-30:]} <= {*offered()[0]}


def test_a_host_that_refuses_is_not_taken_for_one_that_has_none(publish, pytorch):
    publish([])
    pytorch.second_host.login = "user:password"
    names, (notice,) = offered()
    assert names == []
    assert "some old nightlies are left out" in notice


def test_the_days_of_a_new_minor_follow_from_its_release_and_from_known_nightlies():
    releases = [
        File("", "", version, uploaded=datetime(2031, month, 28, tzinfo=UTC))
        for version, month in [("2.40.0", 3), ("2.41.0", 6)]
    ]
    known = [Version("2.40.0.dev20310301"), Version("2.42.0.dev20310601")]
    guessed = guess_nightlies(Version("2.41.0"), known, releases)
    own = [str(version) for version in guessed if version.minor == 41]
    assert own[0] == "2.41.0.dev20310302"
    assert own[-1] == "2.41.0.dev20310531"


@pytest.mark.parametrize(
    ("base", "systems"),
    [("2.5", ["linux"]), ("2.7", ["manylinux_2_28", "linux"]), ("2.8", ["manylinux_2_28"])],
)
def test_a_guessed_name_has_the_platform_of_its_time_and_no_build_tag(base, systems):
    pattern = File("torch-2.10.0+cpu-3-cp311-cp311-manylinux_2_28_x86_64.whl", "", "2.10.0+cpu")
    version = Version(f"{base}.0.dev20250101")
    assert [file.filename for file in renamed([pattern], version)] == [
        f"torch-{version}+cpu-cp311-cp311-{system}_x86_64.whl" for system in systems
    ]
