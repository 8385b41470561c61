"""Tells free text from categories."""

from typing import Any

import numpy as np

from stockade.data.dates import holds_dates
from stockade.data.table import holds_text, is_missing, name_words, spread_sample
from stockade.data.wording import word_set

_TEXT_NAMES = word_set("text message body subject content sms comment review description")
_MOST_CATEGORIES = 50
_FIRST_UNSPACED_SCRIPT = "\u2e80"


def is_free_text(column: Any) -> bool:
    """Whether a series holds sentences, and not a few recurring categories. Its name counts too."""
    if not holds_text(column):
        return False
    sample = [str(cell) for cell in spread_sample(column) if not is_missing(cell)]
    if not sample or holds_dates(sample):
        return False
    words = np.mean([_word_count(text[:500]) for text in sample])
    if _TEXT_NAMES.intersection(name_words(str(column.name))[-1:]):
        return bool(words >= 1.5)
    return bool(words >= 3 and len(set(sample)) > min(len(sample) / 4, _MOST_CATEGORIES))


def _word_count(text: str) -> float:
    """Scripts that leave no spaces between words get one word for every two characters."""
    words = sum(any(map(str.isalpha, word)) for word in text.split())
    return max(words, sum(character >= _FIRST_UNSPACED_SCRIPT for character in text) / 2)
