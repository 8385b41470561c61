"""What each kind of text edit provides."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from stockade._util.arrays import Bools
from stockade.threat.text.lexicon import Lexicon

# Where a stretch of text starts and ends, and what is written in its place.
Respelling = tuple[int, int, str]


class TextEdit:
    """One thing that an attacker can do with a word of a lexicon.

    Attributes
    ----------
    name
        Its key under `[words]` in a threat model, and its action in results.
    label
        The heading under which a report lists its words.
    appends
        Whether it writes the word into the text, as often as it is paid for. Otherwise it acts
        once, wherever the text has the word.
    variants
        In how many ways it can be made, such as places or spellings. All have one name and price,
        and a proof must hold for them all. An instance makes the edit in one `variant`.
    finer_variants
        How many more follow, for solvers that can weigh them without asking the model.
    """

    name: ClassVar[str]
    label: ClassVar[str]
    appends: ClassVar[bool] = False
    variants: ClassVar[int] = 1
    finer_variants: ClassVar[int] = 0

    def __init__(self, lexicon: Lexicon, variant: int = 0) -> None:
        self.lexicon, self.variant = lexicon, variant

    def applies_to(self) -> Bools:
        """For each word of the lexicon, whether the edit can be made."""
        return np.ones(len(self.lexicon), bool)

    def respellings(self, text: str, words: Sequence[str]) -> list[Respelling]:
        """What the edit of these words changes within the text."""
        return []

    def insertions(self, words: Sequence[str]) -> dict[float, list[str]]:
        """The words that it adds, by their place: from 0 before the text to 1 after it."""
        return {}
