"""Random models that read characters, against every edit of up to two words."""

import itertools
import re
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, reject, settings
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.feature_selection import SelectKBest, chi2
from sklearn.pipeline import FeatureUnion, make_pipeline
from sklearn.preprocessing import MaxAbsScaler

from stockade import ThreatModel, evade
from stockade.attacks.problem import Problem
from stockade.attacks.solvers.characters.effects import OVERLAP
from stockade.attacks.solvers.characters.solver import CharacterSolver
from stockade.detectors.detector import Detector
from stockade.threat.edits import Change
from stockade.threat.text.kinds import DISGUISE
from tests.generated.classifiers import LINEAR

pytestmark = pytest.mark.filterwarnings("ignore")

WORDS = ["cheap", "Cheap", "che4p", "pills", "the", "notes", "café", "aaaa", "50", "x", "a", "ax"]
BETWEEN = [" "] * 6 + ["\n", "  ", ".", ", ", " - ", "'"]
LISTED = ["notes", "the", "aaaa", "aaax", "a", "café"]
AFTER = {"best": lambda: SelectKBest(chi2, k=30), "maxabs": MaxAbsScaler}


def branches(analyzers, ranges):
    options = st.fixed_dictionaries(
        {"analyzer": st.sampled_from(analyzers), "ngram_range": st.sampled_from(ranges)},
        optional={
            "lowercase": st.booleans(),
            "strip_accents": st.sampled_from(["unicode", "ascii"]),
            "binary": st.booleans(),
            "stop_words": st.just(["the"]),
            "max_features": st.just(40),
            "dtype": st.sampled_from([np.float64, np.float32]),
        },
    )
    weighting = st.fixed_dictionaries(
        {"norm": st.sampled_from(["l2", "l2", "l1", None]), "sublinear_tf": st.booleans()}
    )
    return st.tuples(options, st.one_of(weighting, weighting, st.none()))


of_characters = branches(["char", "char_wb"], [(1, 2), (1, 3), (2, 4), (3, 5), (5, 6)])
of_words = branches(["word"], [(1, 1), (1, 2), (2, 3)])


@dataclass(frozen=True)
class CharacterCase:
    seed: int
    branches: tuple
    in_table: bool
    after: tuple[str, ...]
    classifier: str
    add: float
    disguise: float

    def texts(self):
        random, labels = np.random.default_rng(self.seed), np.arange(60) % 2
        leanings = random.dirichlet(np.ones(len(WORDS)) * 0.7, 2)
        texts = []
        for label in labels:
            words = random.choice(WORDS, random.integers(1, 5), p=leanings[label])
            text = "".join(it + random.choice(BETWEEN) for it in words)
            texts.append(text if random.random() < 0.2 else text.rstrip())
        return texts, labels

    def samples(self, texts):
        return pd.DataFrame({"text": texts}) if self.in_table else texts

    def fitted(self, texts, labels):
        each = [
            CountVectorizer(**options)
            if weighting is None
            else TfidfVectorizer(**options, **weighting)
            for options, weighting in self.branches
        ]
        if self.in_table:
            each = [make_column_transformer(*((it, "text") for it in each))]
        elif each[1:]:
            each = [FeatureUnion(list(zip("ab", each, strict=True)), transformer_weights={"a": 2})]
        steps = *each, *(AFTER[it]() for it in self.after), clone(LINEAR[self.classifier])
        try:
            return make_pipeline(*steps).fit(self.samples(texts), labels)
        except (TypeError, ValueError):
            reject()  # The library itself has no use for this pipeline.

    @property
    def threat(self):
        prices = {"add": self.add or False, "disguise": self.disguise or False}
        return ThreatModel(words=prices | {"vocabulary": LISTED})


cases = st.builds(
    CharacterCase,
    seed=st.integers(0, 10_000),
    branches=st.tuples(of_characters) | st.tuples(of_words | of_characters, of_characters),
    in_table=st.sampled_from([False, False, False, True]),
    after=st.sampled_from([(), (), (), ("best",), ("maxabs",)]),
    classifier=st.sampled_from(["logistic", "svm", "ridge", "multinomial"]),
    add=st.sampled_from([1, 1, 1.5, 0]),
    disguise=st.sampled_from([1, 1, 0.8, 0]),
)


def disguised(space, row, spellings):
    """A text after disguises, each given as its word's column and its variant."""
    changes = [Change(column, kind=DISGUISE, variant=variant) for column, variant in spellings]
    pieces = dict(space.pieces(row, changes)).get(0, [("kept", space.table.texts[0][row])])
    return "".join(text for _, text in pieces)


