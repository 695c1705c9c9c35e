import gzip
import os
import shutil
import socket
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

import pytest

from tests.support.commands import cli, cli_json, only, outcomes
from tests.support.wheels import commit_of, torch_wheel, wheel
from torchbisect import BadInputError, matrix
from torchbisect.runners.builds.target import Target
from torchbisect.runners.builds.versions import select_version
from torchbisect.runners.common.progress import Progress
from torchbisect.runners.common.settings import load_settings
from torchbisect.runners.pipeline.indexes import Indexes

REAL_PAGES = Path(__file__).parents[4] / "shared" / "indexes"
LINUX_311 = Target("3.11.9", "x86_64", "2.36")


def nightly(day, base="2.12.0", variant="cpu", **options):
    return torch_wheel(f"{base}.dev{day}+{variant}", **options)


def sixty_more(pytorch):
    for number in range(60):
        pytorch.add(
            "nightly/", "cpu", nightly(f"{date(2026, 4, 1) + timedelta(number):%Y%m%d}", "2.13.0")
        )


def variants(grid):
    return [cell.result.conditions.build.variant for cell in grid.cells]


def test_a_cpu_run_takes_pytorchs_cpu_wheel_and_says_where_it_falls_back(pytorch, index, script):
    pytorch.add("", "cpu", torch_wheel("2.8.0+cpu"))
    pytorch.add("", "cu128", torch_wheel("2.8.0+cu128"))
    answer = cli_json(
        "matrix", script("import torch; print(torch.__version__)"), "--torch", "2.7,2.8"
    )
    assert [(cell["version"], cell["outcome"]) for cell in answer["cells"]] == [
        ("2.7.1", "pass"),
        ("2.8.0", "pass"),
    ]
    assert pytorch.second_host.downloads("2.8.0%2Bcpu") == 1
    assert index.downloads("2.8.0") == 0
    assert answer["notices"] == [
        "Taking torch 2.7.1 from the package index: PyTorch's index has no cpu wheel of it."
    ]


@pytest.mark.parametrize(
    ("driver", "capability", "torch", "expected"),
    [
        ("580.65", "9.0", "2.9", ["cu130"]),
        ("570.86", "9.0", "2.9", ["cu128"]),
        ("580.65", "7.0", "2.9", ["cu126"]),
        ("470.10", "8.0", "2.6", ["cu118"]),
        ("580.65", "9.0", "2.6,2.9", ["cu126", "cu126"]),
        ("580.65", "12.0", "2.9", ["cu130"]),
    ],
)
def test_the_variant_suits_the_gpu_and_is_the_same_throughout_if_it_can_be(
    pytorch, gpus, script, driver, capability, torch, expected
):
    for name in (
        "2.6.0+cu118",
        "2.6.0+cu126",
        "2.9.1+cu126",
        "2.9.1+cu128",
        "2.9.1+cu130",
        "2.9.1+cpu",
    ):
        pytorch.add("", name.partition("+")[2], torch_wheel(name))
    gpus(driver=driver, capability=capability)
    assert variants(matrix(script(), torch=torch, device="cuda")) == expected


def test_a_variant_that_is_new_to_us_is_found(pytorch, gpus, script):
    pytorch.add("nightly/", "cu139", nightly("20260310", variant="cu139"))
    gpus(driver="610.1")
    assert variants(matrix(script(), torch="nightly", device="cuda")) == ["cu139"]


def test_the_newest_nightly_runs_end_to_end_and_counts_as_its_base_version(pytorch, script):
    for day in ("20260308", "20260310"):
        pytorch.add("nightly/", "cpu", nightly(day))
    path = script("import torch; assert torch.release < (2, 12)", options='known-bad = ">=2.12"')
    (cell,) = cli_json("matrix", path, "--torch", "nightly")["cells"]
    assert cell["version"] == "2.12.0.dev20260310"
    assert cell["variant"] == "cpu"
    assert cell["outcome"] == "fail"
    assert cell["commit"] == commit_of("2.12.0.dev20260310")


def test_a_day_with_no_nightly_names_its_neighbours(pytorch, script):
    for day in ("20260308", "20260310"):
        pytorch.add("nightly/", "cpu", nightly(day))
    with pytest.raises(
        BadInputError, match=r"Nearest: 2\.12\.0\.dev20260308, 2\.12\.0\.dev20260310"
    ):
        matrix(script(), torch="nightly-2026-03-09")


