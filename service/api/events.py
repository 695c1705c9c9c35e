"""A job's events, as a stream of server-sent events."""

import asyncio
from collections.abc import AsyncIterator
from typing import Annotated
from uuid import UUID

from fastapi import Header
from fastapi.concurrency import run_in_threadpool
from fastapi.sse import ServerSentEvent

from torchbisect.engine.store.jobs import ACTIVE
from torchbisect.engine.store.sql import with_zone
from torchbisect.service.jobs.services import Services

_POLL_SECONDS = 0.3
_BATCH_SIZE = 500
LastEventId = Annotated[int, Header(ge=0, le=2**31 - 1, description="Resume after this event.")]


async def follow(
    services: Services, job_id: UUID, after: int, status: str = ""
) -> AsyncIterator[ServerSentEvent]:
    """Yield a job's past events, and then its new ones until it ends.

    A bisection run from the command line is not a job, so it yields only `end` with `status`.
    """
    last_waiting = None
    while row := await run_in_threadpool(services.records.get, job_id):
        events = await run_in_threadpool(services.records.events, job_id, after, _BATCH_SIZE)
        for event in events:
            data = event.data | {"at": with_zone(event.at).isoformat(timespec="seconds")}
            yield ServerSentEvent(event=event.kind, data=data, id=str(after := event.number))
        if len(events) == _BATCH_SIZE:
            continue
        if row.status not in ACTIVE:
            yield ServerSentEvent(event="end", data={"status": row.status, "error": row.error})
            return
        if (
            waiting := await run_in_threadpool(services.queue.waiting, row)
        ) and waiting != last_waiting:
            yield ServerSentEvent(event="waiting", data={"text": waiting})
        last_waiting = waiting
        await asyncio.sleep(_POLL_SECONDS)
    yield ServerSentEvent(event="end", data={"status": status, "error": None})
