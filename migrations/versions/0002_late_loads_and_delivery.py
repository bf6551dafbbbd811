"""Track each recipient and rejection of a message, the store's config, and each model's incident key."""

import hashlib

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("monitor_outbox", sa.Column("recipient", sa.Text, nullable=False, server_default=""))
    op.add_column("monitor_outbox", sa.Column("rejection", sa.Text))
    op.create_table(
        "monitor_config",
        sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("outline", sa.JSON, nullable=False),
    )
    connection = op.get_bind()
    outbox = sa.table("monitor_outbox", sa.column("id"), sa.column("model"), sa.column("message", sa.JSON))
    for id_, model, message in connection.execute(sa.select(outbox)).all():
        keyed = message | {"incident": _key_so_far(model)}
        connection.execute(outbox.update().where(outbox.c.id == id_).values(message=keyed))

    models = sa.table("monitor_models", sa.column("name"), sa.column("state", sa.JSON), sa.column("status", sa.JSON))
    for name, state, status in connection.execute(sa.select(models)).all():
        if state:
            state["books"]["survey"] = None  # It now records more. The next cycle takes a new one.
            if any(alert["state"] == "firing" for alert in (status or {}).get("alerts", ())):
                state["open_incident"] = _key_so_far(name)
            connection.execute(models.update().where(models.c.name == name).values(state=state))


def _key_so_far(model: str) -> str:
    """An incident that is open at PagerDuty can only be resolved under the key that opened it."""
    return f"classifier-monitor-{hashlib.sha256(model.encode()).hexdigest()[:16]}"
