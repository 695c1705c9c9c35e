"""A real Chromium. A console error, or a request to another site, fails the test."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.service import TOKEN


def pytest_addoption(parser):
    parser.addoption(
        "--require-browser", action="store_true", help="fail where a browser test would skip"
    )


@pytest.fixture(scope="session")
def browser(request):
    """One for all tests. Each tab of `visit` has its own cookies and storage."""
    with sync_playwright() as playwright:
        own = playwright.chromium.executable_path
        # The headless shell takes a fraction of the full browser's time to open a tab.
        found = map(shutil.which, ("chromium-headless-shell", own, "chromium"))
        program = next(filter(None, found), None)
        if not program:
            lacking = pytest.fail if request.config.getoption("--require-browser") else pytest.skip
            lacking("Browser: install chromium-headless-shell, or run `playwright install`")
        expect.set_options(timeout=90_000)
        yield playwright.chromium.launch(executable_path=program, args=["--disable-gpu"])


@pytest.fixture
def visit(browser):
    """Opens a tab. `page.refusals` holds the statuses of 400 and up, for a test to take out."""
    tabs, trouble = [], []

    def open_tab(url, *, signed_in=False, **options):
        page = browser.new_context(base_url=url, **options).new_page()
        page.refusals = []

        def logged(message):
            if "the server responded with a status of" in message.text:
                page.refusals.append(int(message.text.split("status of ")[1][:3]))
            elif message.type in ("error", "warning"):
                trouble.append(message.text)

        page.on("console", logged)
        page.on("pageerror", trouble.append)
        page.on("dialog", trouble.append)
        page.on("request", lambda each: each.url.startswith(url) or trouble.append(each.url))
        tabs.append(page)
        if signed_in:
            page.goto("/sign-in")
            page.get_by_label("Token").fill(TOKEN)
            page.get_by_role("button", name="Sign in").click()
            page.wait_for_url(f"{url}/")
        else:
            page.goto(url)
        return page

    yield open_tab
    for page in tabs:
        page.context.close()
    assert trouble + [status for page in tabs for status in page.refusals] == []
