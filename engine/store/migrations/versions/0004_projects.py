"""Projects as repros, results that are parts of a suite's, and files that are kept once."""

import hashlib

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.add_column("revision", sa.Column("project", sa.JSON()))
    op.add_column("result", sa.Column("part_of", sa.Uuid()))
    op.create_index("ix_result_part_of", "result", ["part_of"])
    rows = op.get_bind().execute(sa.text("SELECT revision_id, path, content FROM revision_file"))
    old = [(*key, bytes(data), hashlib.sha256(data).hexdigest()) for *key, data in rows]
    op.drop_table("revision_file")
    files = op.create_table(
        "file",
        sa.Column("sha256", sa.String(), primary_key=True),
        sa.Column("content", sa.LargeBinary(), nullable=False),
    )
    places = op.create_table(
        "revision_file",
        sa.Column("revision_id", sa.String(), sa.ForeignKey("revision.id"), primary_key=True),
        sa.Column("path", sa.String(), primary_key=True),
        sa.Column("sha256", sa.String(), sa.ForeignKey("file.sha256"), nullable=False),
    )
    contents = {sha256: data for _, _, data, sha256 in old}
    op.bulk_insert(files, [{"sha256": key, "content": data} for key, data in contents.items()])
    op.bulk_insert(places, [{"revision_id": r, "path": p, "sha256": key} for r, p, _, key in old])
