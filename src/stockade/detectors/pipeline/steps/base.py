"""What each kind of pipeline step must say, and where it records what it finds."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from stockade.detectors.pipeline.feature_map import FeatureMap
from stockade.detectors.pipeline.parts import behaves_as
from stockade.threat.inference import Encoded
from stockade.threat.text.lexicon import Lexicon
from stockade.threat.text.restoring import Restorer


class StepFindings(ABC):
    """What the steps of a pipeline show about each raw column of a table that is `width` wide.

    Attributes
    ----------
    lexicons
        The words of each text column that goes straight into one ordinary word vectoriser.
    shared_lexicons
        If given, words are numbered as in these, so that several models share one space.
    vectorizers
        For each column that is read as text, what reads it. The key is None where the column
        cannot be told.
    restorers
        For each text column that passes through a `TextNormalizer`, what rewrites it.
    encoded
        The columns that are read as categories.
    imputed
        For each column that an imputer fills, the value that it takes for a blank.
    tabulated
        For each column that a step is known to read by trials with numbers alone, that step.
    """

    def __init__(self, width: int, shared_lexicons: Mapping[int, Lexicon] | None) -> None:
        self.width, self.shared_lexicons = width, shared_lexicons
        self.lexicons: dict[int, Lexicon] = {}
        self.vectorizers: dict[int | None, list[Any]] = defaultdict(list)
        self.restorers: dict[int, Restorer] = {}
        self.encoded: dict[int, Encoded] = {}
        self.imputed: dict[int, Any] = {}
        self.tabulated: dict[int, Any] = {}

    @abstractmethod
    def follow(self, steps: Iterable[Any], inputs: FeatureMap | None) -> FeatureMap | None:
        """The features that these steps, in order, make of `inputs`. None stands for unknown."""


class StepKind(ABC):
    """A family of fitted transformers, and how their output depends on their input."""

    classes: tuple[type, ...] = ()

    def matches(self, step: Any) -> bool:
        """Whether the step is of this kind. A subclass that changes the output is not."""
        return behaves_as(step, *self.classes)

    def takes(self, step: Any, inputs: FeatureMap) -> bool:
        """Whether these can be the step's inputs."""
        return bool(len(inputs) == getattr(step, "n_features_in_", len(inputs)))

    @abstractmethod
    def outputs(self, step: Any, inputs: FeatureMap, findings: StepFindings) -> FeatureMap | None:
        """The step's output features, in order. None unless each depends on one column alone.

        Proofs rest on the answer. `Dependence.OTHER` is always safe: such a feature is measured at
        each value of its column.
        """

    def visit(self, step: Any, findings: StepFindings) -> None:  # noqa: B027
        """Record what the step shows where it has no inputs that it `takes`, such as its words."""
