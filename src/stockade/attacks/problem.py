"""What every attack is given."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real
from typing import Any

from stockade.arrays import Bools, Floats, Ints
from stockade.detectors.detector import Detector
from stockade.detectors.linear import feature_steps
from stockade.detectors.tracing import Trace
from stockade.detectors.vectorizers import guessed_lexicon
from stockade.errors import InputError
from stockade.threat.edits import Edits
from stockade.threat.inference import resolve
from stockade.threat.model import ThreatModel
from stockade.threat.space import Space
from stockade.threat.tables import as_container, table_of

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

    def __post_init__(self) -> None:
        for name, value in (("budget", self.budget), ("effort", self.effort)):
            if not (isinstance(value, Real) and 0 <= value < math.inf):
                raise InputError(f"the {name} must be a finite number, 0 or more, not {value!r}")


def survey(
    detector: Detector, X: Any, threat: ThreatModel | None, reference: Any = None
) -> tuple[Trace, Space]:
    """Look at how the model reads `X`, and lay out what an attacker may do to it."""
    threat = ThreatModel() if threat is None else threat
    if not isinstance(threat, ThreatModel):
        raise InputError(f"threat must be a ThreatModel, not {type(threat).__name__}")
    width = X.shape[1] if len(getattr(X, "shape", ())) == 2 else 1
    trace = Trace(feature_steps(detector), width)

    is_text = dict.fromkeys(trace.encoded, False)
    is_text |= {column: True for column in trace.vectorizers if column is not None}
    table = table_of(X, is_text)

    lexicons = dict(trace.lexicons)
    for column in table.texts.keys() - lexicons.keys():
        readers = [*trace.vectorizers.get(column, ()), *trace.vectorizers.get(None, ())]
        lexicons[column] = guessed_lexicon(table.texts[column], readers)
    seen = table if reference is None else table.alike(as_container(reference))
    return trace, Space(table, threat, resolve(threat, table, trace.encoded, seen), lexicons)
