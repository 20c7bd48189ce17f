"""Text, as the notebooks and transformer.py use it. This loads neither C nor matplotlib."""

from qapla.analysis.klingon import parses as parses
from qapla.analysis.klingon import syllable_count as syllable_count
from qapla.data.text import KLINGON_NOTICE as KLINGON_NOTICE
from qapla.data.text import clean_text as clean_text
from qapla.data.text import load_corpus as load_corpus
from qapla.data.text.boqwi import extract_sentences as extract_sentences
