"""Which of two labels is the malicious one."""

import unicodedata
from collections.abc import Iterable
from typing import Any

from stockade._util.errors import InputError
from stockade._util.formatting import shortened, word_set

YES = word_set("1 true yes y t")
_MALICIOUS = YES | word_set(
    "spam junk fraud fraudulent scam phishing phish malicious malware mal attack abuse bad positive"
)
_BENIGN = word_set(
    "0 false no n f ham legit legitimate genuine benign ben goodware clean normal safe good ok "
    "negative"
)
_NEGATIONS = ("not ", "not_", "not-", "non ", "non_", "non-", "no ", "no_", "not", "non")
_LISTED = 10


def spelling(label: Any) -> str:
    """One spelling for every way to write a label: `SPAM ` and `spam`, `1.0` and `1`."""
    text = unicodedata.normalize("NFKC", str(label)).strip().casefold()
    try:
        number = float(text)
    except ValueError:
        return text
    return str(int(number)) if number.is_integer() else text


def meaning(label: Any) -> bool | None:
    """True if the label plainly says malicious, False if benign, None if it says neither."""
    text = spelling(label)
    if text in _MALICIOUS:
        return True
    negated = any(text.removeprefix(negation) in _MALICIOUS for negation in _NEGATIONS)
    return False if negated or text in _BENIGN else None


def malicious_label(labels: Iterable[Any], malicious: Any = None) -> Any:
    """Pick the malicious one of exactly two distinct labels, as it is written among them."""
    distinct = list(dict.fromkeys(labels))
    listed = ", ".join(map(shortened, sorted(map(str, distinct))[:_LISTED]))
    if len(distinct) != 2:
        more = ", ..." if len(distinct) > _LISTED else ""
        found = "only one class" if len(distinct) == 1 else f"{len(distinct)} classes"
        raise InputError(f"found {found} ({listed}{more}); two are needed, malicious and benign")
    if malicious is None:
        if {meaning(label) for label in distinct} != {True, False}:
            raise InputError(
                f"cannot tell which of the labels {listed} is malicious; "
                "name it with --malicious (in Python, malicious=)"
            )
        return next(label for label in distinct if meaning(label))
    for label in distinct:
        if label == malicious or spelling(label) == spelling(malicious):
            return label
    raise InputError(f"the malicious label {malicious} is not one of the labels: {listed}")
