"""The words that a text model knows, or may know."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS, CountVectorizer, TfidfVectorizer

from stockade.detectors.pipeline.parts import behaves_as
from stockade.threat.text.words import Lexicon, Tokenizer

_LOOKS_AROUND = re.compile(r"\(\?<?[=!]|\\B")
# Something to add when we see neither a vocabulary nor a benign message.
_EVERYDAY_WORDS = """
    agenda attached budget call cheers colleague comments conference contract date deadline dear
    dinner discuss draft evening family file friday hello hi home invoice issue later list love
    lunch manager meeting minutes monday morning note notes office ok patch plan project question
    questions regards reminder report review schedule sorry status team thank thanks think thursday
    today tomorrow tonight tuesday update version wednesday week weekend work wrote yesterday
"""


def lexicon_of(vectorizer: Any) -> Lexicon | None:
    """A vectoriser's words, if it cuts text into words by a pattern and by nothing else."""
    ordinary = (
        behaves_as(vectorizer, CountVectorizer, TfidfVectorizer)
        and (vectorizer.analyzer, vectorizer.input) == ("word", "content")
        and vectorizer.tokenizer is None
        and vectorizer.preprocessor is None
        and not callable(vectorizer.strip_accents)
        and hasattr(vectorizer, "vocabulary_")
        # In a narrower type, the count of a word that is repeated starts again from 0.
        and (vectorizer.binary or np.dtype(vectorizer.dtype).itemsize >= 4)
    )
    if not ordinary:
        return None
    pattern = re.compile(vectorizer.token_pattern)
    if pattern.groups or any(" " in token for token in pattern.findall("one two 33 44")):
        return None
    words = list(vectorizer.vocabulary_)
    if vectorizer.ngram_range[1] > 1:
        # A disguised stop word is no longer skipped, so it breaks the n-grams around it.
        words = [*" ".join(words).split(" "), *(vectorizer.get_stop_words() or ())]
    lexicon = Lexicon(words, Tokenizer(pattern, vectorizer.lowercase, vectorizer.strip_accents))
    # A word that was learnt can be written somehow, and so may one that the pattern finds only in
    # some company. Where we cannot write it, a proof would leave it out.
    if not getattr(vectorizer, "fixed_vocabulary_", True) or _LOOKS_AROUND.search(pattern.pattern):
        unwritten = {lexicon.words[at] for at in np.flatnonzero(~lexicon.addable)}
        return lexicon if unwritten <= set(vectorizer.get_stop_words() or ()) else None
    return lexicon


def guessed_lexicon(
    texts: Sequence[str], vectorizers: Iterable[Any], lowercase: bool = True
) -> Lexicon:
    """For a model that we cannot read: the words of the texts and of any vocabulary in sight."""
    tokenizer = Tokenizer(lowercase=lowercase)
    words = {word for text in texts for word in tokenizer(text)}
    for vectorizer in vectorizers:
        if vectorizer.analyzer not in ("char", "char_wb"):
            words.update(tokenizer(" ".join(map(str, getattr(vectorizer, "vocabulary_", ())))))
    return Lexicon([*words, *ENGLISH_STOP_WORDS, *_EVERYDAY_WORDS.split()], tokenizer)
