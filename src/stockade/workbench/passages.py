"""The passage of a message that decides, for the models that judge by passages."""

from collections.abc import Iterator
from dataclasses import dataclass

from stockade.detectors.pipeline.parts import model_parts, transformed
from stockade.models.any_of import AnyOf
from stockade.models.passage.estimator import PassageClassifier
from stockade.workbench.panel import Judgement, PanelModel


@dataclass(frozen=True)
class WorstPassage:
    """A passage of the text as the model cleans it. It `decided` if it is flagged on its own."""

    model: str
    text: str
    decided: bool


def worst_passages(member: PanelModel, text: str, verdict: Judgement) -> Iterator[WorstPassage]:
    """One for the model, or for each member of it, that judges by passages."""
    parts = model_parts(member.model)
    head = parts.head
    for at, model in enumerate(head.estimators_ if isinstance(head, AnyOf) else [head]):
        inner = model_parts(model)
        if not isinstance(inner.head, PassageClassifier):
            continue
        cleaned = transformed((*parts.steps, *inner.steps), [text])
        decided = verdict.flagged
        # The verdict may be another member's.
        if decided and isinstance(head, AnyOf):
            sign = 1 if head.malicious_ == head.classes_[1] else -1
            decided = bool(sign * inner.head.decision_function(cleaned)[0] > head.thresholds_[at])
        yield WorstPassage(verdict.model, inner.head.worst_passage(cleaned[0]).text, decided)
