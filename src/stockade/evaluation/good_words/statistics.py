"""What an attacker learns about words from a collection of mail."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from stockade._util.arrays import Bools
from stockade.threat.text.tokenizer import Tokenizer

POOL = 1000


@dataclass(frozen=True)
class WordStatistics:
    """Words in order: most `frequent` in ham, most `indicative` of ham, and most `spammy`."""

    frequent: list[str]
    indicative: list[str]
    spammy: list[str]

    @classmethod
    def of(
        cls, texts: Sequence[str], is_malicious: Bools, tokenizer: Tokenizer
    ) -> "WordStatistics":
        ham: Counter[str] = Counter()
        spam: Counter[str] = Counter()
        for text, is_spam in zip(texts, is_malicious.tolist(), strict=True):
            (spam if is_spam else ham).update(set(tokenizer(text)))
        # Sorted, so that ties do not depend on how strings happen to hash.
        words = sorted(word for word in ham.keys() | spam.keys() if tokenizer(word) == [word])
        in_ham, in_spam = (np.array([seen[word] for word in words]) for seen in (ham, spam))
        # Smoothing keeps a word seen once from outranking one that is common in ham alone.
        odds = (in_ham + 1) / (in_spam + 1)
        leans_to_ham = in_ham * is_malicious.sum() > in_spam * (~is_malicious).sum()

        def ranked(merit: np.ndarray, kept: Bools) -> list[str]:
            return [words[at] for at in np.argsort(-merit, kind="stable") if kept[at]]

        return cls(
            ranked(in_ham, in_ham > 0), ranked(odds, leans_to_ham), ranked(-odds, ~leans_to_ham)
        )


def drawn_for_each(
    words: Sequence[str], count: int, messages: int, random: np.random.Generator
) -> list[list[str]]:
    """For each message, its own draw from the first thousand words."""
    pool = np.array(words[:POOL], dtype=object)
    return [random.permutation(pool)[:count].tolist() for _ in range(messages)]
