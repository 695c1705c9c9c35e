"""The answer of a job that shrinks, finds a workaround or triages."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.add_column("job", sa.Column("answer", sa.JSON(), nullable=True))
