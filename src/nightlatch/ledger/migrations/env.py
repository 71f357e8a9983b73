"""Alembic's entry point. `Database` supplies the connection and holds the transaction."""

from alembic import context

context.configure(connection=context.config.attributes["connection"], transactional_ddl=True)
context.run_migrations()
