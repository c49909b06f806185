import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

expect.set_options(timeout=30_000)


# Playwright holds this thread's event loop while it runs, so it must end before other folders' tests begin.
@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("there is no chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser):
    """Fails the test on a script error, or on a request to any host but this one."""
    page, faults = browser.new_page(), []
    page.on("pageerror", faults.append)
    page.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message.text))
    page.on("request", lambda request: request.url.startswith("http://127.0.0.1:") or faults.append(request.url))
    yield page
    page.close()
    assert faults == []


@pytest.fixture
def visit(proxy, page):
    """Opens the dashboard as the admin, at the place that the keywords name."""

    def open_at(**route):
        place = "".join(f"&{name}={value}" for name, value in route.items())
        page.goto(f"{proxy.url}/dashboard#token={proxy.services.identities.admin_token}{place}")

    return open_at
