"""compose.yaml on the local base image."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.commands import wait_until
from tests.support.docker import FULL_IMAGE
from tests.support.service import TOKEN, Service
from tests.support.wheels import torch_wheel
from torchbisect.runners.docker import engine

pytestmark = [pytest.mark.acceptance, pytest.mark.docker]


def test_compose_runs_a_matrix_in_sibling_containers_and_keeps_its_data(
    script, tmp_path, monkeypatch, image_prefix
):
    (wheels := tmp_path / "wheels").mkdir()
    for name, data in map(torch_wheel, ("2.7.1", "2.8.0")):
        (wheels / name).write_bytes(data)
    variables = ["PIP_NO_INDEX=1", "PIP_FIND_LINKS=/wheels"]
    extra = {"volumes": [f"{wheels}:/wheels:ro"], "environment": variables}
    (override := tmp_path / "wheels.json").write_text(json.dumps({"services": {"service": extra}}))
    service = Service(tmp_path / "log", [], {})
    monkeypatch.setenv("TORCHBISECT_LISTEN", service.url.removeprefix("http://"))
    monkeypatch.setenv("TORCHBISECT_SERVICE_PARENT", FULL_IMAGE)
    monkeypatch.setenv("TORCHBISECT_SERVICE_IMAGE", f"{image_prefix}/base:service")
    monkeypatch.setenv("TORCHBISECT_TOKEN", TOKEN)
    program = ["docker-compose"] if shutil.which("docker-compose") else ["docker", "compose"]
    files = ["-f", Path(__file__).parents[2] / "compose.yaml", "-f", override]

    def compose(*arguments):
        subprocess.run([*program, "-p", image_prefix, *files, *arguments], check=True)

    def up():
        compose("up", "--detach")
        healthy = {"label": f"com.docker.compose.project={image_prefix}", "health": "healthy"}
        wait_until(lambda: engine.client().api.containers(filters=healthy), 120)

    try:
        up()
        service.add(script("import torch; assert torch.release < (2, 8)"))
        job = service.begin("matrix-runs", repros=["repro"], torch="all")
        cells = service.outcome(job)["cells"]
        assert [(c["outcome"], c["runner"]) for c in cells] == [
            ("pass", "docker"),
            ("fail", "docker"),
        ]
        compose("down")
        up()
        assert service.get(job)["cells"] == cells
        compose("exec", "-T", "service", "torchbisect", "cache", "prune", "--all")
    finally:
        compose("logs")
        compose("down", "--volumes")
