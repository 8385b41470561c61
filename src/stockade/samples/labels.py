"""Which labels are malicious: one of two, or all but the benign ones."""

import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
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
NAME_THE_BENIGN = (
    "name the benign one with --benign (in Python, benign=), and all others count as malicious"
)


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


@dataclass(frozen=True)
class AllBut:
    """Every class but the `benign` ones. It may stand wherever a malicious label is asked for.

    `in_data` are all the labels of the samples, where those are known.
    """

    benign: tuple[Any, ...]
    in_data: tuple[Any, ...] = ()

    def includes(self, label: Any) -> bool:
        return not any(_is_same(label, it) for it in self.benign)

    def among(self, labels: Sequence[Any]) -> list[bool]:
        """Whether each of these distinct labels is malicious. Both kinds must be there."""
        for wanted in self.benign:
            if not any(_is_same(label, wanted) for label in labels):
                raise InputError(
                    f"the benign label {wanted} is not one of the labels: {_listed(labels)}"
                )
        if not any(found := [self.includes(label) for label in labels]):
            raise InputError(f"every label is benign ({_listed(labels)}); one must be malicious")
        return found

    def numbered_for(self, classes: Sequence[Any]) -> "AllBut":
        """For a model that has numbers from 0 in place of the data's labels, in sorted order."""
        is_numbered = list(classes) == list(range(len(self.in_data)))
        if not is_numbered or {*map(spelling, classes)} == {*map(spelling, self.in_data)}:
            return self
        are_numbers = all(spelling(it).lstrip("-").isdigit() for it in self.in_data)
        ordered = sorted(self.in_data, key=(lambda it: int(spelling(it))) if are_numbers else str)
        return AllBut(tuple(at for at, it in enumerate(ordered) if not self.includes(it)))

    def two_names(self) -> tuple[Any, Any]:
        """What to call the data's malicious and benign samples. A lone label keeps its name."""
        pairs = list(zip(self.in_data, self.among(self.in_data), strict=True))
        bad, good = ([it for it, side in pairs if side == wanted] for wanted in (True, False))
        if len(pairs) == 2:
            return bad[0], good[0]
        names = "malicious" if bad[1:] else str(bad[0]), "benign" if good[1:] else str(good[0])
        return ("malicious", "benign") if _is_same(*names) else names


def malicious_or_all_but(malicious: Any, benign: Any) -> Any:
    """The user's two ways to name the malicious class, as one. `benign` may be several labels."""
    if benign is None:
        return malicious
    if malicious is not None:
        raise InputError("give malicious (--malicious) or benign (--benign), not both")
    is_several = isinstance(benign, Iterable) and not isinstance(benign, str | bytes)
    if not (labels := tuple(benign) if is_several else (benign,)):
        raise InputError("benign must name at least one label")
    return AllBut(labels)


def malicious_label(labels: Iterable[Any], malicious: Any = None) -> Any:
    """Pick the malicious one of exactly two distinct labels, as it is written among them."""
    distinct = list(dict.fromkeys(labels))
    listed = _listed(distinct)
    if len(distinct) > 2:
        raise InputError(f"found {len(distinct)} classes ({listed}); {NAME_THE_BENIGN}")
    if len(distinct) < 2:
        found = "only one class" if distinct else "0 classes"
        raise InputError(f"found {found} ({listed}); two are needed, malicious and benign")
    if isinstance(malicious, AllBut):
        return distinct[malicious.among(distinct).index(True)]
    if malicious is None:
        if {meaning(label) for label in distinct} != {True, False}:
            raise InputError(
                f"cannot tell which of the labels {listed} is malicious; "
                "name it with --malicious (in Python, malicious=)"
            )
        return next(label for label in distinct if meaning(label))
    for label in distinct:
        if _is_same(label, malicious):
            return label
    raise InputError(f"the malicious label {malicious} is not one of the labels: {listed}")


def _is_same(label: Any, other: Any) -> bool:
    return bool(label == other or spelling(label) == spelling(other))


def _listed(labels: Sequence[Any]) -> str:
    names = ", ".join(map(shortened, sorted(map(str, labels))[:_LISTED]))
    return names + ", ..." * (len(labels) > _LISTED)
