"""The page leads from an alert to its cause."""

import numpy as np
import pytest
from playwright.sync_api import expect
from sklearn import metrics

from tests.support.pages import drawn, fits_a_phone, rows_of, section, serving
from tests.support.project import NOW, ago
from tests.support.traffic import DAY, load, simulate

QUIET = {"signals": False, "estimates": False}


def add_model(project, text):
    project.path.write_text(project.path.read_text().replace("models:\n", f"models:\n  {text}\n"))


def test_the_row_the_page_and_the_notification_go_to_what_alerts(project, inbox, page):
    rows = simulate(days=9, daily=600)
    rows.loc[rows.minute > -5 * DAY, "score"] *= 0.7
    project.top = {"notify": [{"webhook": inbox.url}]}
    floors = [{"metric": "precision", "min": 0.7}, {"metric": "recall", "min": 0.7, "window": "7d"}]
    load(project, rows).configure(windows=["24h", "7d"], floors=floors, **QUIET)
    add_model(project, "c/d é: {table: p, threshold: 0.5}")
    project.cycle()
    query = "?model=m&window=7d&metric=recall"
    assert inbox.messages[0]["link"] == f"http://127.0.0.1:9750/{query}"
    with serving(project) as url:
        page.goto(url)
        row = page.locator("tbody tr").first
        expect(row).to_contain_text("recall, 7d")
        assert fits_a_phone(page, row.locator(".number"), row.get_by_text("under floor 0.7"))
        row.get_by_role("link").click()
        expect(page).to_have_url(url + query)
        page.goto(url + "?model=m")
        expect(page).to_have_url(url + query)
        expect(page.locator(".card")).to_have_count(1)

        page.get_by_role("navigation", name="Window").get_by_role("link", name="24h").click()
        expect(page.get_by_role("heading", name="recall over 24h", exact=True)).to_be_visible()
        expect(page.locator(".tile[aria-current]")).to_contain_text("floor 0.7 is on 7d")
        page.locator(".tile", has_text="meets floor 0.7").click()
        expect(page.get_by_role("heading", name="precision over 24h")).to_be_visible()
        expect(page).to_have_url(url + "?model=m&window=24h&metric=precision")
        page.go_back()
        expect(page.get_by_role("heading", name="recall over 24h", exact=True)).to_be_visible()

        page.goto(url)
        page.get_by_role("link", name="c/d é", exact=True).click()
        expect(page.get_by_role("heading", name="c/d é", level=2)).to_be_visible()


def test_a_link_to_what_is_gone_says_so(project, page):
    project.source.create().add(30, 0.9, 1).add(30, 0.9, 0)
    project.configure(floors={"precision": 0.8}).cycle(ago(minutes=1))
    project.path.write_text(project.path.read_text().replace("  m:", "  m2:"))
    project.json("run", "--once", "--now", NOW.isoformat())
    with serving(project) as url:
        page.goto(url + "?model=m2&window=3d&metric=roc&segment=shop&value=<b>")
        expect(page.locator(".summary .notice")).to_contain_text(["shop = <b>", "no window 3d", "no metric roc"])
        assert page.goto(url + "?model=m&window=24h").status == 404
        expect(page.locator("main")).to_contain_text("m is not in the config")
        expect(page.locator("main")).to_contain_text("no longer watched")
        page.get_by_role("link", name="See all models").click()
        expect(page.get_by_role("heading", name="m2")).to_be_visible()


