"""The store's tables. `migrations/` creates them, and a test holds the two together."""

from datetime import UTC, datetime

import sqlalchemy as sa

REVISION = "0003"
VERSION_TABLE = "monitor_schema_version"


class Instant(sa.TypeDecorator[datetime]):
    """An aware time in UTC, also in SQLite, which keeps no zone."""

    impl = sa.DateTime(timezone=True)
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value and value.astimezone(UTC)

    def process_result_value(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value and (value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC))


metadata = sa.MetaData()

models = sa.Table(
    "monitor_models",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    # Raised by each claim. A write names the epoch that it expects, which fences out a former owner.
    sa.Column("epoch", sa.BigInteger, nullable=False),
    sa.Column("state", sa.JSON),
    sa.Column("status", sa.JSON),
)

analyses = sa.Table(
    "monitor_analyses",
    metadata,
    sa.Column("model", sa.Text, primary_key=True),
    sa.Column("windows", sa.JSON, nullable=False),
)

buckets = sa.Table(
    "monitor_buckets",
    metadata,
    sa.Column("model", sa.Text, primary_key=True),
    sa.Column("axis", sa.Text, primary_key=True),
    sa.Column("minute", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("entries", sa.LargeBinary, nullable=False),
)

present = sa.Table(
    "monitor_present",
    metadata,
    sa.Column("model", sa.Text, primary_key=True),
    sa.Column("part", sa.Text, primary_key=True),
    # Since 1970, or 0 for a part that is not kept by the hour.
    sa.Column("hour", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("content", sa.LargeBinary, nullable=False),
)

history = sa.Table(
    "monitor_history",
    metadata,
    sa.Column("model", sa.Text, primary_key=True),
    sa.Column("evaluated_at", Instant, primary_key=True),
    sa.Column("window_name", sa.Text, primary_key=True),
    # The first evaluation of an hour, or of a threshold. Only these outlast thinning.
    sa.Column("landmark", sa.Boolean, nullable=False),
    sa.Column("threshold", sa.Double),
    *(sa.Column(name, sa.Double, nullable=False) for name in ("tp", "fp", "fn", "tn")),
    *(sa.Column(name, sa.BigInteger, nullable=False) for name in ("unlabeled", "invalid")),
    sa.Column("metrics", sa.JSON, nullable=False),
    sa.Index("monitor_history_by_age", "landmark", "evaluated_at"),
)

incidents = sa.Table(
    "monitor_incidents",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("model", sa.Text, nullable=False),
    sa.Column("fired_at", Instant, nullable=False),
    sa.Column("resolved_at", Instant),
    sa.Column("alert", sa.JSON, nullable=False),
    sa.Index("monitor_incidents_by_model", "model", "fired_at"),
)

outbox = sa.Table(
    "monitor_outbox",
    metadata,
    sa.Column("id", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
    sa.Column("receiver", sa.Text, nullable=False),
    # The keys of all the receivers at the time, which tell a later edit of the list from a change of one's URL.
    sa.Column("peers", sa.JSON, nullable=False),
    sa.Column("model", sa.Text, nullable=False),
    sa.Column("created_at", Instant, nullable=False),
    sa.Column("message", sa.JSON, nullable=False),
    # One of several addresses in the receiver's URL, or empty for all of them.
    sa.Column("recipient", sa.Text, nullable=False, server_default=""),
    # Why the receiver will never accept it. It is then kept only to be shown.
    sa.Column("rejection", sa.Text),
    sqlite_autoincrement=True,
)

replicas = sa.Table(
    "monitor_replicas",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("models", sa.JSON, nullable=False),
    sa.Column("expires_at", Instant, nullable=False),
)

config = sa.Table(
    "monitor_config",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("outline", sa.JSON, nullable=False),
)
