"""Alembic migrations of the store. They are installed as `monitor.migrations`, and run at start."""
