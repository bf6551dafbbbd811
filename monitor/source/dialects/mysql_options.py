"""The options of a MySQL URL, as hosting services print them for other clients, in PyMySQL's terms."""

import re
import ssl
from inspect import signature
from typing import Any

import pymysql
import sqlalchemy as sa

from monitor.errors import ConfigError
from monitor.text import suggest

_MODE_KEYS = ("sslmode", "ssl", "usessl", "tls")
_MODES = {
    **dict.fromkeys(("disabled", "disable", "false", "0"), "DISABLED"),
    **dict.fromkeys(("preferred", "prefer"), "PREFERRED"),
    **dict.fromkeys(("required", "require", "true", "1"), "REQUIRED"),
    "verifyca": "VERIFY_CA",
    **dict.fromkeys(("verifyidentity", "verifyfull"), "VERIFY_IDENTITY"),
}
_KNOWN = [*signature(pymysql.connections.Connection).parameters, "ssl_capath", "ssl_cipher", "ssl_check_hostname"]


def driver_options(url: sa.URL) -> tuple[sa.URL, dict[str, Any]]:
    """The URL with the options that PyMySQL takes as text, and the other arguments to connect with."""
    known = {_plain(name): name for name in _KNOWN}
    options, mode = {}, None
    for key, values in url.normalized_query.items():
        if _plain(key) in _MODE_KEYS:
            mode = _mode(key, values[-1])
        elif _plain(key) in known:
            options[known[_plain(key)]] = values[-1]
        else:
            raise ConfigError(
                f"the MySQL driver has no option {key!r}. Remove it. {suggest(key, ['ssl-mode', *_KNOWN])}"
            )
    if mode is None:
        return url.set(query=options), {}
    others = url.set(query={key: value for key, value in options.items() if not key.startswith("ssl_")})
    if mode in ("DISABLED", "PREFERRED"):
        return others, {"ssl_disabled": mode == "DISABLED"}
    return others, {"ssl": _context(mode, options)}


def _plain(word: str) -> str:
    return re.sub("[-_]", "", word.lower())


def _mode(key: str, value: str) -> str:
    if _plain(value) not in _MODES:
        raise ConfigError(f"{key}={value} is no TLS mode. Write ssl-mode=MODE. {suggest(value, _MODES.values())}")
    return _MODES[_plain(value)]


def _context(mode: str, options: dict[str, str]) -> ssl.SSLContext:
    """As in the `mysql` client, REQUIRED checks the server's certificate only if a CA is given."""
    try:
        context = ssl.create_default_context(cafile=options.get("ssl_ca"), capath=options.get("ssl_capath"))
        if "ssl_cert" in options:
            context.load_cert_chain(options["ssl_cert"], options.get("ssl_key"), options.get("ssl_key_password", ""))
    except OSError as error:
        raise ConfigError(f"ssl-ca, ssl-cert and ssl-key must be PEM files, by their full paths: {error}") from None
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT  # The certificates that MySQL makes for itself would fail.
    context.check_hostname = mode == "VERIFY_IDENTITY"
    if mode == "REQUIRED" and not options.keys() & {"ssl_ca", "ssl_capath"}:
        context.verify_mode = ssl.CERT_NONE
    return context
