from torchbisect.runners.common.errors import CancelledError
from torchbisect.service.jobs.tasks import JobTasks


def cancel_every_task():
    def run(*_):
        raise CancelledError

    JobTasks.run = run


def test_a_task_that_always_stops_by_itself_fails_its_job(index, serve, script):
    service = serve(prepare=cancel_every_task)
    service.add(script())
    job = service.outcome(service.begin("matrix-runs", torch="2.8"), "failed")
    assert "stopped 5 times" in job["error"]
