"""The page never looks better or fresher than the truth."""

from datetime import timedelta

import pytest
from playwright.sync_api import expect

from tests.support.pages import drawn, open_report, rows_of, section, serving
from tests.support.project import COLUMNS, NOW, ago
from tests.support.traffic import DAY, load, simulate

QUIET = {"signals": False, "estimates": False}


def values_between(points, start, end):
    return {value for seconds, value in points if start.timestamp() < seconds < end.timestamp()}


@pytest.mark.parametrize(("lookback", "expected"), [("30d", {0.2}), ("2d", {None})], ids=["filled", "out of reach"])
def test_downtime_shows_the_true_values_or_a_gap(project, page, lookback, expected):
    source = project.source.create()
    for day in range(12):
        source.add(19, 0.9, 1, ago(days=day, hours=2)).add(76 if 2 <= day <= 6 else 1, 0.9, 0, ago(days=day, hours=2))
    project.configure(floors={"precision": 0.7}, lookback=lookback, **QUIET).cycle(ago(days=7))
    project.cycle()
    with serving(project) as url:
        page.goto(url)
        points = drawn(page)["precision"]
    assert values_between(points, ago(days=7), ago(days=1)) - {0.95} == expected


def test_a_first_start_shows_a_fall_that_began_days_ago(project, page):
    rows = simulate(days=30, daily=700)
    rows.loc[rows.minute > -3 * DAY, "score"] *= 0.6
    load(project, rows).configure(floors={"precision": 0.7, "recall": 0.7}).cycle()
    with serving(project) as url:
        page.goto(url)
        lines, card = drawn(page), page.locator(".card").first
    assert min(values_between(lines["recall"], ago(days=29), ago(days=3))) > 0.65
    assert max(values_between(lines["recall"], ago(days=2), NOW)) < 0.65
    assert lines["estimate"][-1][1] < 0.65
    expect(card).to_contain_text("It began about 2026-02-26")
    expect(card).to_contain_text("A new threshold would do")
    expect(card).to_contain_text("ClassifierDegraded and ClassifierBelowFloor")
    present = section(page, "Before the labels arrive")
    expect(present.locator(".tile").first).to_contain_text("estimated precision")
    expect(section(page, "Measured").locator(".estimated")).to_have_count(0)
    flag_rate = drawn(page, ".signal[aria-label='flag rate']")["flag rate"]
    assert max(values_between(flag_rate, ago(days=2), NOW)) < 0.18


def test_each_floor_is_drawn_for_its_own_time(project, page):
    project.source.create().add(90, 0.9, 1, ago(hours=4)).add(10, 0.9, 0, ago(hours=4))
    for hours, floors in enumerate([None, {"precision": 0.5}, {"precision": 0.8}]):
        project.configure(floors=floors, interval="1h", **QUIET).cycle(ago(hours=2 - hours))
    with serving(project) as url:
        page.goto(url)
        floor = dict(drawn(page)["floor"])
    assert [floor[ago(hours=hours).timestamp()] for hours in (2, 1, 0)] == [None, 0.5, 0.8]


@pytest.mark.parametrize("scores", [(0.99974, 0.99971, 0.99968), (2004.8, 2003.1, 1998.6)], ids=str)
def test_the_threshold_readout_flags_the_rows_that_it_describes(project, page, scores):
    high, middle, low = scores
    project.source.create().add(30, high, 1).add(10, middle, 0).add(60, low, 0)
    project.configure(threshold=middle).cycle()
    open_report(project, page)
    drawn(page, ".chart.thresholds")
    plot = page.locator(".thresholds .u-over")
    plot.hover(position={"x": plot.bounding_box()["width"] - 2, "y": 50})
    expect(page.locator(".thresholds .u-value")).to_have_text([str(high), "1", "1", "1"])


