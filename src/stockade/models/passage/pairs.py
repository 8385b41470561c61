"""Pairs of neighbouring words, which a passage holds beside its single words.

A text's terms are its words at the even places, and between each two their pair. Of `count`
words, a pair has the key `first * count + second`. Its number is `count` plus the place of that
key among the sorted `keys`. A word or a pair that is not known is -1.
"""

import numpy as np

from stockade._util.arrays import Ints
from stockade._util.compiled import compiled

_FEWEST_USES = 3


def common_pairs(numbers: Ints, starts: Ints, count: int) -> Ints:
    """The sorted keys of the pairs that recur in these texts."""
    follows = np.ones(len(numbers) + 1, bool)
    follows[starts] = False
    is_pair = follows[1:-1] & (numbers[:-1] >= 0) & (numbers[1:] >= 0)
    keys, uses = np.unique((numbers[:-1] * count + numbers[1:])[is_pair], return_counts=True)
    return np.asarray(keys[uses >= _FEWEST_USES])


@compiled
def terms_of_texts(numbers: Ints, starts: Ints, keys: Ints, count: int) -> Ints:
    """The terms of texts that lie end to end. Each starts at twice the place of its words."""
    firsts = np.searchsorted(keys // count, np.arange(count + 1)) if len(starts) > 99 else keys[:0]
    terms = np.full(2 * len(numbers), -1)
    for text in range(len(starts) - 1):
        for at in range(starts[text], starts[text + 1]):
            word = terms[2 * at] = numbers[at]
            if word >= 0 and at + 1 < starts[text + 1] and numbers[at + 1] >= 0:
                # For many texts, it pays to know where each word's pairs lie.
                low, high = (firsts[word], firsts[word + 1]) if len(firsts) else (0, len(keys))
                key = word * count + numbers[at + 1]
                place = low + np.searchsorted(keys[low:high], key)
                if place < high and keys[place] == key:
                    terms[2 * at + 1] = count + place
    return terms


@compiled
def terms_of(words: Ints, keys: Ints, count: int) -> Ints:
    """The terms of one text."""
    return terms_of_texts(words, np.array([0, len(words)]), keys, count)
