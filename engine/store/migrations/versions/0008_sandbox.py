"""The sandbox in which each result was run."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.add_column(
        "result", sa.Column("sandbox", sa.String(), nullable=False, server_default="none")
    )
    op.execute("UPDATE result SET sandbox = 'container' WHERE runner = 'docker'")
