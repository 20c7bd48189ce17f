"""A notebook has no command line, so advice in one names keywords."""

import ast
import re
from pathlib import Path

import pytest

import qapla
from qapla.options import as_keywords

PACKAGE = Path(qapla.__file__).parent
COMMAND = re.compile(r"`[^`]*`|\b(?:qapla \w+|pip install) --.*")


@pytest.mark.parametrize(
    ("advice", "expected"),
    [
        ("Pass --fold-rare, or --out.", "Pass `fold_rare = True`, or `out`."),
        ("Give --rate 0.25 or --steps 200.", "Give `rate = 0.25` or `steps = 200`."),
        ("Use --split stream.", 'Use `split = "stream"`.'),
        ("Use --board /dev/cu.usbmodem11.", 'Use `board = "/dev/cu.usbmodem11"`.'),
        ("Use --column '10 cm'.", "Use `column = '10 cm'`."),
        ("--set gives none; try --set width=64.", '`set` gives none; try `set = "width=64"`.'),
        ("Run `qapla train --resume` on a--out.", "Run `qapla train --resume` on a--out."),
    ],
)
def test_a_flag_becomes_its_keyword_and_a_whole_command_stays(advice, expected):
    assert as_keywords(advice) == expected


def messages(tree):
    """The text of all that is raised or said, with 1 for each computed part."""
    for node in ast.walk(tree):
        match node:
            case ast.Raise() | ast.Call(func=ast.Name(id="say")):
                for part in ast.walk(node):
                    if isinstance(part, ast.JoinedStr):
                        words = (v.value if isinstance(v, ast.Constant) else 1 for v in part.values)
                        yield "".join(map(str, words))
                        part.values = []
                    elif isinstance(part, ast.Constant) and isinstance(part.value, str):
                        yield part.value


def test_no_message_of_the_package_keeps_a_flag_or_its_metavar():
    left = [
        (path.name, message)
        for path in PACKAGE.rglob("*.py")
        if not path.relative_to(PACKAGE).parts[0].startswith("cli")
        for message in messages(ast.parse(path.read_bytes()))
        if re.search(r"(?<![\w-])--[a-z]", COMMAND.sub("", as_keywords(message)))
        or re.search(r"--[a-z-]+ [A-Z]{3,}\b", COMMAND.sub("", message))
    ]
    assert left == []
