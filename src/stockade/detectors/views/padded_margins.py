"""How low padding can take the margin of a passage model or a linear one, in closed form."""

from dataclasses import dataclass, replace

import numpy as np

from stockade._util.arrays import Bools, Floats, Ints
from stockade.detectors.detector import Detector
from stockade.detectors.pipeline.analysis import PipelineAnalysis
from stockade.detectors.pipeline.feature_map import Dependence
from stockade.detectors.views.additive import AdditiveView
from stockade.detectors.views.linear import feature_steps, linear_head
from stockade.detectors.views.passages import PassageView, passage_view
from stockade.detectors.views.terms import TermView, term_view
from stockade.threat.space import EditedSamples, Space
from stockade.threat.text.kinds import ADD
from stockade.threat.text.lexicon import Lexicon


@dataclass(frozen=True)
class PaddedMargins:
    """Each sample's margin, the magnitude of its terms, and a margin that no padding gets under."""

    margins: Floats
    sizes: Floats
    lowest: Floats


def padded_margins(
    detector: Detector, analysis: PipelineAnalysis, space: Space, rows: Ints
) -> PaddedMargins | None:
    """None for a model of any other kind."""
    if (passages := passage_view(detector, analysis, space)) is not None:
        return _of_passages(passages, [space.table.texts[passages.column][row] for row in rows])
    if (linear := _of_linear(detector, analysis, space, rows)) is None:
        return None
    return replace(linear, lowest=np.where(_keep_their_words(space, rows), linear.lowest, -np.inf))


def _of_passages(view: PassageView, texts: list[str]) -> PaddedMargins:
    """Padding only adds passages to those of the text, in whichever way that is then read."""
    margins, sizes = view.margins(texts)
    tokenizer = view.lexicon.tokenizer
    if tokenizer.restorer is None:
        return PaddedMargins(margins, sizes, margins)
    restored = replace(view, lexicon=Lexicon(view.lexicon.words, replace(tokenizer, restorer=None)))
    readings = [tokenizer.restorer.amid_padding(text)[0] for text in texts]
    each, _ = restored.margins([it for its in readings for it in its])
    firsts = np.cumsum([0, *map(len, readings)])[:-1]
    return PaddedMargins(margins, sizes, np.minimum.reduceat(each, firsts))


def _keep_their_words(space: Space, rows: Ints) -> Bools:
    """The samples that are read in the same way amid any padding."""
    kept = np.ones(len(rows), bool)
    for column, lexicon in space.lexicons.items():
        if restorer := lexicon.tokenizer.restorer:
            amid = (restorer.amid_padding(space.table.texts[column][row]) for row in rows)
            kept &= [is_whole and len(readings) == 1 for readings, is_whole in amid]
    return kept


def _of_linear(
    detector: Detector, analysis: PipelineAnalysis, space: Space, rows: Ints
) -> PaddedMargins | None:
    if space.vocabulary_spells_more or (head := linear_head(detector)) is None:
        return None
    steps, feature_map = feature_steps(detector), analysis.feature_map
    if feature_map is not None and len(feature_map) == len(head.weights):
        view = AdditiveView(head, feature_map, steps, space)
        if (view.dependence[space.table.width :] <= Dependence.STEP).all():
            return _of_columns(view, space, analysis.unedited(space, rows))
    terms = term_view(head, steps, analysis)
    return None if terms is None else _of_terms(terms, space, rows)


def _of_columns(view: AdditiveView, space: Space, samples: EditedSamples) -> PaddedMargins:
    """Every word that lowers the margin is added, as often as that helps."""
    rows, values = samples.rows, samples.values
    margins, sizes = view.margins(values)
    words = np.flatnonzero(np.isfinite(space.word_prices[ADD]) & (view.slope < 0))
    if (view.dependence[words] != Dependence.STEP).any():
        return PaddedMargins(margins, sizes, np.full(len(rows), -np.inf))
    words = words[view.cut[words] >= 0]
    counts = values[:, words].tocoo()
    is_spent = counts.data > view.cut[words][counts.col]
    spent = np.bincount(counts.row, view.slope[words][counts.col] * is_spent, len(rows))
    return PaddedMargins(margins, sizes, margins + view.slope[words].sum() - spent)


def _of_terms(view: TermView, space: Space, rows: Ints) -> PaddedMargins:
    lexicon, first = space.lexicons[view.column], space.first_word[view.column]
    may_add = np.isfinite(space.word_prices[ADD, first : first + len(lexicon)])
    words = {lexicon.words[at] for at in np.flatnonzero(may_add)}
    # An n-gram may run from the message into the padding, so one word of it is enough.
    names = view.vectorizer.get_feature_names_out()
    is_addable = np.array([not words.isdisjoint(it.split(" ")) for it in names]) & (view.idf > 0)
    lowest = _WithPresence(view, is_addable) if view.binary else _WithCounts(view, is_addable)

    found, texts = [], space.table.texts[view.column]
    for row in rows:
        kept = [it for it in lexicon.tokenizer(texts[row]) if it not in view.stop_words]
        terms, times = np.unique(view.occurrences(kept)[0], return_counts=True)
        counts = times.astype(float)
        v = view.idf[terms] * view.frequency(counts)
        found.append((*view.margin(terms, counts), view.bias + lowest(terms, v)))
    return PaddedMargins(*np.array(found).T)


class _WithCounts:
    """The least of `weights @ v / norm(v)` where each addable term may grow without end."""

    def __init__(self, view: TermView, is_addable: Bools) -> None:
        self._view, weights = view, view.weights[is_addable]
        self._least = weights.min(initial=np.inf)
        self._pull = float(np.linalg.norm(np.minimum(weights, 0)))

    def __call__(self, terms: Ints, v: Floats) -> float:
        view = self._view
        own = float(view.weights[terms] @ v / (view.length(view.mass(v).sum()) or 1.0))
        if view.norm is None:
            return -np.inf if self._pull else own
        if view.norm == "l2" and (self._pull or own < 0):
            return -float(np.hypot(min(own, 0), self._pull))
        return float(min(own, self._least))


class _WithPresence:
    """The least of `weights @ v / norm(v)` where each addable term may be added once.

    For any mass added, the numerator is least if terms go by their weight for each unit of mass.
    The last may be taken in part, which can only lower the result.
    """

    def __init__(self, view: TermView, is_addable: Bools) -> None:
        self._view, terms = view, np.flatnonzero(is_addable)
        self._parts, self._masses = view.weights * view.idf, view.mass(view.idf)
        self._order = terms[np.argsort(self._parts[terms] / self._masses[terms])]

    def __call__(self, terms: Ints, v: Floats) -> float:
        view, absent = self._view, self._order[~np.isin(self._order, terms)]
        parts, masses = self._parts[absent], self._masses[absent]
        totals = np.cumsum(np.append(view.weights[terms] @ v, parts))
        mass = np.cumsum(np.append(view.mass(v).sum(), masses))
        if view.norm == "l2":
            # While one term is being added, the ratio has at most one turning point.
            slopes = parts / masses
            turns = np.divide(totals[:-1], slopes, out=0 * slopes, where=slopes != 0) - mass[:-1]
            turns = np.clip(turns, mass[:-1], mass[1:])
            totals = np.append(totals, totals[:-1] + slopes * (turns - mass[:-1]))
            mass = np.append(mass, turns)
        return float((totals / np.where(mass > 0, view.length(mass), 1)).min())
