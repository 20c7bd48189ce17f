"""Adding text to a corpus that a model has learned, so that it goes on learning both."""

from dataclasses import replace
from fractions import Fraction

from qapla.data.text.corpus import Corpus
from qapla.data.text.files import check_size
from qapla.data.text.sentences import cut_long_lines, without_punctuation
from qapla.data.text.split import MIN_LINES, Shares, join_lines


def new_text(earlier: Corpus, text: str, shares: Shares) -> tuple[str, Shares]:
    """What `earlier` lacks of `text`, and its shares: a few lines all go to training.

    What `earlier` has must stay in its part, or the model would be evaluated on what it learned.
    """
    parts = earlier.train, earlier.validation, earlier.test
    if earlier.is_stream:
        before, found, after = text.partition(earlier.train)
        after = after.removeprefix(earlier.validation).removeprefix(earlier.test)
        return before + after if found else text, shares
    known = set(map(without_punctuation, "".join(parts).split("\n")))
    lines, _ = cut_long_lines([line for line in text[:-1].split("\n") if line not in known])
    new = {line: key for line in lines if (key := without_punctuation(line)) not in known}
    is_enough = len(set(new.values())) >= MIN_LINES
    return join_lines(new), shares if is_enough else Shares(Fraction(0), Fraction(0))


def extended(earlier: Corpus, added: Corpus) -> Corpus:
    """Each part of `added` joins that part of `earlier`."""

    def joined(part: str) -> str:
        old, new = getattr(earlier, part), getattr(added, part)
        # The same held-out file may be named again.
        return str(old if part in added.own_parts and new in old else old + new)

    train, validation, test = map(joined, ("train", "validation", "test"))
    if (train, validation, test) == (earlier.train, earlier.validation, earlier.test):
        return replace(earlier, notes=(f"it has all of {added.name} already",))
    check_size(len((train + validation + test).encode()), "The earlier text with the new one")
    return replace(
        added,
        name=f"{earlier.name}+{added.name}",
        train=train if added.is_stream else join_lines(train.split("\n")[:-1]),
        validation=validation,
        test=test,
        extra=earlier.extra,
        notes=(*added.notes, f"characters added to the training text: {len(added.train):,}"),
    )
