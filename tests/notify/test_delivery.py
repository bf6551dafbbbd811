"""Every message fits its service, every incident closes, and nothing that is refused holds up the rest."""

import json
import time
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest
import yaml
from apprise.plugins import opsgenie, pagerduty, splunk

from monitor.errors import DeliveryError
from monitor.notify import webhook
from monitor.notify.courier import send
from monitor.notify.messages import test_messages as messages_to_test
from tests.support import services
from tests.support.project import COLUMNS, NOW, Project, ago

BOTH = [{"metric": metric, "min": 0.8, "keep_firing_for": "0s"} for metric in ("precision", "recall")]


def failing(project, *receivers, **model):
    """Precision and recall are critical, in each of 30 shops with long names."""
    if not project.source.tables:
        source = project.source.create(columns=COLUMNS | {"shop": "text"})
        rows = [(0.9, 1)] * 5 + [(0.9, 0), (0.1, 1)] * 40
        for shop in range(30):
            own = {"predicted_at": ago(hours=2), "shop": f"{shop}{'ü' * 90}"}
            source.insert("p", [own | {"score": score, "label": label} for score, label in rows + [(0.9, 0)] * shop])
    project.top = {"notify": list(receivers)}
    return project.configure(**{"segments": ["shop"], "floors": BOTH} | model)


def fails_to_deliver(project, minutes=0):
    now = (NOW + timedelta(minutes=minutes)).isoformat()
    return json.loads(project.command("run", "--once", "--json", "--now", now, exit_status=1).stdout)["models"]["m"]


@pytest.fixture
def pager(inbox, monkeypatch):
    monkeypatch.setitem(pagerduty.PAGERDUTY_API_LOOKUP, pagerduty.PagerDutyRegion.US, inbox.url)
    inbox.service = services.PagerDuty()
    return inbox.service


PAGERDUTY = {"apprise": "pagerduty://integration@apikey"}
BY_SHOP = [{"metric": "precision", "min": 0.8, "segment": "shop"}]


def test_a_page_fits_pagerduty_with_the_worst_first_and_resolves(project, pager):
    failing(project, PAGERDUTY, floors=BOTH + BY_SHOP).cycle()
    (summary,) = pager.open.values()
    title, first, *_, rest, link = summary.splitlines()
    assert (title, link) == ("[critical] m: 64 firing", "http://127.0.0.1:9750/?model=m&window=24h&metric=precision")
    assert first.startswith("FIRING ClassifierDegraded, since 2026-03-01 12:00 UTC: precision over 24h")
    assert rest == f"And {64 - summary.count('FIRING')} more."
    failing(project, PAGERDUTY, floors=None).cycle(minutes=1)
    project.command("notify-test")
    assert pager.open == {}


def test_staging_does_not_resolve_productions_incident(project, pager, tmp_path_factory):
    staging = Project(tmp_path_factory.mktemp("staging"))
    for deployment in (project, staging):
        failing(deployment, PAGERDUTY).cycle()
    failing(staging, PAGERDUTY, floors=None).cycle(minutes=1)
    assert len(pager.open) == 1


def test_a_wrong_key_is_tried_again_although_pagerduty_answers_400(project, pager):
    assert fails_to_deliver(failing(project, {"apprise": "pagerduty://mistyped@apikey"}))["rejected_messages"] == 0
    failing(project, PAGERDUTY).cycle(minutes=1)
    assert len(pager.open) == 1


def test_splunk_gets_an_incident_for_each_model(project, inbox, monkeypatch):
    monkeypatch.setattr(splunk.NotifySplunk, "notify_url", inbox.url)
    inbox.service = services.SplunkOnCall()
    config = yaml.safe_load(failing(project, {"apprise": "splunk://routing@apikey"}).path.read_text())
    for minutes, others in enumerate([{"n": config["models"]["m"]}, {}]):
        project.path.write_text(yaml.safe_dump(config | {"models": config["models"] | others}))
        project.cycle(minutes=minutes)
        assert sorted(inbox.service.open.values()) == [f"[critical] {name}: 4 firing" for name in ("m", *others)]


def test_opsgenie_gets_each_severitys_priority_and_the_resolution(project, inbox, monkeypatch):
    monkeypatch.setitem(opsgenie.OPSGENIE_API_LOOKUP, opsgenie.OpsgenieRegion.US, inbox.url)
    inbox.service, warnings = services.Opsgenie(), [floor | {"critical": False} for floor in BOTH]
    for minutes, (floors, priorities) in enumerate(
        [(warnings, ["P3"]), (BOTH, ["P1"]), (warnings, ["P3"]), (None, [])]
    ):
        failing(project, {"apprise": "opsgenie://apikey/#ml/@ana"}, floors=floors).cycle(minutes=minutes)
        assert list(inbox.service.open.values()) == priorities


