"""The top level of the config: where to read, store, listen and notify."""

import hashlib
import re
import ssl
from collections import Counter
from collections.abc import Iterator
from datetime import timedelta
from functools import cached_property
from ipaddress import ip_address
from typing import Annotated, Any, NamedTuple, Self
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PlainValidator,
    PrivateAttr,
    field_validator,
    model_validator,
)

from monitor.config.fields import (
    DEFAULT_CONNECTIONS,
    Connections,
    Duration,
    File,
    HttpUrl,
    Name,
    Names,
    OneOrMore,
    Period,
    Problem,
    Section,
    SourceUrl,
    StoreUrl,
    refuse,
)
from monitor.config.fingerprint import decide_alike, fingerprint_of_rows
from monitor.config.model import Model
from monitor.config.urls import DEFAULT_STORE, names_files
from monitor.redaction import remember
from monitor.results.alerts import Severity
from monitor.text import suggest

MOST_CHALLENGERS = 5
MAX_MODELS = 1000
RECEIVER_KINDS = ("alertmanager", "webhook", "apprise")
_INCIDENT_SCHEMES = ("pagerduty", "opsgenie", "jira", "splunk", "victorops")


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


class Address(NamedTuple):
    host: str
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def _address(value: Any) -> Address:
    found = re.fullmatch(r"(?:\[(.+)\]:|([^:/]+):)?(\d{1,5})", str(value))
    if not found or int(found[3]) > 65535:
        raise ValueError(f"{value!r} is not an address. Write host:port, as in 127.0.0.1:9750 or 0.0.0.0:9750.")
    return Address(found[1] or found[2] or "127.0.0.1", int(found[3]))


def _apprise_url(url: str) -> str:
    from apprise import Apprise  # Slow to import, and most configs do without it.

    if not Apprise().add(url):
        raise ValueError("Apprise does not accept this URL. Compare it with the service's form in Apprise's manual.")
    return url


def _header(text: str) -> str:
    if not (text.isascii() and text.isprintable()):
        raise ValueError("a header must be one line of ASCII. Remove the other characters.")
    return text.strip()


Header = Annotated[str, AfterValidator(_header)]
Secret = Annotated[str, Field(min_length=1)]


class Receiver(Section):
    alertmanager: HttpUrl | None = None
    webhook: HttpUrl | None = None
    apprise: Annotated[str, AfterValidator(_apprise_url)] | None = None
    name: str = ""
    severity: Annotated[tuple[Severity, ...], OneOrMore] = tuple(Severity)
    models: Names = ()
    headers: dict[Header, Header] = {}
    secret: Secret | None = None
    remind: Duration = timedelta(hours=12)
    timeout: Period = timedelta(seconds=10)

    _key: str = PrivateAttr("")

    @property
    def key(self) -> str:
        """What its messages wait under: its own name, or else a digest of its URL that is too short to reveal it."""
        return self._key

    @property
    def kind(self) -> str:
        return next(kind for kind in RECEIVER_KINDS if getattr(self, kind))

    @property
    def url(self) -> str:
        return str(getattr(self, self.kind))

    @property
    def scheme(self) -> str:
        return self.url.partition("://")[0].lower()

    @property
    def keeps_incidents(self) -> bool:
        """Whether a message opens an incident there, which stays open until another closes it."""
        return self.scheme in _INCIDENT_SCHEMES or (self.apprise or "").startswith("https://alert.victorops.com/")

    def wants(self, model: str, severity: Severity) -> bool:
        return severity in self.severity and (not self.models or model in self.models)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if sum(bool(getattr(self, kind)) for kind in RECEIVER_KINDS) != 1:
            raise ValueError("give one of `alertmanager`, `webhook` or `apprise`. Start each receiver with a dash.")
        foreign = {"alertmanager": ("secret", "remind"), "apprise": ("secret", "headers", "timeout")}.get(self.kind, ())
        refuse(
            ((key,), f"{self.kind} does not take this. Remove it.") for key in foreign if key in self.model_fields_set
        )
        if not self.apprise:
            remember(urlsplit(self.url).password or "")
        return self


