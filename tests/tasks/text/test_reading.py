"""A text reads the same however it was saved, or is refused with the cause and the fix."""

import codecs
import random
import tracemalloc
import unicodedata

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from qapla.decoding import MAX_TEXT_BYTES, normalise_characters, normalise_layout
from qapla.errors import QaplaError
from qapla.tasks.text.alphabet import Alphabet
from qapla.tasks.text.cleaning import read_clean_text, read_prompt, read_scored_text

TEXT = "Buorre beaivi, čáppa eatnama.\nQapla' 'ej \"jiekŋa\"...\nπ 𐐷 ñuqa\n"

SAVED = {
    "utf-8 with a mark": (TEXT.encode("utf-8-sig"), "byte-order mark"),
    "utf-16 le": (codecs.BOM_UTF16_LE + TEXT.encode("utf-16-le"), "UTF-16"),
    "utf-16 be": (codecs.BOM_UTF16_BE + TEXT.encode("utf-16-be"), "UTF-16"),
    "utf-16 le unmarked": (TEXT.encode("utf-16-le"), "UTF-16-LE"),
    "utf-16 be unmarked": (TEXT.encode("utf-16-be"), "UTF-16-BE"),
    "utf-32": (TEXT.encode("utf-32"), "UTF-32"),
    "crlf": (TEXT.replace("\n", "\r\n").encode(), "line endings made newlines: 3"),
    "cr": (TEXT.replace("\n", "\r").encode(), "line endings made newlines: 3"),
    "paragraph separator": (TEXT.replace("\n", "\u2029").encode(), "line endings"),
    "no final newline": (TEXT[:-1].encode(), "final newline"),
    "blank lines": (("\n" + TEXT.replace("\n", "\n\n")).encode(), "blank lines removed: 4"),
    "trailing spaces": (TEXT.replace("\n", " \t\n ").encode(), "trailing spaces"),
    "non-breaking spaces": (TEXT.replace(" ", "\xa0").encode(), "non-breaking"),
    "decomposed": (unicodedata.normalize("NFD", TEXT).encode(), "NFC"),
    "curly apostrophes": (TEXT.replace("' '", "’ ‘").encode(), "apostrophes made straight: 2"),
    "curly quotes": (TEXT.replace('"j', "“j").replace('"', "”").encode(), "quotation marks"),
    "ellipsis": (TEXT.replace("...", "…").encode(), "ellipses"),
    "soft hyphen": (TEXT.replace("eat", "eat\xad").encode(), "invisible"),
    "joined files": (TEXT.replace("\nQ", "\n\ufeffQ").encode(), "invisible"),
    "colour codes": (TEXT.replace("ej", "\x1b[1;31mej\x1b[0m").encode(), "colour codes"),
    "arabic letter mark": (TEXT.replace("ej", "\u061cej").encode(), "invisible"),
    "zero byte": (TEXT.replace(" 'ej", " \0'ej").encode(), "control characters removed: 1"),
    "zeroed block": (TEXT.replace("Q", "\0" * 512 + "Q").encode(), "removed: 512"),
    "dos end of file": (TEXT.encode() + b"\x1a", "control"),
}


def read_text(path, encoding=None):
    return read_clean_text(path, encoding=encoding).text


def normalise(text):
    notes = []
    return normalise_layout(normalise_characters(text, notes), notes), notes


@pytest.fixture
def saved(tmp_path):
    def save(data):
        path = tmp_path / "mi téxto.txt"
        path.write_bytes(data)
        return path

    return save


@pytest.mark.parametrize("form", SAVED)
def test_every_form_gives_the_same_text_and_says_what_changed(form, saved):
    data, note = SAVED[form]
    text, notes = read_clean_text(saved(data))
    assert text == TEXT
    assert any(note in line for line in notes)