def test_a_retired_alert_is_no_recovery_and_segments_crowd_out_no_incident(project, page):
    source = project.source.create(columns=COLUMNS | {"shop": "text"})
    rows = [{"predicted_at": ago(hours=2), "score": 0.9, "label": 0, "shop": f"s{shop}"} for shop in range(230)]
    source.insert("p", rows * 30)
    whole, each = (
        {"metric": "precision", "min": 0.8, "keep_firing_for": "0s"} | more for more in ({}, {"segment": "shop"})
    )
    model = {"segments": ["shop"], "max_segment_values": 300, **QUIET}
    project.configure(floors=[whole], **model).cycle(ago(minutes=3))
    project.configure(floors=[each], **model).cycle(ago(minutes=2))
    source.execute("UPDATE p SET label = 1")
    project.cycle()
    with serving(project) as url:
        page.goto(url)
    history = section(page, "Alert history")
    of_whole_model, of_segments = history.locator("table").all()
    expect(of_whole_model.locator("tbody tr")).to_have_count(1)
    expect(of_whole_model).to_contain_text("critical precision over 24h")
    expect(of_whole_model).to_contain_text("no longer watched, not known to have recovered")
    expect(of_segments.locator("tbody tr").first.locator("[data-label=ended]")).to_contain_text("UTCrecovered")
    expect(history).to_contain_text("The newest 200 of 230")


def test_stale_results_are_marked_in_the_overview_and_none_without_a_verdict_is_ok(project, page):
    project.source.create().add(90, 0.9, 1)
    project.configure(floors={"precision": 0.8})
    text = project.path.read_text()
    project.path.write_text(
        text + "  few: {table: p, threshold: 0.5, floors: [{metric: recall, min: 0.5, min_support: 99}]}\n"
    )
    project.cycle()
    with serving(project) as url:
        page.goto(url)
        expect(page.locator("tbody tr", has_text="few").locator(".badge")).to_have_text("○ unmeasured")
        expect(page.locator("tbody tr", has_text="few")).to_contain_text("no verdict on floor 0.5: too few rows")
    with serving(project, NOW + timedelta(hours=1)) as url:
        page.goto(url)
        expect(page.locator("tbody .badge")).to_have_text(["▲ stale"] * 2)
        expect(page.locator("tbody tr").last).to_contain_text("last met floor 0.8")
        assert rows_of(section(page, "Models")) == ["few", "m"]


@pytest.mark.parametrize(
    ("right", "wrong", "floors", "expected"),
    [
        (990, 10, [{"min": 0.5}, {"max": 0.9}], ["meets floor 0.5", "▲ over ceiling 0.9"]),
        (1, 2, [{"min": 0.5}], ["no verdict on floor 0.5: too few rows"]),
    ],
    ids=["a floor and a ceiling", "three rows"],
)
def test_a_tile_shows_the_daemons_verdict_on_each_limit(project, page, right, wrong, floors, expected):
    project.source.create().add(right, 0.9, 1).add(wrong, 0.9, 0)
    project.configure(floors=[{"metric": "precision"} | floor for floor in floors]).cycle()
    with serving(project) as url:
        page.goto(url)
    expect(page.locator(".tile").first.locator(".limit")).to_have_text(expected)


def test_a_provisional_value_has_no_verdict_and_its_notice_has_no_backticks(project, page):
    source = project.source.create()
    for day in range(4, 30):
        source.add(40, 0.9, 1, ago(days=day), labeled_at=ago(days=day - 2)).add(10, 0.9, 0, ago(days=day))
    source.add(40, 0.9, None).add(40, 0.9, 0)
    project.configure(floors={"precision": 0.7}).cycle()
    with serving(project) as url:
        page.goto(url)
        lines = drawn(page)
    expect(page.locator(".tile").first).to_contain_text("no verdict on floor 0.7: provisional")
    assert (lines["precision"][-1][1], lines["provisional"][-1][1]) == (None, 0)
    expect(page.locator(".notice code").first).to_contain_text("maturity")
    assert "`" not in page.locator("main").inner_text()
