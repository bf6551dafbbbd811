import hashlib
import hmac
import json

import apprise
import pytest

from tests.support.processes import free_port
from tests.support.project import COLUMNS


@pytest.fixture
def failing(project):
    """A model with 20 failing countries."""
    source = project.source.create(columns=COLUMNS | {"country": "text"})
    for country in ("<!channel> @everyone\n[x](y) <b>", *"abcdefghijklmnopqrs"):
        source.add(10, 0.9, 1, country=country).add(30, 0.9, 0, country=country)

    def notify(*receivers, **model):
        project.top = {"notify": list(receivers)}
        floors = [{"metric": "precision", "min": 0.8, "segment": "country"}]
        return project.configure(segments=["country"], **{"floors": floors} | model)

    return notify


def test_a_webhook_gets_one_signed_message_for_all_segments(failing, inbox):
    failing({"webhook": f"{inbox.url}/retrain", "secret": "s3cret!", "headers": {"X-Team": "risk"}}).cycle()
    ((path, headers, body),) = inbox.requests
    message = json.loads(body)
    assert (path, headers["X-Team"], headers["Idempotency-Key"]) == ("/retrain", "risk", message["id"])
    assert headers["X-Monitor-Signature"] == "sha256=" + hmac.new(b"s3cret!", body, hashlib.sha256).hexdigest()
    assert (message["model"], message["firing"], message["severity"]) == ("m", 40, "critical")
    assert message["link"].startswith("http://127.0.0.1:9750/?model=m&window=24h&metric=precision&segment=country&")
    alert = message["alerts"][0]
    assert (alert["value"], alert["floor"], alert["counts"]["fp"], alert["since"]) == (
        0.25,
        0.8,
        30,
        "2026-03-01T12:00:00Z",
    )


def test_receivers_filter_by_severity_and_model(failing, inbox):
    project = failing(
        {"webhook": f"{inbox.url}/page", "severity": "critical"}, {"webhook": f"{inbox.url}/other", "models": ["n"]}
    )
    project.path.write_text(
        project.path.read_text().replace("models:\n  m:", "models:\n  n: {table: p, threshold: 0.5}\n  m:")
    )
    project.cycle()
    assert [path for path, _, _ in inbox.requests] == ["/page"]
    assert {alert["severity"] for alert in inbox.messages[0]["alerts"]} == {"critical"}


def test_a_lasting_alert_gets_reminders(failing, inbox):
    project = failing({"webhook": inbox.url, "remind": "1h"})
    for minutes in (0, 59, 60, 61, 120):
        project.cycle(minutes=minutes)
    assert [(message["kind"], message["at"][11:16]) for message in inbox.messages] == [
        ("change", "12:00"),
        ("reminder", "13:00"),
        ("reminder", "14:00"),
    ]


def test_refused_messages_wait_in_order_and_a_dead_receiver_holds_up_no_other(failing, inbox):
    dead = {"webhook": f"http://127.0.0.1:{free_port()}/hooks/very-secret"}
    inbox.statuses = [500, 302]
    for minute, floors in ((0, {"precision": 0.8}), (1, None), (2, None)):
        said = failing(dead, {"webhook": inbox.url}, floors=floors).refusal(
            "run", "--once", "--now", f"2026-03-01T12:0{minute}Z", exit_status=1
        )
        assert "webhook-1 was not reached" in said
        assert "very-secret" not in said
    assert inbox.states() == ["firing", "retired"]
    failing({"webhook": f"{inbox.url}/mended"}, floors=None).cycle(minutes=3)
    assert [body for _, _, body in inbox.requests[2:]] == [body for _, _, body in inbox.requests[:2]]


def test_editing_the_list_of_receivers_misroutes_nothing(failing, inbox):
    chat, pager = (
        {"webhook": f"{inbox.url}/chat", "severity": "warning"},
        {"webhook": f"{inbox.url}/pager", "severity": "critical"},
    )
    inbox.statuses = [500, 500]
    failing(chat, pager).refusal(exit_status=1)
    failing(pager).cycle(minutes=1)
    assert [(path, json.loads(body)["severity"]) for path, _, body in inbox.requests] == [("/pager", "critical")]


def test_users_text_stays_text_in_chat(failing, inbox, monkeypatch):
    slack = type(apprise.Apprise.instantiate("slack://T1/B2/C3"))
    monkeypatch.setattr(slack, "webhook_url", inbox.url)
    failing({"apprise": "slack://T1/B2/C3"}, floors=[{"metric": "precision", "min": 0.8, "segment": "country"}]).cycle()
    ((_, _, body),) = inbox.requests
    text = json.dumps(json.loads(body), ensure_ascii=False)
    assert "[critical] m: 40 firing" in text
    assert "everyone" in text
    assert not any(live in text for live in ("<!channel>", "@everyone", "[x](y)", "<b>"))


def test_notify_test_tries_every_receiver(failing, inbox):
    receivers = [{"webhook": f"http://127.0.0.1:{free_port()}"}, {"webhook": inbox.url}, {"alertmanager": inbox.url}]
    result = failing(*receivers, {"apprise": inbox.url.replace("http", "json"), "name": "chat"}).command(
        "notify-test", exit_status=1
    )
    assert result.stdout.splitlines() == ["webhook-2: delivered", "alertmanager-1: delivered", "chat: delivered"]
    assert "webhook-1: could not connect" in result.stderr
    assert len(inbox.requests) == 3
