"""Why one model judges a message as it does, and how to get the message past it."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from stockade.attacks.evade import evade
from stockade.attacks.evasions import Evasions
from stockade.detectors.pipeline.parts import model_parts, transformed
from stockade.detectors.views.linear import feature_steps
from stockade.hardening.options import HardeningOptions
from stockade.models.multiple_instance.estimator import MultipleInstanceLR
from stockade.threat.edits import Change, Edits
from stockade.threat.text.kinds import DISGUISE
from stockade.threat.text.tokenizer import word_spans
from stockade.workbench.panel import PanelModel

_MOST_MARKED = 15
# Each word costs a scoring of the whole message, so a long one has only its first words weighed.
_CHARACTERS_SCORED = 2_000_000


@dataclass(frozen=True)
class TextSpan:
    """A piece of the message. For a word, `effect` is how far the score would fall without it."""

    text: str
    effect: float = 0.0


@dataclass(frozen=True)
class Instance:
    """One part of a message as a multiple-instance model splits it, and its chance of spam."""

    name: str
    probability: float
    words: list[str]


@dataclass(frozen=True)
class Evasion:
    """The cheapest evasion, as edited `text`. An infinite cost or bound is None."""

    status: str
    cost: float | None
    lower_bound: float | None
    budget: float
    text: str
    disguised: list[str]
    added: list[str]


@dataclass(frozen=True)
class Explanation:
    stretches: list[TextSpan]
    instances: list[Instance]
    evasion: Evasion


def explain(member: PanelModel, text: str, goal: HardeningOptions) -> Explanation:
    settings = goal.threat, member.malicious, member.threshold, goal.budget
    found = evade(member.model, [text], *settings, effort=goal.effort)
    spans = list(_text_spans(member, text, found))
    return Explanation(spans, _instances(member, text), _evasion(found))


def _text_spans(member: PanelModel, text: str, found: Evasions) -> Iterator[TextSpan]:
    """Cut the message at the words whose disguise would move its score most."""
    space = found.space
    lexicon, first = space.lexicons[0], space.first_word[0]
    known = [word for word in dict.fromkeys(lexicon.tokenizer(text)) if word in lexicon.index]
    known = known[: _CHARACTERS_SCORED // max(len(text), 1)]
    changes = [[], *([Change(first + lexicon.index[word], kind=DISGUISE)] for word in known)]
    scores, _ = member.detector().judge(space.samples(Edits.of([0] * len(changes), changes)))
    falls = scores[0] - scores[1:]
    effects = {known[at]: float(falls[at]) for at in np.argsort(-np.abs(falls))[:_MOST_MARKED]}
    done = 0
    spans = word_spans(lexicon.tokenizer, text)
    for start, end, word in sorted((*at, it) for it in effects for at in spans.get(it, ())):
        # Words that the normaliser restored may share their place.
        if effects[word] and start >= done:
            yield from (TextSpan(text[done:start]), TextSpan(text[start:end], effects[word]))
            done = end
    yield TextSpan(text[done:])


def _instances(member: PanelModel, text: str) -> list[Instance]:
    parts = model_parts(member.model)
    head, steps = parts.head, feature_steps(member.detector())
    if not (isinstance(head, MultipleInstanceLR) and steps and hasattr(steps[-1], "vocabulary_")):
        return []
    (chances,) = head.instance_probabilities(transformed(parts.steps, [text]))
    words = head.instance_words(text, steps[-1])
    return list(map(Instance, head.instance_names_, chances.tolist(), words))


def _evasion(found: Evasions) -> Evasion:
    cost, bound = (
        float(it[0]) if np.isfinite(it[0]) else None for it in (found.cost, found.lower_bound)
    )
    disguised, added = (
        [it.name for it in found.changes(0) if it.action == action for _ in range(it.times)]
        for action in ("disguise", "add")
    )
    return Evasion(
        str(found.status[0]), cost, bound, found.budget, found.samples[0], disguised, added
    )
