"""Jobs with their events and cells, workers, the watch, and who gave a repro."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

MOMENT = sa.DateTime(timezone=True)


def _key(name: str, kind: Any, *refers_to: str) -> sa.Column[Any]:
    return sa.Column(name, kind, *map(sa.ForeignKey, refers_to), primary_key=True)


def _value(name: str, kind: Any, *refers_to: str) -> sa.Column[Any]:
    return sa.Column(name, kind, *map(sa.ForeignKey, refers_to), nullable=False)


def upgrade() -> None:
    for table, name in [("repro", "archived"), ("repro_revision", "submitted")]:
        op.add_column(
            table, sa.Column(name, sa.Boolean(), nullable=False, server_default=sa.false())
        )
    op.add_column("repro", sa.Column("added", sa.String()))
    op.create_index("ix_result_build_id", "result", ["build_id"])
    op.create_table(
        "job",
        _key("id", sa.Uuid()),
        _value("project", sa.String(), "project.name"),
        _value("kind", sa.String()),
        _value("key", sa.String()),
        _value("status", sa.String()),
        _value("attempt", sa.Integer()),
        _value("events", sa.Integer()),
        _value("order", sa.JSON()),
        sa.Column("error", sa.String()),
        _value("created", MOMENT),
        _value("updated", MOMENT),
    )
    op.create_index("ix_job_project_status", "job", ["project", "status"])
    op.create_table(
        "job_event",
        _key("job_id", sa.Uuid(), "job.id"),
        _key("number", sa.Integer()),
        _value("kind", sa.String()),
        _value("data", sa.JSON()),
        _value("at", MOMENT),
    )
    op.create_table(
        "job_cell",
        _key("job_id", sa.Uuid(), "job.id"),
        _key("place", sa.String()),
        _value("repro", sa.String()),
        _value("with_requirements", sa.JSON()),
        _value("result_id", sa.Uuid(), "result.id"),
        _value("cached", sa.Boolean()),
    )
    op.create_table(
        "worker",
        _key("id", sa.String()),
        _value("host", sa.String()),
        _value("queues", sa.JSON()),
        _value("started", MOMENT),
        _value("expires", MOMENT),
    )
    op.create_table(
        "watched_build",
        _key("project", sa.String(), "project.name"),
        _key("device", sa.String()),
        _key("version", sa.String()),
    )
