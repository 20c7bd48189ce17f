"""Drives the page in the system's Chromium, for its tests and its benchmark."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import Browser, Page, sync_playwright

from qapla.errors import QaplaError

_PATIENCE_MS = 180_000


@contextmanager
def chromium() -> Iterator[Browser]:
    if not (program := shutil.which("chromium")):
        raise QaplaError("This needs the program `chromium`.")
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=program) as it:
        yield it


class Tab:
    """The page, opened from disk with no network."""

    def __init__(self, browser: Browser, file: Path, width: int = 1100) -> None:
        self.page: Page = browser.new_page(viewport={"width": width, "height": 800}, offline=True)
        self.page.set_default_timeout(_PATIENCE_MS)
        self.errors: list[str] = []
        self.requests: list[str] = []
        self.page.on("pageerror", lambda error: self.errors.append(error.message))
        self.page.on("console", lambda message: self.errors.append(message.text))
        self.page.context.on("request", lambda request: self.requests.append(request.url))
        self.page.goto(file.as_uri())

    def start(self, preset: str | None = None, seed: int | None = None) -> None:
        if preset:
            self.page.select_option("#preset", preset)
        if seed is not None:
            self.page.fill("#seed", str(seed))
        self.page.click("#start")
        self.page.wait_for_selector("#order:not([aria-busy=true])")

    def finish(self) -> None:
        self.page.wait_for_selector("#run-status a, #run-status.problem, #text-status.problem")

    def train(self, preset: str | None = None, seed: int | None = None) -> None:
        self.start(preset, seed)
        self.finish()

    def type(self, line: str) -> None:
        self.page.fill("#line", line)
        self.page.wait_for_selector("#predictions[aria-busy=false]")

    def surprises(self) -> list[float | None]:
        """The bits of each shaded character, or None for one that the model lacks."""
        titles = self.page.locator("#shaded span").evaluate_all("all => all.map(one => one.title)")
        return [float(title.split()[0]) if title else None for title in titles]
