"""The offline report, on a screen and on paper."""

import pytest
from playwright.sync_api import expect

from tests.support.pages import PHONE, fits_a_phone, open_report
from tests.support.project import COLUMNS, NOW, ago

HOSTILE = ["<script>", "</script><img src=x onerror=document.title='run'>", "`<i>`"]
STROKE = "[...charts.values()][0].series[1].stroke()"


@pytest.fixture
def cycled(project):
    source = project.source.create(columns=COLUMNS | {"shop": "text"})
    for shop in HOSTILE:
        for copies, score, label in ((30, 0.9, 1), (20, 0.7, 0), (150, 0.1, 0)):
            source.add(copies, score, label, ago(hours=3), shop=shop)
    floors = [{"metric": "precision", "min": 0.8}, {"metric": "precision", "min": 0.8, "segment": "shop"}]
    model = {"segments": ["shop"], "floors": floors, "windows": ["1h", "24h", "7d"], "rules": {"<b>": "score > 0"}}
    for hours, threshold in enumerate((0.5, 0.6)):
        project.configure(threshold=threshold, **model).cycle(NOW, hours=hours)
    (project.folder / "source.db").unlink()
    return project


def test_it_works_offline_and_at_phone_width_and_keeps_text_as_text(cycled, page):
    page.set_viewport_size(PHONE)
    address = open_report(cycled, page)
    for name in (*HOSTILE, "<b>"):
        expect(page.get_by_role("rowheader").filter(has_text=name).first).to_be_visible()
    expect(page.get_by_text("Flagging nothing would score 0.850").first).to_be_visible()
    page.get_by_text("m over 1h").click()
    expect(page.get_by_text("This window holds no rows")).to_be_visible()
    assert fits_a_phone(page) and page.locator("main i, main img").count() == 0
    assert (page.title(), page.requested) == ("classifier-monitor", [address])


def test_dark_mode_needs_no_reload_and_every_chart_is_printed(cycled, page):
    open_report(cycled, page)
    page.locator("canvas").first.wait_for()
    light = page.evaluate(STROKE)
    page.emulate_media(color_scheme="dark")
    page.wait_for_function(f"light => {STROKE} !== light", arg=light)
    boxes = page.locator(".chart").count()
    assert page.locator("canvas").count() < boxes
    assert page.pdf().count(b"/Subtype /Image") >= boxes
