"""Text, as the notebooks and transformer.py use it. This loads neither C nor matplotlib."""

from qapla.tasks.text.cleaning import clean_text as clean_text
from qapla.tasks.text.cleaning import read_prompt as read_prompt
from qapla.tasks.text.grammar import parses as parses
from qapla.tasks.text.grammar import syllable_count as syllable_count
from qapla.tasks.text.klingon import KLINGON_NOTICE as KLINGON_NOTICE
from qapla.tasks.text.klingon import extract_sentences as extract_sentences
from qapla.tasks.text.load import load_corpus as load_corpus
