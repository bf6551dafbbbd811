import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.processes import find

expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def browser():
    path = find("chromium", "chromium-browser", "google-chrome")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def page(browser):
    """A tab in headless Chromium, which must end without an error in a script."""
    page = browser.new_page()
    faults, page.requested = [], []
    page.on("pageerror", lambda error: faults.append(str(error)))
    page.on("console", lambda message: "Failed to load resource" in message.text or faults.append(message.text))
    page.on("request", lambda request: page.requested.append(request.url))
    yield page
    page.close()
    assert faults == []
