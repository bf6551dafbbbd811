"""Where something is on the page. Notifications and the page's own links are made from these."""

from collections.abc import Mapping
from urllib.parse import quote, urlencode

from msgspec import Struct, to_builtins

from monitor.results.alerts import Alert, AlertName, Subject


class PageAddress(Struct, frozen=True, kw_only=True):
    """What is None is left to the page, which chooses what needs attention most. Without a model it is the overview."""

    model: str | None = None
    window: str | None = None
    metric: str | None = None
    subject: Subject = Subject()
    span: str | None = None
    """How much history is drawn."""

    @classmethod
    def of(cls, alert: Alert) -> PageAddress:
        if alert.name is AlertName.TEST:
            return cls()
        labels = alert.labels
        return cls(model=alert.model, window=labels.window, metric=labels.metric, subject=labels.about)

    @classmethod
    def from_query(cls, query: Mapping[str, str]) -> PageAddress:
        get = {key: value for key, value in query.items() if value}.get
        segment = {"segment": get("segment"), "value": get("value")} if get("segment") and get("value") else {}
        subject = Subject(**segment, class_=get("class"), rule=get("rule"))
        return cls(model=get("model"), window=get("window"), metric=get("metric"), subject=subject, span=get("span"))

    @property
    def query(self) -> str:
        """As a link from the page to itself, so it works under any proxy's prefix."""
        keys = {"model": self.model, "window": self.window, "metric": self.metric}
        keys |= to_builtins(self.subject) | {"span": self.span}
        return "?" + urlencode({key: value for key, value in keys.items() if value}, quote_via=quote)

    def url(self, base_url: str) -> str:
        return f"{base_url}/{self.query}"
