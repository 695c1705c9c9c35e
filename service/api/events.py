"""A job's events, as a stream of server-sent events."""

import asyncio
from collections.abc import AsyncIterator
from typing import Annotated
from uuid import UUID

from fastapi import Header
from fastapi.concurrency import run_in_threadpool
from fastapi.sse import ServerSentEvent

from service.jobs.services import Services
from service.store.jobs import ACTIVE
from service.store.sql import with_zone

_POLL_SECONDS = 0.3
_AT_ONCE = 500
LastEventId = Annotated[int, Header(ge=0, le=2**31 - 1, description="Go on after this event.")]


async def follow(
    services: Services, job_id: UUID, after: int, status: str = ""
) -> AsyncIterator[ServerSentEvent]:
    """All that has happened, then what happens, until the job has ended.

    A bisection of the command line is no job and has no events: its `status` is all there is.
    """
    told = None
    while row := await run_in_threadpool(services.records.get, job_id):
        events = await run_in_threadpool(services.records.events, job_id, after, _AT_ONCE)
        for event in events:
            data = event.data | {"at": with_zone(event.at).isoformat(timespec="seconds")}
            yield ServerSentEvent(event=event.kind, data=data, id=str(after := event.number))
        if len(events) == _AT_ONCE:
            continue
        if row.status not in ACTIVE:
            yield ServerSentEvent(event="end", data={"status": row.status, "error": row.error})
            return
        if (waiting := await run_in_threadpool(services.queue.waiting, row)) and waiting != told:
            yield ServerSentEvent(event="waiting", data={"text": waiting})
        told = waiting
        await asyncio.sleep(_POLL_SECONDS)
    yield ServerSentEvent(event="end", data={"status": status, "error": None})
