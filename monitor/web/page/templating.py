"""Jinja, with what the templates may call."""

import base64
import hashlib
import re
from functools import cache
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape
from msgspec.structs import replace

from monitor.results.addresses import PageAddress
from monitor.results.alerts import Subject
from monitor.results.status import Obstacle, Verdict
from monitor.text import format_count, format_exact, format_share, format_value
from monitor.times import format_age, readable_time
from monitor.web.page.focus import result_of
from monitor.web.page.model_view import SPANS

_OBSTACLES = {
    Obstacle.UNUSABLE_LABELS: "see the notice",
    Obstacle.PROVISIONAL: "provisional",
    Obstacle.TOO_FEW_ROWS: "too few rows",
    Obstacle.NO_CURVE: "no curve",
    Obstacle.UNDEFINED: "undefined",
    Obstacle.YOUNG_TABLE: "the table is younger than the window",
}


def render(template: str, **context: object) -> str:
    return _environment().get_template(template).render(context)


def _prose(text: str) -> Markup:
    """With what stands between backticks set as code."""
    return Markup(re.sub(r"(?<!\w)`([^`]+)`(?!\w)", r"<code>\1</code>", str(escape(text))))


def _metric_name(metric: str) -> str:
    return re.sub(r"^f(?=[\d.])", "F", metric).replace("roc_auc", "ROC AUC").replace("_", " ")


def _element_id(*parts: object) -> str:
    """The same for the same thing at every refresh, and safe in a link."""
    return "e" + hashlib.sha256(repr(parts).encode()).hexdigest()[:12]


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("monitor.web.page"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "value": format_value,
        "count_": format_count,
        "exact": format_exact,
        "share": format_share,
        "time": readable_time,
        "age": format_age,
        "prose": _prose,
        "metric": _metric_name,
        "but": replace,
    }
    static = files("monitor.web.page") / "static"
    style, script = (
        "\n".join((static / name).read_text("utf-8") for name in names)
        for names in (("uplot.min.css", "page.css"), ("uplot.min.js", "charts.js", "tables.js", "page.js"))
    )
    environment.globals |= {
        "style": style,
        "script": script,
        "script_digest": base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        "id": _element_id,
        "result_of": result_of,
        "obstacles": _OBSTACLES,
        "spans": SPANS,
        "PageAddress": PageAddress,
        "Subject": Subject,
        "Verdict": Verdict,
    }
    return environment