def test_clean_text_needs_no_notes(saved):
    assert read_clean_text(saved(TEXT.encode())) == (TEXT, ())


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
@pytest.mark.parametrize(
    "line",
    [
        "Сімʼя шукає мʼяч.",
        "猫が窓の外を見ている。",
        "*p++=~c^d[i];",
        "Kʼopʼ tsʼi chʼa kʼa.",
    ],
)
def test_unmarked_unicode_in_any_script(line, encoding, saved):
    text = f"{line}\n" * 6
    assert read_text(saved(text.encode(encoding))) == text


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
@pytest.mark.parametrize(
    "line", ["\uf8d0\uf8dc \uf8e4\uf8d4.", "🎉 😀", "แมวอยู่ไหน" * 20, "猫が窓の外を見ている。" * 20]
)
def test_unmarked_unicode_that_is_hard_to_tell_is_never_misread(line, encoding, saved):
    text = f"{line}\n" * 6
    path = saved(text.encode(encoding))
    assert read_text(path, encoding) == text
    try:
        assert read_text(path) == text
    except QaplaError as refusal:
        assert "--encoding" in str(refusal)


@pytest.mark.parametrize("padding", ["", "\n", "\0", "\0\0", "\0a\0", "\0ab\0", "\0" * 512])
@pytest.mark.parametrize(
    ("line", "encoding"),
    [
        ("Où est le café ?", "cp1252"),
        ("Где кошка?", "cp1251"),
        ("猫在哪里。", "gbk"),
        ("猫です。", "sjis"),
    ],
)
def test_no_legacy_text_passes_for_utf16(line, encoding, padding, saved, request):
    if (encoding, padding) == ("sjis", "\0ab\0"):
        request.applymarker(
            pytest.mark.xfail(reason="two zeros in 40 bytes fool chardet", strict=True)
        )
    with pytest.raises(QaplaError, match="--encoding"):
        read_text(saved((f"{line}\n" * 4 + padding).encode(encoding)))


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_colour_codes_do_not_hide_the_byte_order(encoding, saved):
    text = "the cook sells the boat.\n" * 20
    assert read_text(saved(f"\x1b[31m{text}\x1b[0m".encode(encoding))) == text


def test_a_log_full_of_colour_is_not_taken_for_binary(saved):
    assert read_text(saved(b"\x1b[32mok\x1b[0m one\n" * 50)) == "ok one\n" * 50


def test_a_byte_order_mark_overrides_the_named_encoding(saved):
    assert read_text(saved(TEXT.encode("utf-16")), "cp1252") == TEXT
    with pytest.raises(QaplaError, match=r"(?s)line 2.*damaged"):
        read_text(saved(codecs.BOM_UTF8 + b"one\ncaf\xe9\n"), "cp1252")


def test_mongolian_keeps_the_space_that_joins_a_suffix():
    mongolian = "ᠭᠡᠷ\u202fᠲᠦ 1921\u202fᠤ\n"
    assert normalise(mongolian) == (mongolian, [])
    assert normalise(mongolian + "Quoi\u202f? ᠭᠡᠷ\u202f!\n")[0] == mongolian + "Quoi ? ᠭᠡᠷ !\n"
    assert read_prompt("ᠭᠡᠷ\u202f", Alphabet(tuple("\n ᠭᠡᠷ\u202f"))).text == "ᠭᠡᠷ\u202f"
    assert read_prompt("ᠭ\u202fᠡ", Alphabet(tuple("\n ᠭᠡ"))).text == "ᠭ ᠡ"


def test_letters_that_look_like_noise_are_kept():
    text = "Hawaiʻi mʼa می\u200cخواهم qQ\n"
    assert normalise(text) == (text, [])


