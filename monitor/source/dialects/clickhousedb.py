"""ClickHouse."""

from typing import Any, ClassVar

import sqlalchemy as sa

from monitor.source.dialects.base import Dialect, Kind
from monitor.source.sql import Sql, Template, numbers


class ClickHouse(Dialect):
    extra = "clickhouse"
    text = "toString({0})"
    double = "accurateCastOrNull({0}, 'Float64')"
    integer = "accurateCastOrNull({0}, 'Int64')"
    trim = "trimBoth({0})"
    matches = "match({0}, {1})"
    strip_pattern = "replaceRegexpOne({0}, {1}, '')"
    epoch = "toUnixTimestamp64Micro(toDateTime64({0}, 6, 'UTC')) / 1e6"
    timestamp = "toDateTime64OrNull({0}, 0, 'UTC')"
    moments: ClassVar = {
        Kind.DATE: "toDate32('{:%Y-%m-%d}')",
        Kind.INSTANT: "toDateTime64('{:%Y-%m-%d %H:%M:%S.%f}', 6, 'UTC')",
    }

    def engine(self, url: sa.URL, timeout: float, **options: Any) -> sa.Engine:
        settings = {
            "max_execution_time": round(timeout),
            "join_use_nulls": 1,
            "max_query_size": 10**7,
            "precise_float_parsing": 1,
            "readonly": 2,
        }
        return super().engine(url, timeout, execution_options={"settings": settings})

    def bin(self, score: Sql, edges: list[float]) -> Sql:
        array = f"[-inf, {numbers(edges)}]"
        return Template(f"indexOfAssumeSorted({array}, assumeNotNull(roundDown({{0}}, {array}))) - 1", score)


DIALECT = ClickHouse
