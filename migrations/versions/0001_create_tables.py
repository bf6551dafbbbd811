"""Create the tables."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    instant = sa.DateTime(timezone=True)
    op.create_table(
        "monitor_models",
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("epoch", sa.BigInteger, nullable=False),
        sa.Column("state", sa.JSON),
        sa.Column("status", sa.JSON),
    )
    op.create_table(
        "monitor_analyses",
        sa.Column("model", sa.Text, primary_key=True),
        sa.Column("windows", sa.JSON, nullable=False),
    )
    op.create_table(
        "monitor_buckets",
        sa.Column("model", sa.Text, primary_key=True),
        sa.Column("axis", sa.Text, primary_key=True),
        sa.Column("minute", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("entries", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "monitor_history",
        sa.Column("model", sa.Text, primary_key=True),
        sa.Column("evaluated_at", instant, primary_key=True),
        sa.Column("window_name", sa.Text, primary_key=True),
        sa.Column("landmark", sa.Boolean, nullable=False),
        sa.Column("threshold", sa.Double),
        *(sa.Column(name, sa.Double, nullable=False) for name in ("tp", "fp", "fn", "tn")),
        *(sa.Column(name, sa.BigInteger, nullable=False) for name in ("unlabeled", "invalid")),
        sa.Column("metrics", sa.JSON, nullable=False),
    )
    op.create_index("monitor_history_by_age", "monitor_history", ["landmark", "evaluated_at"])
    op.create_table(
        "monitor_incidents",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("model", sa.Text, nullable=False),
        sa.Column("fired_at", instant, nullable=False),
        sa.Column("resolved_at", instant),
        sa.Column("alert", sa.JSON, nullable=False),
    )
    op.create_index("monitor_incidents_by_model", "monitor_incidents", ["model", "fired_at"])
    op.create_table(
        "monitor_outbox",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
        sa.Column("receiver", sa.Text, nullable=False),
        sa.Column("peers", sa.JSON, nullable=False),
        sa.Column("model", sa.Text, nullable=False),
        sa.Column("created_at", instant, nullable=False),
        sa.Column("message", sa.JSON, nullable=False),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "monitor_replicas",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("models", sa.JSON, nullable=False),
        sa.Column("expires_at", instant, nullable=False),
    )
