"""Times as programs write them. The window is from noon on 28 February 2026 to noon on 1 March, in UTC."""

from datetime import UTC, datetime

import pytest

from monitor.source.reader import Reader
from tests.support.project import COLUMNS, NOW, counts

END = int(NOW.timestamp())
TEN = datetime(2026, 3, 1, 10, tzinfo=UTC).timestamp()
SECONDS_AFTER_TEN = {
    **dict.fromkeys(("2026-03-01 10:00:00", "2026-03-01T10:00", "2026-03-01T10", "2026-03-01t10:00:00z"), 0),
    **dict.fromkeys(("2026-03-01T10:00:00Z", "2026-03-01 10:00:00 UTC", "2026-03-01 10:00:00 GMT"), 0),
    **dict.fromkeys(("2026-03-01 12:00:00+02:00", "2026-03-01 12:00+02", "2026-03-01T12:00:00+0200"), 0),
    **dict.fromkeys(("2026-03-01 00:30:00-09:30", "2026-03-02T00:00:00+14:00", "2026-03-01T12+02"), 0),
    **dict.fromkeys(("2026-03-01 11:00:00 +0100 CET", "2026-03-01 13:00:00 +0300 +03 m=+0.001230001"), 0),
    **dict.fromkeys(("2026-03-01T11:00+01:00[Europe/Paris]", "2026/03/01 10:00:00", " 2026-03-01 10:00 "), 0),
    **dict.fromkeys(("20260301T100000Z", "20260301T1100+01", "20260301100000", "202603011000"), 0),
    **dict.fromkeys(("2026-W09-7T10:00Z", "2026W097T10Z", "2026-060T10:00", "2026-03-01 09:59:60"), 0),
    **dict.fromkeys(("1772359200", "1772359200000", "1772359200000000", "1772359200000000000"), 0),
    **dict.fromkeys(("2026-03-01", "20260301", "2026-02-28T24:00:00", "2026-03-01Z", "2026-060"), -36000),
    **dict.fromkeys(("2026-03-01 10:00:00.25", "2026-03-01T10:00:00,25Z", "2026-03-01T10:00:00.250+00:00"), 0.25),
    **dict.fromkeys(("2026-03-01 10:00:00.25 +0000 UTC", "1772359200.25", "20260301T100000.250000000000"), 0.25),
    "2026-03-01T11:59:59.999999999Z": 7199.999999,
    "2026-03-01 11:59:59.9996": 7199.9996,
    "2026-02-28 12:00:00": -79200,
    "2026-02-28T12": -79200,
}
OUTSIDE = ["2026-02-28 11:59:59.999", "2026-03-01T12:00:00", "2026-03-01 07:00:00 -0500", "2026-02-28", "2024-02-29"]
UNREADABLE = [
    *("03/01/2026 10:00", "2026-02-31x", "2026-13-01", "2026-02-29", "2026-02-29 10:00:00", "2026-03-00 10:00:00"),
    *("2026-03-01 25:00:00", "2026-03-01 10:00:00 CET", "2026-366", "2026-W54-1", "20260229", "46082", "", None),
]


@pytest.mark.parametrize("indexed", [(), ("predicted_at",)])
def test_times_as_text_in_mixed_forms(anywhere, indexed):
    source = anywhere.source.create(columns=COLUMNS | {"predicted_at": "text"}, indexed=indexed)
    groups = ((SECONDS_AFTER_TEN, 1), (OUTSIDE + UNREADABLE, 0))
    source.insert("p", [{"predicted_at": at, "score": 0.9, "label": label} for times, label in groups for at in times])
    status = anywhere.configure().cycle()
    assert counts(status["windows"]["24h"]) == {"tp": len(SECONDS_AFTER_TEN)}
    assert status["unreadable_times"]["predicted_at"] == len(UNREADABLE)


