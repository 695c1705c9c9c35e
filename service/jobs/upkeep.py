"""Drop what has grown old. Results and answers stay."""

from datetime import UTC, datetime, timedelta

from dbos import DBOS

from service.jobs.services import Services

_WORKFLOWS_KEPT = timedelta(days=7)
_AT_ONCE = 1000


def tidy(services: Services) -> None:
    services.queue.fail_abandoned_jobs()
    now = datetime.now(UTC)
    if services.settings.log_days:
        before = now - timedelta(days=services.settings.log_days)
        services.store.expire_logs(before)
        services.records.expire_progress(before)
    ended = DBOS.list_workflows(
        status=["SUCCESS", "ERROR", "CANCELLED"],
        completed_before=(now - _WORKFLOWS_KEPT).isoformat(),
        has_parent=False,  # a job that is still going needs the answers of its parts
        limit=_AT_ONCE,
        load_input=False,
        load_output=False,
    )
    if ended:
        DBOS.delete_workflows([each.workflow_id for each in ended], delete_children=True)
