"""Trino."""

import json
from contextlib import AbstractContextManager
from typing import Any, ClassVar

import requests
import sqlalchemy as sa

from monitor.errors import ConfigError
from monitor.source.dialects.base import Dialect, Kind
from monitor.source.dialects.connector import Connector, Failure
from monitor.source.sql import Sql, Template, literal, numbers

_FAILURES = {"EXCEEDED_TIME_LIMIT": Failure.TIMEOUT, "PERMISSION_DENIED": Failure.DENIED}
_CREDENTIALS = {"access_token", "cert", "externalAuthentication"}
_HTTPS_PORTS = (443, 8443)


class Trino(Dialect):
    bins_by_function = True
    most_ranges = 30  # Above 32, Trino gives connectors one range that covers them all.
    texts: ClassVar = {Kind.BINARY: "IF(to_utf8(from_utf8({0})) = {0}, from_utf8({0}), '0x' || to_hex({0}))"}
    binding = "transform(ARRAY[{0}], NAME -> {1})[1]"
    hex = "to_hex({0})"
    matches = "regexp_like({0}, {1})"
    epoch = "to_unixtime(CAST({0} AS TIMESTAMP(6) WITH TIME ZONE))"
    date = "date_parse({0}, '%Y%m%d')"
    subscript = "element_at({0}, {1})"

    def json_item(self, column: str, item: int | str) -> str:
        return f"json_extract_scalar({column}, {literal(f'$[{json.dumps(item)}]')})"

    def bin(self, score: Sql, edges: list[float]) -> Sql:
        # An ARRAY[...] literal holds 254 values at most.
        return Template(f"width_bucket({{0}}, CAST(json_parse('[{numbers(edges)}]') AS ARRAY(DOUBLE)))", score)


class _Session(requests.Session):
    """Checks certificates as the URL says. A plain session would let REQUESTS_CA_BUNDLE overrule that."""

    def __init__(self, verify: str) -> None:
        super().__init__()
        self.verify = {"true": True, "false": False}.get(verify.lower(), verify.strip('"'))

    def merge_environment_settings(self, url: Any, proxies: Any, stream: Any, verify: Any, cert: Any) -> Any:
        return super().merge_environment_settings(url, proxies, stream, self.verify, cert)


class TrinoConnector(Connector):
    dialect = Trino()
    extra = "trino"

    def create_engine(self) -> sa.Engine:
        self._engines: dict[float, sa.Engine] = {}
        return self._engine_for(self.connect_seconds)

    def connect(self, timeout: float, after_conflict: bool) -> AbstractContextManager[sa.Connection]:
        return self._engine_for(timeout).connect()

    def _engine_for(self, timeout: float) -> sa.Engine:
        """The timeout is a property of the session, which would take a statement of its own to change."""
        if timeout not in self._engines:
            arguments: dict[str, Any] = {
                "timezone": "UTC",
                "http_scheme": self._scheme(),
                "session_properties": self._session_properties() | {"query_max_run_time": f"{timeout:.0f}s"},
                "request_timeout": min(timeout, 30),
            }
            if (verify := self._option("verify")) is not None:
                arguments["http_session"] = _Session(verify)
            url = self.url.difference_update_query(["verify", "session_properties"])
            self._engines[timeout] = self.pooled(url, connect_args=arguments)
        return self._engines[timeout]

    def _option(self, *names: str) -> str | None:
        return next((values[-1] for key, values in self.url.normalized_query.items() if key.lower() in names), None)

    def _scheme(self) -> str:
        if chosen := self._option("http_scheme", "protocol", "ssl"):
            return "https" if chosen.lower() in ("https", "true") else "http"
        has_credentials = self.url.password or _CREDENTIALS & self.url.query.keys()
        needs_tls = has_credentials and self._option("allow_insecure_auth") != "true"
        return "https" if needs_tls or self.url.port in _HTTPS_PORTS else "http"

    def _session_properties(self) -> dict[str, Any]:
        try:
            return dict(json.loads(self._option("session_properties") or "{}"))
        except ValueError, TypeError:
            raise ConfigError('write session_properties as JSON, as in {"query_priority":"1"}.') from None

    def failure(self, error: BaseException) -> Failure:
        is_the_statements = getattr(error, "error_type", None) == "USER_ERROR"
        otherwise = Failure.REFUSED if is_the_statements else Failure.UNREACHABLE
        return _FAILURES.get(getattr(error, "error_name", ""), otherwise)


CONNECTOR = TrinoConnector
