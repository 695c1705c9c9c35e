"""Indexes and counts, so that a page reads only what it shows, and what the watch must repeat."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.add_column("job", sa.Column("missing", sa.String(), nullable=True))
    for table, *columns in (
        ("result", "repro_id", "finished"),
        ("result", "build_id", "outcome", "repro_id"),
        ("repro", "archived", "project", "name"),
        ("repro", "added"),
        ("repro_revision", "last_seen"),
        ("bisection", "updated"),
        ("job", "updated"),
        ("job", "missing"),
        ("job", "project", "kind", "created"),
    ):
        op.create_index("_".join(["ix", table, *columns]), table, columns)
    op.drop_index("ix_result_build_id", "result")  # the new one begins with the same column
    op.create_table(
        "result_count",
        sa.Column("project", sa.String(), sa.ForeignKey("project.name"), primary_key=True),
        sa.Column("outcome", sa.String(), primary_key=True),
        sa.Column("results", sa.BigInteger(), nullable=False),
    )
    op.execute(
        "INSERT INTO result_count (project, outcome, results) "
        "SELECT repro.project, result.outcome, count(*) "
        "FROM result JOIN repro ON repro.id = result.repro_id "
        "GROUP BY repro.project, result.outcome"
    )
