"""Alembic migrations, one file for each version of the store."""
