"""Track each recipient and rejection of a message and the store's config, and reshape each model's state."""

import hashlib
import uuid
from datetime import UTC, datetime
from typing import Any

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
            is_firing = any(alert["state"] == "firing" for alert in (status or {}).get("alerts", ()))
            reshaped = _reshape(state, open_incident=_key_so_far(name) if is_firing else None)
            connection.execute(models.update().where(models.c.name == name).values(state=reshaped))


def _reshape(state: dict[str, Any], *, open_incident: str | None) -> dict[str, Any]:
    """The survey is left out, since it now records more. The next cycle takes a new one."""
    books = state["books"]
    read_at = {what: _time(seconds) for what, seconds in books["read_at"].items()}
    landmark = state["landmark"] and dict(zip(("hour", "threshold", "at"), state["landmark"], strict=True))
    return {
        "cycle_at": _time(state["cycle_at"]),
        "failures": state["failures"],
        "landmark": landmark,
        "told": {
            "incident": f"classifier-monitor-{uuid.uuid4().hex[:16]}",
            "open_incident": open_incident,
            "heard": {receiver: {"at": _time(seconds)} for receiver, seconds in state["told_at"].items()},
        },
        "fingerprint": state["fingerprint"],
        "threshold": state["threshold"],
        "counts": {
            "segment_values": books["slots"],
            "progress": {
                axis: {
                    "counted": progress["counted"],
                    "looked_at": _time(progress["cursor"]),
                    "audited": progress["audited"],
                }
                for axis, progress in books["progress"].items()
            },
            "side_reads": {"delays": books["delays"] and {"found": books["delays"], "at": read_at.get("delays")}},
            "newest_label": books["newest_label"],
        },
        "analyses": {"read_at": {what: at for what, at in read_at.items() if what not in ("survey", "delays")}},
    }


def _time(seconds: float) -> str | None:
    return datetime.fromtimestamp(seconds, UTC).isoformat() if seconds else None


def _key_so_far(model: str) -> str:
    """An incident that is open at PagerDuty can only be resolved under the key that opened it."""
    return f"classifier-monitor-{hashlib.sha256(model.encode()).hexdigest()[:16]}"
