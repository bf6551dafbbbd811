"""How the models stand, from the store."""

from collections.abc import Mapping, Sequence
from datetime import datetime

import sqlalchemy as sa

from monitor.results.parsing import parse_status
from monitor.results.status import ModelReport, ModelStatus
from monitor.results.windows import Notice, NoticeKind
from monitor.store.database import Store
from monitor.store.outbox import Rejections, rejections
from monitor.store.tables import models
from monitor.times import readable_time


def read_reports(store: Store, names: Sequence[str], now: datetime) -> dict[str, ModelReport]:
    query = sa.select(models.c.name, models.c.status).where(models.c.name.in_(names))
    with store.transaction(write=False) as connection:
        stored = dict(connection.execute(query).all())
    return reports_on(store, {name: parse_status(stored.get(name) or {}) for name in names}, now)


def reports_on(store: Store, statuses: Mapping[str, ModelStatus], now: datetime) -> dict[str, ModelReport]:
    with store.transaction(write=False) as connection:
        rejected = [] if store.format == "0001" else rejections(connection)
    return {
        name: _report(status, [one for one in rejected if one.model == name], now) for name, status in statuses.items()
    }


def _report(status: ModelStatus, rejected: list[Rejections], now: datetime) -> ModelReport:
    evaluation = status.evaluation
    return ModelReport(
        status=status,
        is_stale=evaluation is None or evaluation.is_stale_at(now),
        rejected_messages=sum(one.messages for one in rejected),
        notices=(*(evaluation.notices if evaluation else ()), *map(_notice, rejected)),
    )


def _notice(rejected: Rejections) -> Notice:
    return Notice(
        NoticeKind.REJECTED_MESSAGES,
        f"{rejected.reason}. Messages that it never got: {rejected.messages}, the last from "
        f"{readable_time(rejected.newest_at)}. Try `monitor notify-test`.",
    )