@pytest.mark.parametrize("known_limit", [True, False])
def test_a_webhook_gets_as_many_of_the_worst_alerts_as_fit(project, inbox, monkeypatch, known_limit):
    inbox.most_bytes = 20_000
    if known_limit:
        monkeypatch.setattr(webhook, "MAX_BYTES", inbox.most_bytes)
    failing(project, {"webhook": inbox.url}, floors=BY_SHOP).cycle()
    (message,) = inbox.messages
    assert message["firing"] == len(message["alerts"]) + message["omitted"] == 60 > message["omitted"] > 0
    assert (message["alerts"][0]["severity"], message["alerts"][0]["labels"]["value"][:2]) == ("critical", "29")
    assert (inbox.attempts == 1) == known_limit


@pytest.mark.parametrize("status", [400, 410, 422])
@pytest.mark.parametrize("kind", ["webhook", "apprise"])
def test_a_message_that_is_never_accepted_is_shown_and_holds_up_no_other(project, inbox, status, kind):
    receiver = {kind: inbox.url.replace("http", "json") if kind == "apprise" else inbox.url, "name": "hook"}
    inbox.statuses = [status]
    assert fails_to_deliver(failing(project, receiver))["rejected_messages"] == 1
    failing(project, receiver, floors=None).cycle(minutes=1)
    assert (inbox.attempts, len(inbox.messages)) == (2, 1)
    notice = f"Receiver hook: answered HTTP {status}. Messages that it never got: 1, the last from 2026-03-01 12:00"
    project.command("report", "-o", project.folder / "report.html")
    assert notice in project.command("status").stdout
    assert notice in (project.folder / "report.html").read_text()


@pytest.mark.parametrize("status", [401, 403, 404, 500])
def test_outages_and_wrong_credentials_are_tried_again(project, inbox, status):
    inbox.statuses = [status]
    assert fails_to_deliver(failing(project, {"webhook": inbox.url}))["rejected_messages"] == 0
    project.cycle(minutes=1)
    assert inbox.states() == ["firing", "firing"]


@pytest.mark.parametrize("kind", ["webhook", "apprise"])
@pytest.mark.parametrize("as_date", [False, True])
def test_retry_after_is_heeded_in_seconds_and_as_a_date(project, inbox, kind, as_date):
    settings = failing(
        project, {kind: inbox.url.replace("http", "json") if kind == "apprise" else inbox.url}
    ).settings()
    until = datetime.now(UTC) + timedelta(seconds=900)
    inbox.statuses, inbox.retry_after = [429], format_datetime(until, usegmt=True) if as_date else "900"
    with pytest.raises(DeliveryError) as failure:
        send(settings.notify[0], settings, next(messages_to_test(settings, settings.notify[0], NOW)))
    assert until.timestamp() - time.time() - 1 <= failure.value.retry_after <= 900


@pytest.mark.parametrize("place", ["to={good},{dead},{slow}", "to={good}&cc={dead}"])
def test_a_dead_address_troubles_no_other(project, place):
    good, dead, slow = addresses = [f"{name}@example.com" for name in ("good", "dead", "slow")]
    with services.MailServer() as server:
        server.refusals = {dead: "550 5.1.1 no such user", slow: "451 4.7.1 try later"}
        recipients = place.format(good=good, dead=dead, slow=slow)
        receiver = {"apprise": f"mailto://127.0.0.1:{server.port}?from=monitor@example.com&{recipients}"}
        fails_to_deliver(failing(project, receiver))
        fails_to_deliver(failing(project, receiver, floors=None), minutes=1)
        assert server.subjects == {good: ["[critical]", "[no"]}
        del server.refusals[slow]
        assert project.cycle(minutes=2)["rejected_messages"] == 2
    assert server.subjects == {one: ["[critical]", "[no"] for one in addresses if one != dead and one in recipients}


def test_a_receiver_hears_that_the_alerts_of_a_renamed_model_were_retired(project, inbox):
    failing(project, {"webhook": inbox.url, "models": ["m"]}).cycle()
    project.path.write_text(project.path.read_text().replace("  m:", "  n:").replace("- m\n", "- n\n"))
    project.command("run", "--once", "--now", "2026-03-01T12:01Z")
    about_m = [message["alerts"][0]["state"] for message in inbox.messages if message["model"] == "m"]
    assert about_m == ["firing", "retired"]


def test_a_waiting_message_passes_only_to_a_receiver_that_wants_it(project, inbox):
    inbox.statuses = [500]
    fails_to_deliver(failing(project, {"webhook": f"{inbox.url}/pager", "severity": "critical"}))
    failing(project, {"webhook": f"{inbox.url}/chat", "severity": "warning"}).cycle(minutes=1)
    assert {alert["severity"] for message in inbox.messages for alert in message["alerts"]} == {"warning"}


