import os
import shutil

import pytest
from playwright.sync_api import expect

import qapla
from tools.chromium import Tab, chromium

expect.set_options(timeout=60_000)


@pytest.fixture(scope="session")
def plain_page(tmp_path_factory):
    return qapla.page(tmp_path_factory.mktemp("page") / "a page é.html")


# Not for the session: Playwright's event loop would be in the way of the notebooks' kernels.
@pytest.fixture(scope="module")
def browser():
    if not shutil.which("chromium") and not os.environ.get("CI"):
        pytest.skip("needs Chromium")
    with chromium() as launched:
        yield launched


@pytest.fixture
def open_tab(browser, plain_page):
    """Whatever a test does in it, a page has no error and asks for nothing."""
    tabs = []

    def opened(file=plain_page, width=1100):
        tabs.append((Tab(browser, file, width), file))
        return tabs[-1][0]

    yield opened
    for tab, file in tabs:
        tab.page.close()
        assert tab.errors == []
        assert [url for url in tab.requests if not url.startswith("blob:")] == [file.as_uri()]


@pytest.fixture
def tab(open_tab):
    return open_tab()
