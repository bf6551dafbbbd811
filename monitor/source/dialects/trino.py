from typing import Any

import sqlalchemy as sa

from monitor.source.dialects.base import Dialect
from monitor.source.sql import Sql, Template, numbers


class Trino(Dialect):
    extra = "trino"
    most_ranges = 30  # Above 32, Trino gives connectors one range that covers them all.
    matches = "regexp_like({0}, {1})"
    epoch = "to_unixtime(CAST({0} AS TIMESTAMP(6) WITH TIME ZONE))"

    def engine(self, url: sa.URL, timeout: float, **options: Any) -> sa.Engine:
        session = {"query_max_run_time": f"{timeout:.0f}s"}
        arguments = {"timezone": "UTC", "session_properties": session, "request_timeout": min(timeout, 30)}
        return super().engine(url, timeout, max_overflow=-1, connect_args=arguments)

    def bin(self, score: Sql, edges: list[float]) -> Sql:
        array = "CAST(json_parse({1}) AS ARRAY(DOUBLE))"  # An ARRAY[...] literal holds 254 values at most.
        return Template(f"width_bucket({{0}}, {array})", score, f"[{numbers(edges)}]")


DIALECT = Trino