@pytest.mark.parametrize("store", ["sqlite", "postgresql"])
@pytest.mark.parametrize("change", [("  m:", "  n:"), ("table: p", "table: q"), ("/one", "/two"), ("0.8", "0.5")])
def test_a_second_config_is_refused_the_store_unless_it_takes_over(project, inbox, request, store, change):
    failing(project, {"webhook": f"{inbox.url}/one", "name": "hook"}).source.execute(
        "CREATE TABLE q AS SELECT * FROM p"
    )
    if store == "postgresql":
        project.top["store"] = request.getfixturevalue(store).new_database()
    project.configure(floors=BOTH).cycle()
    second = Project(project.folder)
    second.path = project.folder / "second.yaml"
    second.path.write_text(project.path.read_text().replace(*change))
    assert f"belongs to another config: {project.path}, with m." in second.refusal()
    assert len(inbox.messages) == 1
    second.command("run", "--once", "--now", NOW.isoformat(), "--take-over")
    second.command("run", "--once", "--now", NOW.isoformat())
    assert "second.yaml" in project.refusal()


def test_a_config_may_be_reached_by_another_path(project):
    failing(project).cycle()
    (project.folder / "sub").mkdir()
    project.path = project.folder / "sub/../monitor.yaml"
    assert project.cycle(minutes=1)["alerts"]


def test_waiting_messages_find_the_mended_receiver_that_names_their_model(project, inbox):
    dead = "http://127.0.0.1:1"
    receivers = [
        {"webhook": f"{dead}/pager", "severity": "critical"},
        {"webhook": dead, "models": "m", "severity": "warning"},
    ]
    project.source.create().add(30, 0.9, 1).add(300, 0.9, 0)
    project.top = {"notify": receivers}
    fails_to_deliver(project.configure(floors={"precision": 0.8}))
    project.top = {"notify": [{"webhook": inbox.url, "models": "m", "severity": "warning"}]}
    project.configure(floors=None).cycle(minutes=1)
    assert [message["alerts"][0]["state"] for message in inbox.messages] == ["firing", "retired"]


def test_a_receiver_that_is_added_later_gets_no_stale_message(project, inbox):
    fails_to_deliver(failing(project, {"webhook": "http://127.0.0.1:1"}))
    project.top = {}
    project.configure().cycle(minutes=1)
    project.top = {"notify": [{"webhook": inbox.url}]}
    project.configure().cycle(minutes=2)
    assert inbox.messages == []


def test_a_receiver_that_is_added_with_a_floor_hears_of_all_that_fire(project, inbox):
    failing(project, floors={"precision": 0.8}).cycle()
    alerts = failing(project, {"webhook": inbox.url}).cycle(minutes=1)["alerts"]
    assert {alert["id"] for alert in inbox.messages[0]["alerts"]} == {alert["id"] for alert in alerts}
    assert {alert["metric"] for alert in alerts} == {"precision", "recall"}


def test_a_receiver_whose_severity_is_narrowed_still_hears_the_end_of_what_it_was_told(project, inbox):
    failing(project, {"webhook": inbox.url}).cycle()
    failing(project, {"webhook": inbox.url, "severity": "critical"}, floors=None).cycle(minutes=1)
    fired, ended = ({alert["id"] for alert in message["alerts"]} for message in inbox.messages)
    assert fired == ended


def test_a_cycle_that_was_dated_in_the_future_does_not_silence_the_next(project, inbox):
    project.source.create().add(300, 0.9, 0, datetime.now(UTC) - timedelta(hours=2))
    project.top = {"notify": [{"webhook": inbox.url}]}
    project.configure(floors={"precision": 0.8}).cycle(NOW.replace(year=2162))
    project.command("run", "--once")
    assert "ClassifierDegraded" in [alert["name"] for alert in inbox.messages[0]["alerts"]]


def test_a_config_may_be_moved(project):
    failing(project).cycle()
    project.path = project.path.rename(project.folder / "moved.yaml")
    assert project.configure(threshold=0.95).window(minutes=1)["tp"] == 0


def test_on_a_shared_server_one_path_may_be_two_machines_configs(project, inbox, postgresql):
    project.source.create()
    project.top = {"store": postgresql.new_database(), "notify": [{"webhook": f"{inbox.url}/one"}]}
    project.configure().cycle()
    project.path.write_text(project.path.read_text().replace("  m:", "  n:").replace("/one", "/two"))
    assert "belongs to another config" in project.refusal()


def test_a_mended_address_gets_the_mail_that_waited_and_the_others_no_copy(project):
    with services.MailServer() as server:
        server.refusals = {"tpyo@example.com": "450 4.1.2 no such domain yet"}
        url = f"mailto://127.0.0.1:{server.port}?from=monitor@example.com&to=good@example.com,"
        fails_to_deliver(failing(project, {"apprise": f"{url}tpyo@example.com", "name": "mail"}))
        failing(project, {"apprise": f"{url}typo@example.com", "name": "mail"}).cycle(minutes=1)
    assert server.subjects == {"good@example.com": ["[critical]"], "typo@example.com": ["[critical]"]}


@pytest.mark.parametrize(
    ("explanation", "rejected"),
    [("The plain HTTP request was sent to HTTPS port", 0), ("invalid_client", 0), ("Unexpected token < at 0", 1)],
)
def test_a_400_is_final_unless_it_blames_the_set_up(project, inbox, explanation, rejected):
    inbox.service = lambda path, headers, message: (400, explanation)
    assert fails_to_deliver(failing(project, {"webhook": inbox.url}))["rejected_messages"] == rejected