class Tls(Section):
    certificate: File
    key: File

    @model_validator(mode="after")
    def _check(self) -> Self:
        try:
            ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(self.certificate, self.key, password="")
        except OSError as error:
            raise ValueError(f"give a PEM certificate and its key, without a passphrase: {error}") from None
        return self


class Auth(Section):
    token: Secret | None = None
    user: Name | None = None
    password: Secret | None = None
    disabled: bool = False

    @model_validator(mode="after")
    def _check(self) -> Self:
        if bool(self.user) != bool(self.password) or self.disabled == bool(self.token or self.user):
            raise ValueError("give a `token`, or a `user` and `password`. To do without, write `auth: none`.")
        return self


def _reads_only_files(model: Model) -> bool:
    return all(names_files(relation.table or "") for relation in (model, *model.labels))


class Settings(Section):
    source: SourceUrl | None = None
    store: StoreUrl = Field(DEFAULT_STORE, validate_default=True)
    listen: Annotated[Address, PlainValidator(_address)] = Address("127.0.0.1", 9750)
    external_url: HttpUrl | None = None
    tls: Tls | None = None
    auth: Annotated[Auth | None, BeforeValidator(lambda value: {"disabled": True} if value == "none" else value)] = None
    interval: Period = timedelta(minutes=1)
    timeout: Period = timedelta(minutes=2)
    connections: Connections = DEFAULT_CONNECTIONS
    retention: Period = timedelta(days=400)
    models: Annotated[dict[Name, Model], Field(min_length=1, max_length=MAX_MODELS)]
    notify: Annotated[tuple[Receiver, ...], OneOrMore, Field(max_length=100)] = ()

    @property
    def receiver_keys(self) -> list[str]:
        return [receiver.key for receiver in self.notify]

    @cached_property
    def shadows(self) -> dict[str, list[Model]]:
        """By the name of the first model on some rows: the later ones that decide otherwise on the same rows."""
        on_same_rows: dict[str, list[Model]] = {}
        for model in self.models.values():
            on_same_rows.setdefault(fingerprint_of_rows(model), []).append(model)
        return {
            first.name: [other for other in others if not decide_alike(first, other)][:MOST_CHALLENGERS]
            for first, *others in on_same_rows.values()
        }

    @property
    def base_url(self) -> str:
        """Where links in notifications point."""
        return (self.external_url or f"{'https' if self.tls else 'http'}://{self.listen}").rstrip("/")

    @field_validator("notify")
    @classmethod
    def _name_receivers(cls, receivers: tuple[Receiver, ...]) -> tuple[Receiver, ...]:
        seen: Counter[str] = Counter()
        named = []
        for receiver in receivers:
            seen.update([receiver.kind, receiver.url])
            digest = hashlib.sha256(f"{seen[receiver.url]} {receiver.url}".encode()).hexdigest()[:8]
            copy = receiver.model_copy(update={"name": receiver.name or f"{receiver.kind}-{seen[receiver.kind]}"})
            copy._key = f"{receiver.kind}:{receiver.name or digest}"
            named.append(copy)
        return tuple(named)

    @model_validator(mode="after")
    def _check(self) -> Self:
        refuse(self._problems())
        return self

    def _problems(self) -> Iterator[Problem]:
        limits: dict[object, int] = {}
        for name, model in self.models.items():
            source = model.source or self.source
            connections = model.connections if "connections" in model.model_fields_set else self.connections
            if (shared := limits.setdefault(source, connections)) != connections:
                yield (
                    ("models", name, "connections"),
                    f"models on one source share its connections, and an earlier one has {shared}. Give all the same.",
                )
            if source is None and not _reads_only_files(model):
                yield ("source",), "missing. Write your database's URL, as in `source: postgresql://reader@db/app`."
            elif source and source == self.store and source.get_backend_name() == "sqlite":
                yield ("store",), f"this is also the source of {name}, which is only ever read. Name another file."
        names = [receiver.name for receiver in self.notify]
        for index, receiver in enumerate(self.notify):
            if receiver.name in names[:index]:
                yield ("notify", index, "name"), "another receiver has this name. Choose a different one."
            for name in set(receiver.models) - set(self.models):
                yield ("notify", index, "models"), f"{name!r} is not a model. {suggest(name, self.models)}"
