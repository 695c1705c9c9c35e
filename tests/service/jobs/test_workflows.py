from pathlib import Path

ALWAYS_CANCELLED = """\
from torchbisect.runners.common.errors import CancelledError
from torchbisect.service.jobs.tasks import JobTasks

def run(*_):
    raise CancelledError

JobTasks.run = run
"""


def test_a_task_that_always_stops_by_itself_fails_its_job(index, serve, script, monkeypatch):
    Path("sitecustomize.py").write_text(ALWAYS_CANCELLED)
    monkeypatch.setenv("PYTHONPATH", str(Path.cwd()))
    service = serve(forked=False)
    service.add(script())
    job = service.outcome(service.begin("matrix-runs", torch="2.8"), "failed")
    assert "stopped 5 times" in job["error"]
