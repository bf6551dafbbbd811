"""Forget each model's survey, which now records more. The next cycle takes a new one, and the counts stay."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    models = sa.table("monitor_models", sa.column("name", sa.Text), sa.column("state", sa.JSON))
    connection = op.get_bind()
    for name, state in connection.execute(sa.select(models)).all():
        if state:
            state["books"]["survey"] = None
            connection.execute(models.update().where(models.c.name == name).values(state=state))