def with_a_word(text):
    """The text with each listed word, on either side of all white space and at both ends."""
    gaps = list(re.finditer(r"\s+", text))
    for word in LISTED:
        yield from (f"{word} {text}", f"{text} {word}")
        yield from (f"{text[: it.start()]} {word}{text[it.start() :]}" for it in gaps)
        yield from (f"{text[: it.end()]}{word} {text[it.end() :]}" for it in gaps)


def texts_under(bound, space, row, case, most=2):
    """Each text that up to so many changes make for less than the bound."""
    words = space.values(np.array([row])).indices
    for size in range(most + 1 if case.disguise else 1):
        for hidden in itertools.combinations(words, size):
            ways = itertools.product(range(4), repeat=size)
            layer = {disguised(space, row, zip(hidden, it, strict=True)) for it in ways}
            for added in range(most + 1 - size if case.add else 1):
                if size * case.disguise + added * case.add < bound - 1e-9:
                    layer = {new for it in layer for new in with_a_word(it)} if added else layer
                    yield from layer


@settings(max_examples=settings().max_examples // 4)
@given(cases)
def test_no_bound_exceeds_an_evasion_of_a_model_of_characters(case):
    texts, labels = case.texts()
    model = case.fitted(texts, labels)
    found = evade(model, case.samples(texts[1:8:2]), case.threat, budget=4, effort=0.2)
    assert found.doubt is None
    assert (found.lower_bound > 0).tolist() == (found.cost > 0).tolist()
    assert not model.predict(found.samples)[np.isfinite(found.cost)].any()
    for row in np.flatnonzero(found.lower_bound):
        edited = list(texts_under(found.lower_bound[row], found.space, row, case))
        assert model.predict(case.samples(edited)).all()


def scattered(text, words, random):
    """The text with the words in two random gaps, on either side of their white space."""
    runs = [(0, 0), *(it.span() for it in re.finditer(r"\s+", text)), (len(text), len(text))]
    gaps = {runs[it] for it in random.integers(len(runs), size=2)}
    shares = np.split(words, [random.integers(len(words) + 1)][: len(gaps) - 1])
    for (start, end), its in zip(sorted(gaps, reverse=True), shares, strict=True):
        if len(its) and (end == 0 or (start < end and random.random() < 0.5)):
            text = f"{text[:end]}{' '.join(its)} {text[end:]}"
        elif len(its):
            text = f"{text[:start]} {' '.join(its)}{text[start:]}"
    return text, sum(len(it) > 0 for it in shares)


@settings(max_examples=settings().max_examples // 3)
@given(cases)
def test_the_effects_of_many_edits_add_up_in_the_attackers_favour(case):
    texts, labels = case.texts()
    detector, random = Detector(case.fitted(texts, labels)), np.random.default_rng(case.seed)
    threat = ThreatModel(words={"vocabulary": LISTED})
    problem = Problem.of(detector, case.samples([" ".join(texts[:2]), texts[2]]), threat, budget=12)
    solver = CharacterSolver.of(problem, problem.targets)
    view = solver._view
    for row in problem.targets:
        target = solver._target(row)
        starts = target.message.word_starts
        either = target.effects, [it.with_shared_terms(12) for it in target.effects]
        for turn in range(24):
            chosen = random.permutation(starts)[: random.integers(5)]
            chosen = chosen + random.integers(4, size=len(chosen))
            changes = [target.message.spellings[it].change for it in chosen]
            text = disguised(problem.space, row, [(it.column, it.variant) for it in changes])
            added = random.choice(random.choice(len(LISTED), 2), random.choice([0, 1, 2, 3, 8]))
            text, gaps = scattered(text, np.sort(LISTED)[added], random)
            is_made = np.arange(8) < np.bincount(added, minlength=len(LISTED))[:, None]
            each = zip(view.branches, either[turn % 2], view.counts(text), strict=True)
            for branch, effects, counts in each:
                total = effects.start + effects.spellings[:, chosen].sum(axis=1)
                total += effects.copies(np.arange(len(LISTED)), 8)[:, is_made].sum(axis=1)
                signs = np.array([1, 1, -1])
                of_gaps = np.sort(np.minimum(signs[:, None] * effects.gaps[:OVERLAP], 0))[:, :gaps]
                bounds = signs * total[:OVERLAP] - np.array([0, 0, len(added) * total[OVERLAP]])
                v = branch.idf * branch.frequency(counts)
                truth = signs * [branch.weights @ v, *[branch.mass(v).sum()] * 2]
                assert (bounds + of_gaps.sum(axis=1) <= truth + 1e-4).all(), text
