"""A new text edit or solver is one class, and one line in a list."""

import numpy as np
import pytest
from sklearn.ensemble import BaggingClassifier
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from stockade import ThreatModel, evade
from stockade.attacks.checks.witnesses import MISMATCH
from stockade.attacks.solver import Solver
from stockade.attacks.solvers.families import SOLVERS
from stockade.defenses import MultipleInstanceLR
from stockade.threat.edits import Change, Edits
from stockade.threat.text.base import TextEdit
from stockade.threat.text.kinds import TEXT_EDITS
from stockade.threat.text.tokenizer import word_spans


class Delete(TextEdit):
    name, label = "delete", "Deleted"

    def respellings(self, text, words):
        spans = word_spans(self.lexicon.tokenizer, text)
        return [(start, end, "") for word in words for start, end in spans.get(word, ())]


@pytest.fixture
def deleting():
    TEXT_EDITS.append(Delete)
    yield
    TEXT_EDITS.remove(Delete)


@pytest.fixture
def spam_filter():
    texts, labels = ["cheap pills today", "lunch today"] * 5, [1, 0] * 5
    return make_pipeline(CountVectorizer(), LogisticRegression(C=100)).fit(texts, labels)


def test_a_new_text_edit_is_priced_tried_and_shown(deleting, spam_filter):
    threat = ThreatModel(words={"add": False, "disguise": 2, "delete": 0.5})
    found = evade(spam_filter, ["cheap pills today"], threat)
    assert (found.cost[0], found.samples) == (1, ["  today"])
    assert {(it.action, it.name) for it in found.changes(0)} == {
        ("delete", "cheap"),
        ("delete", "pills"),
    }


def test_proofs_are_dropped_under_a_move_that_the_solver_does_not_cover(deleting, spam_filter):
    def bound(price):
        threat = ThreatModel(words={"add": False, "delete": price})
        return evade(spam_filter, ["cheap pills today"], threat).lower_bound[0]

    assert (bound(False), bound(5)) == (2, 0)


FAMILIES = {
    "additive": lambda: make_pipeline(CountVectorizer(), LogisticRegression()),
    "terms": lambda: make_pipeline(TfidfVectorizer(), LogisticRegression(C=10)),
    "bags": MultipleInstanceLR,
    "trees": lambda: make_pipeline(CountVectorizer(), DecisionTreeClassifier(random_state=0)),
    "gradient": lambda: make_pipeline(CountVectorizer(binary=True), SVC()),
    "members": lambda: make_pipeline(
        CountVectorizer(), BaggingClassifier(LogisticRegression(), 3, random_state=0)
    ),
}


def model_and_spam(family):
    random, words = np.random.default_rng(0), ["lunch", "notes", "today", "cheap", "pills", "win"]
    labels = np.arange(60) % 2
    texts = [" ".join(random.choice(words[2 * label :][:4], 5)) for label in labels]
    model = FAMILIES[family]().fit(texts, labels)
    return model, [text for text in texts if model.predict([text])[0]][:7]


@pytest.mark.parametrize("family", FAMILIES)
def test_no_family_proves_anything_under_a_new_text_edit(deleting, family):
    model, spam = model_and_spam(family)
    assert evade(model, spam, ThreatModel(words={"delete": False})).lower_bound.all()
    found = evade(model, spam, ThreatModel(words={"delete": 0.1}))
    assert (found.lower_bound.max(), found.doubt) == (0, None)
    assert found.cost.min() < 1


@pytest.mark.parametrize("family", FAMILIES)
def test_costs_and_bounds_do_not_depend_on_a_solvers_batches(family, monkeypatch):
    model, spam = model_and_spam(family)
    whole = evade(model, spam)
    two = property(lambda _: 2, lambda *_: None)
    for solver in SOLVERS:
        monkeypatch.setattr(solver, "rows_at_once", two, raising=False)
    cut = evade(model, spam)
    assert (family in cut.method, cut.doubt) == (True, None)
    assert cut.cost.tolist() == whole.cost.tolist()
    assert cut.lower_bound.tolist() == whole.lower_bound.tolist()


def count_of_ones(rows):
    return np.sum(rows, axis=1) - 0.5


class OnesSolver(Solver):
    """For `count_of_ones`, on columns of 0 and 1: every 1 must go."""

    name, covers, rows_at_once, offset = "ones", frozenset({"set"}), 2, 0.5

    @classmethod
    def of(cls, problem, rows):
        return cls() if problem.detector.parts.head is count_of_ones else None

    def margins(self, samples):
        ones = samples.values.sum(axis=1)
        return ones - self.offset, ones + 1

    def solve(self, batch, verifier):
        ones = batch.samples.values.toarray() == 1
        yield batch.rows, ones.sum(axis=1)
        changes = [[Change(column, 0) for column in np.flatnonzero(row)] for row in ones]
        verifier.submit(Edits.of(batch.rows, changes), self.name)

    def descend(self, rows, budgets, judge):
        raise NotImplementedError


@pytest.fixture
def attack_ones():
    SOLVERS.insert(0, OnesSolver)
    threat = ThreatModel(low=0, high=1, step=1)
    yield lambda: evade(count_of_ones, np.tri(5), threat, threshold=0)
    SOLVERS.remove(OnesSolver)


def test_the_runner_accepts_a_new_solvers_proofs(attack_ones):
    found = attack_ones()
    assert found.lower_bound.tolist() == found.cost.tolist() == [1, 2, 3, 4, 5]
    assert set(found.method) == {"ones"}


def test_the_runner_checks_a_new_solvers_view(attack_ones, monkeypatch):
    monkeypatch.setattr(OnesSolver, "offset", 0.4)
    found = attack_ones()
    assert (found.doubt, found.lower_bound.max(), found.cost[-1]) == (MISMATCH, 0, 5)
