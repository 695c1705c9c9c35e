"""An index that stops answering for a while."""

import socket

import pytest

from tests.support.commands import only
from tests.support.wheels import torch_wheel, wheel
from torchbisect import matrix
from torchbisect.runners.builds import backoff
from torchbisect.runners.builds.build import Kind
from torchbisect.runners.common.errors import CancelledError, UnreachableError
from torchbisect.runners.common.progress import Progress
from torchbisect.runners.common.settings import load_settings
from torchbisect.runners.pipeline.indexes import Indexes


class Pauses(Progress):
    """Counts pauses instead of waiting, and calls `meanwhile` in each."""

    count = 0

    def meanwhile(self):
        pass

    def sleep(self, _seconds):
        self.count += 1
        self.meanwhile()
        self.stop_if_cancelled()


class Network:
    """Refuses this process's connections while `is_down` is set."""

    is_down = False
    refused = 0

    def restore(self):
        self.is_down = False


@pytest.fixture
def network(monkeypatch):
    network, connect = Network(), socket.socket.connect

    def connect_unless_down(self, address):
        if network.is_down:
            network.refused += 1
            raise ConnectionRefusedError
        connect(self, address)

    monkeypatch.setattr(socket.socket, "connect", connect_unless_down)
    return network


@pytest.fixture
def pauses():
    return Pauses()


@pytest.fixture
def indexes(pytorch, pauses):
    pytorch.add("", "cpu", torch_wheel("2.8.0+cpu"))
    pytorch.add("nightly/", "cpu", torch_wheel("2.12.0.dev20260310+cpu"))
    with Indexes(load_settings(), pauses) as indexes:
        indexes.web.headers["Connection"] = "close"
        yield indexes


def listed(indexes, kind):
    return [file.version for file in indexes.catalog.pytorch.files(kind, "cpu", "torch")]


def test_a_host_that_has_answered_is_asked_again_after_a_pause(indexes, pytorch, network, pauses):
    url = f"{pytorch.url}/whl/cpu/torch/"
    indexes.web.get(url)
    network.is_down, pauses.meanwhile = True, network.restore
    assert indexes.web.get(url).ok
    assert pauses.count == 1


def test_a_host_that_never_answered_is_asked_only_once(indexes, pytorch, network, pauses):
    network.is_down = True
    assert listed(indexes, Kind.RELEASE) == listed(indexes, Kind.NIGHTLY) == []
    with pytest.raises(UnreachableError):
        indexes.web.get(pytorch.url)
    assert network.refused == 1
    assert pauses.count == 0


def test_the_pause_can_be_cancelled(indexes, pytorch, network, pauses):
    indexes.web.get(pytorch.url)
    network.is_down, pauses.meanwhile = True, pauses.cancelled.set
    with pytest.raises(CancelledError):
        indexes.web.get(pytorch.url)


def test_a_page_that_gave_server_errors_is_asked_for_again(indexes, pytorch, network):
    listed(indexes, Kind.NIGHTLY)
    pytorch.statuses["/whl/cpu/torch/"] = [503] * 5
    assert listed(indexes, Kind.RELEASE) == ["2.8.0+cpu"]
    assert indexes.catalog.problem is None


@pytest.mark.parametrize("kind", [Kind.RELEASE, Kind.NIGHTLY])
def test_a_long_outage_is_skipped_and_leaves_no_empty_page(indexes, network, monkeypatch, kind):
    listed(indexes, Kind.CANDIDATE)
    network.is_down = True
    assert listed(indexes, kind) == []
    refused = network.refused
    assert listed(indexes, kind) == []
    assert network.refused == refused
    assert "cannot reach" in indexes.catalog.problem
    network.restore()
    monkeypatch.setattr(backoff, "SKIP_SECONDS", 0)
    assert len(listed(indexes, kind)) == 1
    assert indexes.catalog.problem is None


@pytest.mark.parametrize(
    ("library", "during"),
    [("torchao", "pass"), ("torchvision", "error")],
)
def test_a_resolution_that_missed_a_page_is_not_stored(
    pytorch, index, script, network, monkeypatch, library, during
):
    """The torchvision of another variant may not load, so it is not even tried."""
    monkeypatch.setattr(backoff, "PAUSES", ())
    pytorch.add("", "cpu", torch_wheel("2.8.0+cpu"))
    pytorch.add("", "cpu", wheel(library, "0.23.0+cpu"))
    index.add(wheel(library, "0.23.0"))
    pytorch.statuses[f"/whl/cpu/{library}/"] = [503]
    path = script(header=f'dependencies = ["{library}"]')
    first, second = (only(matrix(path, torch="2.8")) for _ in range(2))
    assert first.outcome == during
    assert second.conditions.environment.packages[library] == "0.23.0+cpu"