def test_a_legacy_encoding_is_not_guessed(saved):
    path = saved("one\r\ndeux cafés d’été\r\n".encode("cp1252"))
    with pytest.raises(QaplaError, match=r"(?s)0xE9 at position 13 \(line 2\).*--encoding"):
        read_text(path)
    assert read_text(path, "cp1252") == "one\ndeux cafés d'été\n"


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (codecs.BOM_UTF8 + b" \r\n\t\n", "empty"),
        (random.Random(1).randbytes(4000), "binary"),
        (b"\x7fELF" + b"\x02\0\0\0\x01>\0@\x10" * 51, "binary"),
        (b"PK\x03\x04word/document.xml", "office document"),
        (b"{\\rtf1\\ansi nuqneH}", "RTF"),
        (TEXT.encode("utf-16")[:-1], "cut short"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_not_text_is_refused(data, cause, saved):
    with pytest.raises(QaplaError, match=cause):
        read_text(saved(data))


@pytest.mark.parametrize("encoding", ["klingon", "base64"])
def test_an_unknown_encoding_is_refused(encoding, saved):
    with pytest.raises(QaplaError, match="not a text encoding"):
        read_text(saved(b"text"), encoding)


def test_a_missing_file_and_a_folder_are_refused(tmp_path):
    with pytest.raises(QaplaError, match="no file"):
        read_text(tmp_path / "missing.txt")
    with pytest.raises(QaplaError, match="folder"):
        read_text(tmp_path)


def test_a_huge_file_is_refused_unread(saved):
    path = saved(b"")
    with path.open("wb") as file:
        file.truncate(100 << 20)
    tracemalloc.start()
    with pytest.raises(QaplaError, match=r"100\.0 MiB.*4 MiB"):
        read_text(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1 << 20


def test_the_limit_is_on_the_text_and_not_on_how_it_was_saved(saved):
    text = "a" * MAX_TEXT_BYTES
    assert read_text(saved(text.encode("utf-16"))) == text + "\n"
    with pytest.raises(QaplaError, match="too large"):
        read_text(saved(text.encode() + b"a"))


def test_prompts_are_read_like_files_but_keep_their_ends():
    alphabet = Alphabet(tuple("\n 'Qalpč"))
    assert read_prompt(" Qapla’\xa0c\u030c ", alphabet).text == "Qapla' č "
    assert read_prompt("Qapla'\r\n", alphabet).text == "Qapla'\n"
    assert read_prompt(" Qa\r\n\r\n", alphabet, is_stream=True).text == " Qa\n\n"
    assert read_prompt("", alphabet).text == ""
    with pytest.raises(QaplaError, match=r"prompt has 'ŋ' \(U\+014B LATIN SMALL LETTER ENG\)"):
        read_prompt("Qaŋ", alphabet)


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_scoring_leaves_out_unknown_characters_and_names_their_lines_as_saved(end, saved):
    path = saved(end.join(["ab", "", "a\fb", " ", "abe\u0301", "ba", "xax"]).encode())
    text, notes, skipped = read_scored_text(path, Alphabet(tuple("\nabe")))
    assert (text, skipped) == ("ab\na\nb\nab\nba\na\n", 3)
    assert "left out 3 of 18" in notes[-1] and "'é'" in notes[-1]
    assert notes[-1].endswith("on lines 5, 7")


@pytest.mark.parametrize("text", ["xy", "ab\n" + "axb\n" * 30])
def test_a_file_that_is_largely_unknown_is_not_scored(text, saved):
    with pytest.raises(QaplaError, match=r"alphabet lacks \d+ of .*'x'"):
        read_scored_text(saved(text.encode()), Alphabet(tuple("\nab")))


def test_a_fold_symbol_stands_for_unknown_characters(saved):
    text, notes, skipped = read_scored_text(saved(b"ab\nax\n"), Alphabet(tuple("\nab\ufffd")))
    assert (text, skipped) == ("ab\na\ufffd\n", 0)
    assert notes[-1].endswith("fold symbol: 1")


@seed(1701)
@settings(database=None, deadline=None)
@given(
    st.text(st.sampled_from("ac\u030c\u0301 \t\r\n\x1a\xa0\xad\u2000\u2028’…") | st.characters())
)
def test_normalising_gives_tidy_lines_and_nothing_left_to_do(raw):
    text, _ = normalise(raw + "\n")
    assert text == "".join(line.strip() + "\n" for line in text.splitlines() if line.strip())
    assert normalise(text) == (text, [])


@seed(1701)
@settings(database=None, deadline=None)
@given(st.sampled_from([b"", codecs.BOM_UTF16_LE, codecs.BOM_UTF8]), st.binary())
def test_any_bytes_are_read_or_refused_with_a_message(tmp_path_factory, mark, data):
    path = tmp_path_factory.getbasetemp() / "any.txt"
    path.write_bytes(mark + data)
    try:
        assert read_text(path).endswith("\n")
    except QaplaError as error:
        assert "any.txt" in str(error)
