"""What each run read, where each repro came from, and the differences that a matrix found."""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    op.create_table(
        "inputs",
        sa.Column("id", sa.String(), primary_key=True),
        sa.Column("contents", sa.JSON(), nullable=False),
    )
    op.add_column("result", sa.Column("inputs_id", sa.String(), nullable=True))
    op.add_column("repro", sa.Column("origin", sa.String(), nullable=True))
    op.create_table(
        "difference",
        sa.Column("id", sa.String(), primary_key=True),
        sa.Column("repro_id", sa.String(), sa.ForeignKey("repro.id"), nullable=False),
        sa.Column("revision_id", sa.String(), sa.ForeignKey("revision.id"), nullable=False),
        sa.Column("contents", sa.JSON(), nullable=False),
    )
    op.create_index("ix_difference_repro_id", "difference", ["repro_id"])
