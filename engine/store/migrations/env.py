"""Alembic's entry point. `engine.store.database` hands it an open transaction."""

from alembic import context

from torchbisect.engine.store.tables import Table

context.configure(
    connection=context.config.attributes["connection"],
    target_metadata=Table.metadata,
    render_as_batch=True,
)
context.run_migrations()
