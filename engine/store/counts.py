"""How many results there are, and whether anything has changed. Neither reads the results."""

from collections.abc import Mapping
from typing import Any

from sqlalchemy import Connection, Engine, func, update
from sqlmodel import col, select

from torchbisect.engine.store.database import transaction
from torchbisect.engine.store.jobs import ACTIVE
from torchbisect.engine.store.sql import fetch, first, insert
from torchbisect.engine.store.tables import (
    BisectionRow,
    DifferenceRow,
    JobRow,
    ReproRevisionRow,
    ReproRow,
    ResultCountRow,
)
from torchbisect.runners.common.hashing import content_hash


def count_results(connection: Connection, project: str, added: Mapping[str, int]) -> None:
    """`added` is by outcome. The rows are locked in one order, so two writers cannot deadlock."""
    for outcome, number in sorted(added.items()):
        insert(connection, ResultCountRow(project=project, outcome=outcome, results=0))
        own = col(ResultCountRow.project) == project, col(ResultCountRow.outcome) == outcome
        change = update(ResultCountRow).where(*own).values(results=ResultCountRow.results + number)
        connection.execute(change)


def outcome_counts(engine: Engine, project: str) -> dict[str, int]:
    query = select(ResultCountRow.outcome, ResultCountRow.results)
    return dict(fetch(engine, query.where(ResultCountRow.project == project)))


def stamp(engine: Engine, project: str) -> str:
    """Return a hash that changes whenever a result, a repro, a job or a bisection does."""
    active = JobRow.project == project, col(JobRow.status).in_(ACTIVE)
    queries: list[Any] = [
        select(func.sum(ResultCountRow.results)),
        select(func.max(ReproRevisionRow.last_seen)),
        select(func.count()).where(col(ReproRow.archived)),
        select(func.sum(JobRow.events)).where(*active),
        select(func.max(JobRow.updated)),
        select(func.max(BisectionRow.updated)),
        select(func.count()).select_from(DifferenceRow),
    ]
    with transaction(engine, write=False) as connection:
        return content_hash([str(first(connection, query)) for query in queries])
