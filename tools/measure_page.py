"""Measures the page for docs/browser.md, and renews its picture.

python -m tools.measure_page [TEXT]

With a text, it also counts how often a typo makes a word of the text's last fifth more surprising.
"""

import random
import re
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import Browser
from tabulate import tabulate

import qapla
from qapla.bench.standins import finished_run
from qapla.browser.contents import OFFERED
from qapla.model.presets import PRESETS
from qapla.tasks.text.cleaning import read_clean_text
from qapla.tasks.text.klingon import klingon_corpus
from tools.chromium import Tab, chromium

_PICTURE = Path(__file__).resolve().parents[1] / "docs/images/page.png"
_REPEATS, _WORDS = 3, 150
_WATCH_FRAMES = """() => {
    window.longestGap = 0;
    const watch = (last) => requestAnimationFrame((now) => {
        longestGap = Math.max(longestGap, now - (last ?? now));
        watch(now);
    });
    watch();
}"""


def time_preset(browser: Browser, file: Path, name: str) -> tuple[float, float, float]:
    """The firmware's seconds in the tab and on the virtual board, and the longest frame in ms."""
    tab = Tab(browser, file)
    tab.page.evaluate(_WATCH_FRAMES)
    tab.train(name)
    seconds = float(re.findall(r"([\d.]+) s\b", tab.page.inner_text("#figures"))[0])
    gap = tab.page.evaluate("longestGap")
    if "to the bit" not in tab.page.inner_text("#bits p"):
        raise SystemExit(f"The page's {name} does not end with the host's weights.")
    tab.page.close()
    corpus = klingon_corpus()
    return seconds, finished_run("virtual", corpus.fit(PRESETS[name]), corpus).seconds, gap


def count_typos(browser: Browser, file: Path, text: Path) -> str:
    lines = read_clean_text(text).text.splitlines()
    learned, unseen = lines[: len(lines) * 4 // 5], lines[len(lines) * 4 // 5 :]
    tab, chance = Tab(browser, file), random.Random(0)
    tab.page.fill("#pasted", "\n".join(learned))
    tab.train("blend")
    letters = re.findall(r"[^\W\d_]", "".join(learned))
    words = sorted(set(re.findall(r"[^\W\d_]{4,}", " ".join(unseen))))

    def surprises(word: str) -> list[float]:
        tab.type(f"{word} ")
        return [bits for bits in tab.surprises() if bits is not None]

    worse = darker = 0
    for word in chance.sample(words, _WORDS):
        at = chance.randrange(1, len(word))
        right, wrong = surprises(word), surprises(word[:at] + chance.choice(letters) + word[at:])
        worse += sum(wrong) / len(wrong) > sum(right) / len(right)
        darker += max(wrong) > max(right)
    return (
        f"Of {_WORDS} typos, {worse} raise the bits per character, and {darker} the darkest shade."
    )


def take_picture(browser: Browser, file: Path) -> None:
    """Of the display, the curve and the typing alone."""
    tab = Tab(browser, file, width=900)
    tab.train("quick")
    tab.type("tlhIngan Hol vIjagtlh 'ej Daya")
    hidden = "header, footer, h2, #order, table, dl, section > p, #continue"
    tab.page.add_style_tag(content=f"{hidden} {{ display: none }}")
    tab.page.locator("#line").blur()
    tab.page.locator("main").screenshot(path=_PICTURE)


def main(texts: list[str]) -> None:
    with tempfile.TemporaryDirectory() as folder, chromium() as browser:
        file = qapla.page(Path(folder, "page.html"))
        print(f"Chromium {browser.version}; the page has {file.stat().st_size:,} bytes")
        rows = []
        for name in OFFERED:
            times = (time_preset(browser, file, name) for _ in range(_REPEATS))
            tab, virtual, gaps = zip(*times, strict=True)
            rows.append((name, min(tab), min(virtual), round(max(gaps))))
        headers = ("Recipe", "In the tab, s", "Virtual board, s", "Longest wait for a frame, ms")
        print(tabulate(rows, headers, "github", floatfmt=".2f"))
        for text in texts:
            print(count_typos(browser, file, Path(text)))
        take_picture(browser, file)


if __name__ == "__main__":
    main(sys.argv[1:])