def test_a_nightlys_torchvision_and_triton_come_from_its_index_and_day(
    pytorch, index, script, monkeypatch
):
    monkeypatch.setenv("TORCHBISECT_VARIANT", "cu128")
    index.add(wheel("triton", "3.6.0"))
    index.add(wheel("torchvision", "0.24.1", requires=["torch"]))
    index.add(wheel("lib", "1.0", requires=["torchvision"]))
    for day, pin in [("20260309", "aaaaaaaa"), ("20260310", "bbbbbbbb")]:
        pytorch.add(
            "nightly/", "cu128", nightly(day, variant="cu128", requires=[f"triton==3.6.0+git{pin}"])
        )
        pytorch.add("nightly/", "cu128", wheel("triton", f"3.6.0+git{pin}"))
        pytorch.add(
            "nightly/", "cu128", wheel("torchvision", f"0.26.0.dev{day}+cu128", requires=["torch"])
        )
    result = only(
        matrix(
            script("import triton, torchvision", header='dependencies = ["lib"]'),
            torch="nightly-2026-03-09",
        )
    )
    assert result.outcome == "pass", result.reason
    assert [pytorch.second_host.downloads(name) for name in ("/torch-", "triton", "vision")] == [
        1
    ] * 3
    packages = result.conditions.environment.packages
    assert packages["triton"] == "3.6.0+gitaaaaaaaa"
    assert packages["torchvision"] == "0.26.0.dev20260309+cu128"


def test_a_cpu_release_gets_the_cpu_torchvision(pytorch, index, script):
    pytorch.add("", "cpu", torch_wheel("2.8.0+cpu"))
    pytorch.add("", "cpu", wheel("torchvision", "0.23.0+cpu", requires=["torch==2.8.0"]))
    index.add(wheel("torchvision", "0.23.0", requires=["torch==2.8.0"]))
    result = only(matrix(script(header='dependencies = ["torchvision==0.23.0"]'), torch="2.8"))
    assert result.conditions.environment.packages["torchvision"] == "0.23.0+cpu"


def test_a_nightly_that_left_the_index_is_remembered_and_fetched_while_it_lasts(
    pytorch, script, tmp_path
):
    pytorch.add("nightly/", "cpu", nightly("20250105", "2.7.0"))
    gone = pytorch.add("nightly/", "cpu", nightly("20250106", "2.7.0"))
    cli("builds", "--torch", "nightly")
    shutil.rmtree(tmp_path / "cache")
    sixty_more(pytorch)
    del pytorch.pages[gone], pytorch.second_host.pages[gone]
    assert b"dev202501" not in pytorch.pages["/whl/nightly/cpu/torch/"]
    kept, lost = matrix(script(), torch="nightly-2025-01-05,nightly-2025-01-06").cells
    assert kept.result.outcome == "pass"
    assert lost.result.outcome == "skip"
    assert "is no longer on" in lost.result.reason


def test_a_nightly_that_was_never_seen_is_tried_at_its_direct_url(pytorch, script):
    pytorch.add("nightly/", "cpu", nightly("20260310"))
    sixty_more(pytorch)
    result = only(matrix(script(), torch="nightly-2026-03-10"))
    assert result.outcome == "pass"
    assert result.conditions.build.version == "2.12.0.dev20260310"


def test_a_file_that_one_host_refuses_comes_from_the_other(pytorch, script):
    del pytorch.second_host.pages[pytorch.add("nightly/", "cpu", nightly("20260310"))]
    assert only(matrix(script(), torch="nightly")).outcome == "pass"
    assert pytorch.downloads("torch") == 1


def test_a_nightly_installs_from_a_host_that_ignores_ranges(pytorch, script):
    pytorch.add("nightly/", "cpu", nightly("20260310"))
    pytorch.second_host.ranges = False
    assert only(matrix(script(), torch="nightly")).outcome == "pass"


def test_a_release_that_both_hosts_refuse_comes_from_the_package_index(pytorch, index, script):
    path = pytorch.add("", "cpu", torch_wheel("2.8.0+cpu"))
    del pytorch.pages[path], pytorch.second_host.pages[path]
    assert outcomes(matrix(script(), torch="2.8")) == ["pass"]
    assert index.downloads("torch") == 1


