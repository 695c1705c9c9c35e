"""The output, time and memory of a result."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.add_column("result", sa.Column("measurements", sa.JSON(), nullable=True))
