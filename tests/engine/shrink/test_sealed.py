"""Candidates change none of the user's files, and see nothing that an earlier run wrote."""

from pathlib import Path

import pytest

from tests.support.commands import outcomes
from tests.support.machines import snapshot
from tests.support.programs import ENDS
from tests.support.server import Server
from torchbisect import TorchbisectError, matrix, shrink

SAVING = """
import os, shutil
from torch import ops
def write(text, path): ops.scale([open(path, "w").write(text)])
def clear(folder): ops.scale([os.path.getsize("settings") + (shutil.rmtree(folder, True) or 0)])
"""
SPARE_THE_FILES = {
    "a guard in a loop": """
        for name in ["old", "keep"]:
            if name == "keep":
                continue
            shutil.rmtree(f"{FOLDER}/{name}", ignore_errors=True)
            row = [name]
    """,
    "a second chdir": """
        from torch import saving
        os.chdir(FOLDER)
        os.chdir("other")
        row = saving.clear("keep")
    """,
    "another name": """
        from torch import saving
        path = f"{FOLDER}/keep/model.pt"
        row = saving.write("traced", path.replace("keep/", "other/"))
    """,
}


@pytest.mark.parametrize("body", SPARE_THE_FILES)
def test_no_candidate_harms_a_file_that_the_script_spares(two_releases, script, tmp_path, body):
    two_releases(files={"torch/saving.py": SAVING})
    for name in ("keep", "settings", "other/settings"):
        (tmp_path / "files" / name).mkdir(parents=True)
    (kept := tmp_path / "files/keep/model.pt").write_text("weights")
    before = snapshot(kept.parent)
    start = f"import os, shutil\nfrom torch import ops\nFOLDER = {str(tmp_path / 'files')!r}\n"
    path = script(SPARE_THE_FILES[body])
    path.write_text(f"{start}{path.read_text()}ops.scale(row)\n")
    assert shrink(path, steady=True, **ENDS).finished
    assert kept.exists()
    assert snapshot(kept.parent) == before


def test_a_small_repro_does_not_lean_on_a_file_that_an_earlier_run_saved(
    two_releases, script, tmp_path
):
    loading = "from torch import ops\ndef scale(path): ops.scale(open(path).read())"
    two_releases(files={"torch/loading.py": loading})
    saved = str(tmp_path / "saved.txt")
    body = f"""
        from torch import loading
        print(end="x", file=open({saved!r}, "w"), flush=True)
        loading.scale({saved!r})
    """
    shrunk = shrink(script(body), steady=True, **ENDS)
    Path(saved).unlink(missing_ok=True)
    assert outcomes(matrix(shrunk.path, torch="2.7,2.8", cold=True)) == ["pass", "fail"]


FETCHES = """
    import os, urllib.request
    from torch import ops
    place = os.path.expanduser({place!r})
    if not os.path.exists(place):
        os.makedirs(os.path.dirname(place), exist_ok=True)
        urllib.request.urlretrieve({url!r}, place)
    unused = 1
    ops.scale([os.path.getsize(place)])
"""


@pytest.fixture
def hub():
    server = Server()
    server.pages["/weights"] = b"w" * 100_000
    yield server
    server.stop()


@pytest.mark.parametrize(
    ("place", "said"), [("~/.cache/hub/w", "~/.cache/hub"), ("data/w", "./data")]
)
def test_candidates_get_what_the_original_downloaded(two_releases, script, hub, place, said):
    two_releases()
    path = script(FETCHES.format(place=place, url=f"{hub.url}/weights"))
    shrunk = shrink(path, steady=True, cold=place.startswith("data"), **ENDS)
    assert "unused" not in shrunk.source
    assert said in " ".join(shrunk.notes)
    assert len(hub.requests) < 6 < shrunk.runs


@pytest.mark.docker
def test_in_a_container_they_get_it_too(two_releases, script):
    """A run with `network = true` has a second interface, which stands for the download."""
    two_releases()
    body = """
        import os, socket
        from torch import ops
        place = os.path.expanduser("~/.cache/w")
        if not os.path.exists(place) and "eth0" in dict(socket.if_nameindex()).values():
            os.makedirs(os.path.dirname(place))
            open(place + ".blob", "w").close()
            os.symlink("w.blob", place)
        ops.scale([os.path.getsize(place)])
    """
    shrunk = shrink(script(body, options="network = true"), steady=True, budget=0.01, **ENDS)
    assert "~/.cache/w" in " ".join(shrunk.notes)


def test_a_script_that_needs_the_network_each_time_is_told_so(two_releases, script):
    two_releases()
    body = """
        import os
        from torch import ops
        if os.environ.get("HF_HUB_OFFLINE"):
            raise OSError("offline mode is enabled")
        ops.scale([1])
    """
    with pytest.raises(TorchbisectError, match="cannot be shrunk: it needs the network"):
        shrink(script(body), steady=True, **ENDS)
