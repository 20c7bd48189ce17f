"""Users' text stays as it is in a table."""

from qapla.tables import Table


def test_plain_text_keeps_indentation_and_what_looks_like_a_number():
    assert repr(Table(["sample"], [["    x = 1"], ["007"]])).split("\n")[1:] == ["    x = 1", "007"]
