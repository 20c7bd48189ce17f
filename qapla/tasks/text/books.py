"""E-books: lines wrapped to a width, between Project Gutenberg's header and its licence."""

import itertools

import regex

from qapla.tasks.text.split import UNSPACED, ends_sentence, sentences

_MARKER = r"^[ \t]*\*\*\* ?%s OF TH(E|IS) PROJECT GUTENBERG[^*]{0,300}\**\s*"
_START = regex.compile("(?im)" + _MARKER % "START")
_END = regex.compile("(?im)" + _MARKER % "END" + "|^End of (the |this )?Project Gutenberg")
_WIDTHS = range(20, 133)
_SAMPLE = 2000
_FIRST_WORD = regex.compile(rf"{UNSPACED}|[^ ]*")
# Korean is wide but has spaces. Tibetan and Ethiopic have signs of their own between words.
_NO_SPACE_BETWEEN = regex.compile(
    rf"(?:\w\p{{Pd}}+|[\u0f0b\u1361])\n"
    rf"|(?:{UNSPACED}|\p{{ea=W}}|\p{{ea=F}})(?<!\p{{Hangul}})\n(?!\p{{ASCII}})"
)


def book_notes(text: str, *, is_stream: bool) -> list[str]:
    """What `unwrap_book` would repair. Wrapped lines do a stream no harm."""
    notes = []
    story = _story(text)
    if story != text:
        notes.append("Project Gutenberg's header and licence are taken as text; --unwrap cuts them")
    if not is_stream and (width := _wrapping_width(_lines(story))):
        notes.append(
            f"the lines seem wrapped at about {width} columns, so pieces of sentences are "
            "shuffled; --unwrap joins them, and --split stream keeps their order"
        )
    return notes


def unwrap_book(text: str, notes: list[str]) -> str:
    """The story alone, a paragraph a line. Verse and other unwrapped text keep their lines."""
    story = _story(text)
    if story != text:
        notes.append("removed Project Gutenberg's header and licence")
    lines = _lines(story)
    width = _wrapping_width(lines)
    if not width:
        notes.append("found no wrapped lines to join")
        return story
    joints = [_joint(line, after, width) for line, after in itertools.pairwise(lines)]
    notes.append(f"wrapped lines joined: {len(joints) - joints.count(chr(10)):,}")
    return "".join(line + joint for line, joint in zip(lines, [*joints, ""], strict=True))


def _story(text: str) -> str:
    if start := _START.search(text):
        text = text[start.end() :]
    if end := _END.search(text):
        text = text[: end.start()].rstrip() + "\n"
    return text


def _lines(text: str) -> list[str]:
    return [line.strip(" \t") for line in text.split("\n")]


def _wrapping_width(lines: list[str]) -> int | None:
    """Wrapped prose has full lines that break off sentences. So have tables and some verse, but
    there no sentence ends in mid-line, and no paragraph is filled to the last word that fits.
    """
    stride = 1 + len(lines) // _SAMPLE
    pairs = [
        pair for pair in itertools.islice(itertools.pairwise(lines), 0, None, stride) if pair[0]
    ]
    if len(pairs) < 5:
        return None
    width = sorted(len(line) for line, _ in pairs)[len(pairs) * 9 // 10]
    inner = [pair for pair in pairs if pair[1]]
    broken = [pair for pair in inner if _is_full(*pair, width) and not ends_sentence(pair[0])]
    reads_as_prose = (
        sum(not after[0].istitle() for _, after in broken) > len(pairs) / 3
        and sum(len(sentences(line)) > 1 for line, _ in pairs) > len(pairs) / 20
    )
    filled = sum(_with_next_word(*pair) > width for pair in broken)
    has_filled_paragraphs = len(pairs) - len(inner) > 2 and filled > max(5, 0.8 * len(inner))
    return width if (reads_as_prose or has_filled_paragraphs) and width in _WIDTHS else None


def _with_next_word(line: str, after: str) -> int:
    word = _FIRST_WORD.match(after)
    return len(line) + 1 + (len(word[0]) if word else 0)


def _is_full(line: str, after: str, width: int) -> bool:
    """Whether the next line's first word would hardly have fitted. People wrap unevenly."""
    return bool(line and after) and _with_next_word(line, after) > 0.8 * width


def _joint(line: str, after: str, width: int) -> str:
    if not _is_full(line, after, width):
        return "\n"
    return "" if _NO_SPACE_BETWEEN.search(f"{line[-3:]}\n{after[0]}") else " "
