import os

import pytest
from example import copy_example
from playwright.sync_api import expect, sync_playwright
from run import chromium

expect.set_options(timeout=30_000)  # A busy machine must not fail a test.

OFFLINE = [
    *("--disable-background-networking", "--disable-component-update", "--disable-sync"),
    *("--disable-quic", "--disable-gpu", "--no-first-run"),
]


# Not for the whole session: Playwright keeps an event loop running, which other tests must not meet.
@pytest.fixture(scope="module")
def browser():
    if not chromium():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("no Chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium(), args=OFFLINE)


@pytest.fixture(scope="module")
def shop_site(tmp_path_factory):
    return copy_example(tmp_path_factory.mktemp("shop")).open().docs()


@pytest.fixture
def visit(browser):
    """Open a site. A script's error, a dialog or a request for anything but the page fails the test."""
    pages, faults = [], []

    def visit(site, fragment="", **options):
        address = site if isinstance(site, str) else site.as_uri()
        page = browser.new_page(**{"viewport": {"width": 1400, "height": 900}, **options})
        pages.append(page)
        page.on("pageerror", lambda failure: faults.append(failure))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda request: request.url.startswith(address) or faults.append(request.url))
        page.goto(address + fragment)
        return page

    yield visit
    for page in pages:
        page.close()
    assert faults == []
