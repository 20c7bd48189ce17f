"""Tables and paragraphs whose text stays text: in a notebook, the report, a terminal or a CSV."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from markupsafe import Markup, escape
from tabulate import tabulate

from qapla.progress import printable

MISSING = "\N{EN DASH}"
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


@dataclass(frozen=True, repr=False)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    verbatim: Sequence[int] = ()  # Columns of corpus text, set in a font that tells I from l.

    def __html__(self) -> str:
        head = "".join(_cell("th", name, False) for name in self.header)
        body = "".join(
            f"<tr>{''.join(_cell('td', c, i in self.verbatim) for i, c in enumerate(row))}</tr>\n"
            for row in self.rows
        )
        return f"<table>\n<thead><tr>{head}</tr></thead>\n<tbody>\n{body}</tbody></table>"

    def _repr_html_(self) -> str:
        return _without_mathematics(self.__html__())

    def __repr__(self) -> str:
        lines = [list(map(printable, line)) for line in (self.header, *self.rows)]
        return tabulate(lines, tablefmt="plain", disable_numparse=True, preserve_whitespace=True)


@dataclass(frozen=True, repr=False)
class Paragraph:
    """Computed prose for a notebook: it wraps, which printed text does not."""

    text: str

    def __html__(self) -> str:
        return f"<p>{escape(repr(self))}</p>"

    def _repr_html_(self) -> str:
        return _without_mathematics(self.__html__())

    def __repr__(self) -> str:
        return printable(self.text)


class Heading(Paragraph):
    def __html__(self) -> str:
        return f"<h2>{escape(self.text)}</h2>"


class Finding(Paragraph):
    """A result, which the report sets off from the explanations around it."""

    def __html__(self) -> str:
        return f'<p class="verdict">{escape(repr(self))}</p>'


def _without_mathematics(html: str) -> str:
    """In elements of their own, dollars and backslashes never start a formula in a notebook."""
    return re.sub(r"[$\\]", r"<span>\g<0></span>", html)


def _cell(tag: str, text: str, is_verbatim: bool) -> str:
    content = escape(printable(text))
    if is_verbatim:
        layout = Markup(' style="white-space: pre-wrap"' if "\n" in text else "")
        content = Markup('<samp dir="auto"{}>{}</samp>').format(layout, content)
    return f'<{tag} style="text-align: left">{content}</{tag}>'


def number(value: float | None, form: str = ".3f") -> str:
    return MISSING if value is None else format(value, form)


def percent(part: int, whole: int) -> str:
    return f"{100 * part / whole:.1f}%" if whole else MISSING


def table_to_csv(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """A table whose text a spreadsheet shows and never evaluates."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(header)
    writer.writerows([_inert(cell) for cell in row] for row in rows)
    return text.getvalue()


def _inert(cell: object) -> object:
    if not isinstance(cell, str):
        return cell
    return printable("'" + cell if cell.startswith(_FORMULA_STARTS) else cell)
