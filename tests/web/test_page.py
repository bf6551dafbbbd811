"""The page and the report, in headless Chromium."""

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.processes import find, wait_for
from tests.support.project import COLUMNS, NOW, ago
from tests.support.rig import Rig

HOSTILE = ["<script>", "</script><img src=x onerror=document.title='run'>"]


@pytest.fixture(scope="module")
def browser():
    path = find("chromium", "chromium-browser", "google-chrome")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def page(browser):
    page = browser.new_page()
    page.faults, page.requested = [], []
    page.on("pageerror", lambda error: page.faults.append(str(error)))
    page.on("console", lambda message: page.faults.append(message.text))
    page.on("request", lambda request: page.requested.append(request.url))
    yield page
    page.close()
    assert page.faults == []


def test_the_report_works_offline_and_at_phone_width_and_keeps_text_as_text(project, page):
    source = project.source.create(columns=COLUMNS | {"shop": "text"})
    for shop in HOSTILE:
        source.add(30, 0.9, 1, ago(hours=3), shop=shop).add(20, 0.7, 0, ago(hours=3), shop=shop).add(
            150, 0.1, 0, ago(hours=3), shop=shop
        )
    floors = [{"metric": "precision", "min": 0.8}, {"metric": "precision", "min": 0.8, "segment": "shop"}]
    for hours, threshold in enumerate((0.5, 0.5, 0.6)):
        project.configure(
            segments=["shop"], floors=floors, windows=["1h", "24h"], threshold=threshold, rules={"<b>": "score > 0"}
        )
        project.cycle(NOW, hours=hours)
    (project.folder / "source.db").unlink()
    project.command("report", "-o", report := project.folder / "report.html")

    page.set_viewport_size({"width": 375, "height": 800})
    page.goto(report.as_uri())
    for name in (*HOSTILE, "<b>"):
        expect(page.get_by_role("rowheader").filter(has_text=name).first).to_be_visible()
    expect(page.locator("canvas:visible")).to_have_count(3)
    expect(page.get_by_text("Flagging nothing would score 85.0%")).to_be_visible()
    page.get_by_role("button", name="recall").click()
    expect(page.locator(".chart:visible .u-legend").first).to_contain_text("recall")
    assert page.evaluate("document.documentElement.scrollWidth") <= 375

    page.get_by_role("button", name="1h").click()
    expect(page.get_by_text("This window holds no rows")).to_be_visible()
    assert (page.title(), page.requested) == ("classifier-monitor", [report.as_uri()])


def test_the_overview_puts_the_worst_first_and_links_to_each_model(project, inbox, page):
    rig = Rig(project, inbox)
    rig.flip()
    rig.configure()
    others = "".join(f"  {name}: {{table: p, threshold: 0.5}}\n" for name in ("a", "b", "c/d é"))
    project.path.write_text(
        project.path.read_text().replace("models:\n", f"models:\n{others}  broken: {{table: x, threshold: 1}}\n")
    )
    with project.daemon() as daemon:
        wait_for(inbox.states)
        page.goto(daemon.url)
        assert set(page.locator("tbody").first.locator("th").all_inner_texts()[:2]) == {"m", "broken"}
        page.get_by_role("link", name="c/d é").click()
        expect(page.get_by_role("heading", name="c/d é")).to_be_visible()
        page.goto(inbox.messages[0]["link"])
        expect(page.get_by_text("under its floor of 0.8").first).to_be_visible()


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
    project.command("report", "-o", report := project.folder / "report.html")
    page.goto(report.as_uri())
    assert page.locator(".tile").first.inner_text().splitlines()[2:] == expected


def test_a_provisional_value_has_no_verdict_on_the_page(project, page):
    source = project.source.create()
    for day in range(4, 30):
        source.add(40, 0.9, 1, ago(days=day), labeled_at=ago(days=day - 2)).add(10, 0.9, 0, ago(days=day))
    source.add(40, 0.9, None).add(40, 0.9, 0)
    project.configure(floors={"precision": 0.7}).cycle()
    project.command("report", "-o", report := project.folder / "report.html")
    page.goto(report.as_uri())
    expect(page.locator(".tile").first).to_contain_text("no verdict on floor 0.7: provisional")