def test_a_hundred_segment_values_come_by_harm_and_each_opens_its_history(project, inbox, page):
    rows = simulate(days=3, daily=30_000).assign(delay=0)
    rows["shop"] = [f"a merchant whose long name only differs at its end, number {n % 100}" for n in range(len(rows))]
    number = rows.index % 100
    rows.loc[(rows.minute > -DAY) & (number >= 75) & (rows.index // 100 % 24 <= number - 65), "score"] *= 0.3
    rows.loc[(rows.minute > -DAY) & (number == 57), "score"] = 0
    project.top = {"notify": [{"webhook": inbox.url}]}
    floors = [{"metric": "recall", "min": 0.6, "segment": "shop"}]
    status = load(project, rows).configure(segments=["shop"], floors=floors, **QUIET).cycle()
    alerting = {alert["labels"]["value"] for alert in status["alerts"] if alert["state"] == "firing"}
    with serving(project) as url:
        page.goto(url + "?model=m")
        table = section(page, "By shop")
        assert len(worst := rows_of(table)) == 10 and all(name.startswith("✖ critical") for name in worst)
        assert fits_a_phone(page, table.locator(".badge").first, table.locator("td").first)
        table.get_by_role("button", name="Show all 100").click()
        expect(table.locator(".badge")).to_have_count(len(alerting))
        table.get_by_role("button", name="shop").click()
        assert [name[-2:] for name in rows_of(table)[8:11]] == [" 8", " 9", "10"]
        table.get_by_role("button", name="tp").click()
        assert table.locator("tbody tr").first.locator("td").nth(5).inner_text() == "0"

        table.get_by_role("link", name="number 57").click()
        expect(page.locator(".card")).to_have_count(1)
        recall = dict(drawn(page)["recall"])
        before = rows[(number == 57) & (rows.minute >= -2 * DAY) & (rows.minute < -DAY)]
        assert recall[ago(days=1).timestamp()] == pytest.approx(metrics.recall_score(before.label, before.score >= 0.5))
        assert recall[NOW.timestamp()] == 0

        page.goto(inbox.messages[0]["link"].replace("http://127.0.0.1:9750/", url))
        expect(page.locator(".summary h2")).to_contain_text(inbox.messages[0]["alerts"][0]["labels"]["value"])


def test_forty_classes_show_their_confusions_and_the_curve_of_the_one_that_alerts(project, page):
    rows, random = simulate(days=2, daily=6000).assign(delay=0), np.random.default_rng(0)
    names = np.array([f"requests about billing and subscriptions, kind {number}" for number in range(40)])
    label = random.integers(40, size=len(rows))
    scores = random.random((len(rows), 40)) + 0.9 * np.eye(40)[label]
    scores[(label == 33) & (rows.minute > -DAY), 7] = 2
    rows = rows.assign(label=names[label], **{f"s{number}": scores[:, number] for number in range(40)})
    classes = {str(name): f"s{number}" for number, name in enumerate(names)}
    floors = [{"metric": "recall", "min": 0.7, "class": str(names[33])}]
    load(project, rows).configure(threshold=None, classes=classes, floors=floors, **QUIET).cycle()
    with serving(project) as url:
        page.goto(url)
        expect(page.locator(".mistakes tbody tr").first.get_by_role("link")).to_have_text([names[33], names[7]])
        assert page.locator(".matrix").bounding_box()["width"] < 1080
        expect(page.locator(".matrix tbody tr").nth(33).locator(".miss")).to_have_attribute("style", "--share: 1.00")
        expect(section(page, "Curves").locator("h3").first).to_have_text(names[33])
        assert fits_a_phone(page, page.locator(".mistakes"))
        page.locator(".card h3 a").click()
        assert drawn(page)["recall"][-1][1] == 0 < len(drawn(page, ".tradeoff")["precision"])


def test_the_challenger_gets_a_verdict_on_both_models_pages(project, page):
    rows = simulate(days=1, daily=3000)
    load(project, rows.assign(shadow=rows.score + 0.1 * rows.label)).configure(**QUIET)
    text = project.path.read_text()
    project.path.write_text(text + "  shadow: {table: p, threshold: 0.5, columns: {score: shadow}}\n")
    project.cycle()
    with serving(project) as url:
        for query in ("", "?model=m", "?model=shadow"):
            page.goto(url + query)
            verdict = section(page, "Is the challenger better?").locator("tr", has_text="F1").locator("b")
            expect(verdict).to_have_text("shadow is better")
        assert fits_a_phone(page, verdict)