def test_each_form_is_read_to_the_microsecond_and_found_in_its_own_minute(anywhere):
    source = anywhere.source.create(columns=COLUMNS | {"predicted_at": "text"}, indexed=["predicted_at"])
    source.insert("p", [{"predicted_at": at} for at in SECONDS_AFTER_TEN])
    reader, found = Reader(anywhere.configure().settings().models["m"]), {}
    time, table = reader.schema.predicted_at, reader.schema.predictions
    for minute in {int(TEN + seconds) // 60 for seconds in SECONDS_AFTER_TEN.values()}:
        found.update(
            reader.database.rows(table.select_during(time, [(minute, minute + 1)], time.column.sql, time.seconds))
        )
    assert found.keys() == SECONDS_AFTER_TEN.keys()
    assert {text: seconds - TEN for text, seconds in found.items()} == pytest.approx(SECONDS_AFTER_TEN, abs=1e-6)


def test_text_without_an_offset_is_in_the_configured_zone(anywhere):
    source = anywhere.source.create(columns=COLUMNS | {"predicted_at": "text"}, indexed=["predicted_at"])
    for copies, at in enumerate(["2026-03-01 20:59:59", "20260301T2059", "2026-03-01 11:59Z", "1772359200"], 1):
        source.add(copies, 0.9, 1, at=at)
    source.add(1, 0.9, 0, at="2026-03-01 21:00:00").add(1, 0.9, 0, at="2026-03-01 12:00:00 +0000 UTC")
    assert counts(anywhere.configure(timezone="Asia/Tokyo").window()) == {"tp": 10}
    assert counts(anywhere.configure(timezone="Australia/Sydney").window()) == {"tp": 10, "fp": 1}


@pytest.mark.parametrize("unit", [1, 10**3, 10**6, 10**9])
def test_numbers_since_1970_in_each_unit(anywhere, unit):
    source = anywhere.source.create(columns=COLUMNS | {"predicted_at": "int"}, indexed=["predicted_at"])
    first = (END - 86400) * unit
    source.add(1, 0.9, 1, at=END * unit - 1).add(2, 0.9, 1, at=first).add(4, 0.9, 1, at=END - 1)
    source.add(8, 0.9, 1, at=END * unit).add(16, 0.9, 1, at=first - 1)
    assert counts(anywhere.configure(timezone="Asia/Tokyo").window()) == {"tp": 7}
    if anywhere.source.kind in ("sqlite", "postgresql"):
        said = anywhere.command("check", exit_status=3).stdout
        assert "predicted_at_idx" not in said and "(predicted_at)" not in said


@pytest.mark.parametrize(
    ("inside", "outside"),
    [(20260301, 20260302), (2026030120, 2026030121), (202603012059, 202603012100), (20260228210000, 20260228205959)],
)
def test_numbers_that_spell_a_local_time(anywhere, inside, outside):
    source = anywhere.source.create(columns=COLUMNS | {"predicted_at": "int"}, indexed=["predicted_at"])
    source.add(2, 0.9, 1, at=inside).add(1, 0.9, 0, at=outside)
    assert counts(anywhere.configure(timezone="Asia/Tokyo").window()) == {"tp": 2}


def test_seconds_of_2034_that_spell_an_hour_of_2026_are_still_seconds(project):
    source = project.source.create(columns=COLUMNS | {"predicted_at": "int"})
    source.insert("p", [{"predicted_at": 2026030110 + step, "score": 0.9, "label": 1} for step in range(100)])
    assert counts(project.configure().window(datetime.fromtimestamp(2026031000, UTC))) == {"tp": 100}


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        ("03/04/2026", "either order"),
        ("Sun, 01 Mar 2026 10:00:00 GMT", "names of months"),
        ("2026-03-01 10:00:00 CST", "gives no offset"),
        ("2026-03-01 10:00 PM", "12-hour"),
        ("10:00:00", "no date"),
        ("2026-3-1", "two digits"),
        ("2026-02-30", "no such day"),
        ("46082.5", "spreadsheet"),
        ("2461100.5", "Julian"),
        ("17", "neither a time since 1970"),
    ],
)
def test_a_refusal_gives_the_real_cause(project, value, cause):
    project.source.create(columns=COLUMNS | {"predicted_at": "text"}).add(5, 0.9, 1, at=value)
    message = project.configure().refusal()
    assert f"no value of predicted_at reads as a time; one is {value!r}" in message
    assert cause in message
    assert ("03/04/2026" in message) == (value == "03/04/2026")


def test_zeros_for_not_yet_do_not_hide_how_a_column_is_written(project):
    source = project.source.create(columns=COLUMNS | {"labeled_at": "int"})
    source.add(250, 0.9, None, labeled_at=0).add(100, 0.9, 1, labeled_at=2026030111)
    assert project.configure().window()["tp"] == 100
