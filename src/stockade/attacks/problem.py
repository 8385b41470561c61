"""What every attack is given."""

import math
from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

from stockade.arrays import Bools, Floats, Ints
from stockade.detectors.committees import committee_of
from stockade.detectors.detector import Detector
from stockade.detectors.filters.base import MailFilter
from stockade.detectors.linear import feature_steps
from stockade.detectors.tracing import Trace
from stockade.detectors.vectorizers import guessed_lexicon
from stockade.errors import InputError
from stockade.threat.edits import Edits
from stockade.threat.inference import resolve
from stockade.threat.model import ThreatModel
from stockade.threat.space import Space
from stockade.threat.tables import MailList, as_container, table_of
from stockade.threat.words import Lexicon

# Told the candidates that a budget bought, it says which of them got through.
Judge = Callable[[Edits, float], Bools]


@dataclass(frozen=True)
class Problem:
    """Samples to get past a detector.

    Attributes
    ----------
    scores, flagged
        The detector's answers for every sample of the space, unchanged.
    targets
        The malicious samples. The others show what limits to infer and what benign looks like.
    effort
        Multiplies every limit on counted work.
    share
        The part that these targets get of any work that all samples share.
    """

    detector: Detector
    trace: Trace
    space: Space
    scores: Floats
    flagged: Bools
    targets: Ints
    budget: float
    effort: float
    seed: int
    share: float = 1.0

    def __post_init__(self) -> None:
        for name, value in (("budget", self.budget), ("effort", self.effort)):
            if not (isinstance(value, Real) and 0 <= value < math.inf):
                raise InputError(f"the {name} must be a finite number, 0 or more, not {value!r}")

    @property
    def budgets(self) -> Any:
        return self.space.budgets(self.budget)

    def counting_afresh(self) -> "Problem":
        """For a task that reports its own queries."""
        detector = copy(self.detector)
        detector.queries = 0
        return replace(self, detector=detector)

    def decoded(self) -> "Problem":
        """With raw messages as their texts, for a surrogate to read. Edits mean the same."""
        table = self.space.table
        if not isinstance(table, MailList):
            return self
        return replace(self, space=replace(self.space, table=table_of(table.texts[0])))

    def against(self, detector: Detector, targets: Ints | None = None) -> "Problem":
        """The same samples and threat, for another model. It scores them only given `targets`."""
        trace = Trace(feature_steps(detector), self.space.table.width, self.space.lexicons)
        other = replace(self, detector=detector, trace=trace)
        if targets is None:
            return other
        scores, flagged = detector.judge(self.space.table.raw)
        return replace(other, scores=scores, flagged=flagged, targets=targets)


Descend = Callable[[Problem, Ints, Floats, Judge], bool]


def survey(
    detector: Detector, X: Any, threat: ThreatModel | None, reference: Any = None
) -> tuple[Trace, Space]:
    """Look at how the model reads `X`, and lay out what an attacker may do to it."""
    committee = committee_of(detector)
    members = [feature_steps(member) for member in committee.members] if committee else []
    trace, space = survey_steps(feature_steps(detector), X, threat, reference, members)
    if isinstance(head := detector.anatomy.head, MailFilter) and not head.ignores_case:
        as_written = guessed_lexicon(space.table.texts[0], (), lowercase=False)
        space = replace(space, lexicons={0: as_written})
    return trace, space


def survey_steps(
    steps: Sequence[Any],
    X: Any,
    threat: ThreatModel | None,
    reference: Any = None,
    members: Sequence[Sequence[Any]] = (),
) -> tuple[Trace, Space]:
    """As `survey`, from a model's transformers and those of any members."""
    threat = ThreatModel() if threat is None else threat
    if not isinstance(threat, ThreatModel):
        raise InputError(f"threat must be a ThreatModel, not {type(threat).__name__}")
    X = as_container(X)
    width = X.shape[1] if len(getattr(X, "shape", ())) == 2 else 1
    trace, *_ = traces = [Trace(it, width) for it in (steps, *members)]

    read_as_text = {column for it in traces for column in it.vectorizers if column is not None}
    encoded = {
        column: reading
        for it in traces
        for column, reading in it.encoded.items()
        if column not in read_as_text
    }
    table = table_of(X, dict.fromkeys(encoded, False) | dict.fromkeys(read_as_text, True))
    lexicons = dict(trace.lexicons)
    for column in sorted(table.texts.keys() - lexicons.keys()):
        lexicons[column] = _lexicon(traces, column, table.texts[column])
    seen = table if reference is None else table.alike(reference)
    return trace, Space(table, threat, resolve(threat, table, encoded, seen), lexicons)


def _lexicon(traces: list[Trace], column: int, texts: list[str]) -> Lexicon:
    """The words of a committee's members, if they agree on what a word is; else a guess."""
    readers = [
        it for trace in traces for at in (column, None) for it in trace.vectorizers.get(at, ())
    ]
    known = [trace.lexicons[column] for trace in traces if column in trace.lexicons]
    if len(known) == len(readers) and len({it.tokenizer for it in known}) == 1:
        return Lexicon((word for it in known for word in it.words), known[0].tokenizer)
    return guessed_lexicon(texts, readers)