@pytest.mark.parametrize("ranges", [True, False])
def test_a_commit_is_read_through_errors_and_by_range_where_the_host_allows(pytorch, ranges):
    path = pytorch.add(
        "nightly/", "cpu", nightly("20260310", files={"torch/lib.so": os.urandom(300_000)})
    )
    pytorch.second_host.ranges = ranges
    pytorch.statuses["/whl/nightly/cpu/torch/"] = [500, 500, 502]
    pytorch.second_host.statuses[path] = [500]
    (build,) = cli_json("builds", "--torch", "nightly")["builds"]
    assert build["commit"] == commit_of("2.12.0.dev20260310")
    assert bool(pytorch.second_host.downloads("torch")) is not ranges


def test_a_candidate_is_what_the_test_index_has_beyond_the_releases(pytorch, script):
    for version in ("2.9.1+cpu", "2.10.0+cpu"):
        pytorch.add("test/", "cpu", torch_wheel(version))
    grid = matrix(script(), torch="latest,rc")
    assert [str(v) for v in grid.versions] == ["2.9.1", "2.10.0rc0"]
    assert outcomes(grid) == ["pass", "pass"]


def test_a_release_that_the_package_index_yanked_stays_yanked(pytorch, index):
    index.add(torch_wheel("2.9.2"), yanked=True)
    pytorch.add("", "cpu", torch_wheel("2.9.2+cpu"))
    assert [b["version"] for b in cli_json("builds", "--torch", "latest")["builds"]] == ["2.9.1"]


def test_an_index_that_never_answers_is_asked_once(pytorch, script, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setenv(
            "TORCHBISECT_PYTORCH_INDEX_URL", f"http://127.0.0.1:{silent.getsockname()[1]}/whl"
        )
        answer = cli_json("matrix", script(), "--torch", "2.6..2.9")
        silent.setblocking(False)
        silent.accept()[0].close()
        with pytest.raises(BlockingIOError):
            silent.accept()
    assert [cell["outcome"] for cell in answer["cells"]] == ["pass"] * 4
    (notice,) = answer["notices"]
    assert notice.startswith("Taking torch from the package index: cannot reach")


def test_with_upstream_off_it_is_not_asked_at_all(pytorch, script, monkeypatch):
    monkeypatch.setenv("TORCHBISECT_UPSTREAM", "off")
    assert only(matrix(script(), torch="2.8")).outcome == "pass"
    with pytest.raises(BadInputError, match="TORCHBISECT_UPSTREAM is off"):
        matrix(script(), torch="nightly")
    assert pytorch.requests == []


@pytest.mark.skipif(
    not REAL_PAGES.is_dir(), reason="the copies of real index pages are not available"
)
def test_real_pages_give_their_releases_and_sixty_nightlies(pytorch, monkeypatch):
    for folder, name in [("cpu", "cpu"), ("cu126", "cu126"), ("nightly/cpu", "nightly")]:
        pytorch.pages[f"/whl/{folder}/torch/"] = gzip.decompress(
            (REAL_PAGES / f"torch-{name}.html.gz").read_bytes()
        )

    def wheels(variant, kind):
        monkeypatch.setenv("TORCHBISECT_VARIANT", variant)
        with Indexes(load_settings(), Progress()) as indexes:
            found = (
                indexes.catalog.wheel(version, LINUX_311)
                for version in getattr(indexes.catalog, kind)()
            )
            return [wheel for wheel in found if wheel and "+" in wheel.version]

    nightlies = wheels("cpu", "nightlies")
    assert len(nightlies) == 60
    assert nightlies[0].version == "2.11.0.dev20260114+cpu"
    assert nightlies[-1].version == "2.12.0.dev20260314+cpu"
    assert all("%2Bcpu-cp311-cp311-manylinux_2_28_x86_64" in wheel.url for wheel in nightlies)
    cpu = {wheel.version: wheel for wheel in wheels("cpu", "releases")}
    assert cpu["2.2.0+cpu"].filename.endswith("cp311-linux_x86_64.whl")
    assert cpu["2.7.1+cpu"].sha256.startswith("a1684793e352")
    cuda = [str(wheel.public_version) for wheel in wheels("cu126", "releases")]
    assert cuda == ["2.6.0", "2.7.0", "2.7.1", "2.8.0", "2.9.0", "2.9.1", "2.10.0"]


@pytest.mark.parametrize("age", [1, 200])
def test_an_old_newest_nightly_is_pointed_out(pytorch, age):
    pytorch.add("nightly/", "cpu", nightly(f"{datetime.now(UTC) - timedelta(age):%Y%m%d}"))
    progress = Progress()
    with Indexes(load_settings(), progress) as indexes:
        select_version("nightly", indexes.catalog)
    assert any("days old" in notice for notice in progress.notices) is (age == 200)
