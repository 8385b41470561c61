"""Models that read characters: what their proofs cover, and what the user is told of that."""

import numpy as np
import pytest
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline, make_union

from stockade import ThreatModel, audit, evade
from stockade.attacks.problem import Problem
from stockade.attacks.runner import lower_scores
from stockade.detectors.detector import Detector
from stockade.evaluation.auditor import Auditor
from stockade.evaluation.gate import Gate
from stockade.report.headline.audit import audit_headline
from tests.oracles import linear, random_texts

TEXTS, LABELS = random_texts(np.random.default_rng(0))
SPAM = [text for text, label in zip(TEXTS, LABELS, strict=True) if label]
NO_DISGUISE = ThreatModel(words={"disguise": False})


def fitted(*vectorizers):
    features = make_union(*vectorizers) if vectorizers[1:] else vectorizers[0]
    return make_pipeline(features, LogisticRegression(C=10)).fit(TEXTS, LABELS)


def characters(analyzer="char_wb", **options):
    return TfidfVectorizer(analyzer=analyzer, ngram_range=(2, 4), **options)


def weighing(weights, bias, analyzer="char"):
    lengths = min(map(len, weights)), max(map(len, weights))
    counter = CountVectorizer(analyzer=analyzer, ngram_range=lengths, vocabulary=list(weights))
    return make_pipeline(counter.fit([]), linear(list(weights.values()), bias))


@pytest.mark.parametrize(
    ("vectorizers", "share"),
    [
        ([CountVectorizer(analyzer="char_wb", ngram_range=(2, 4))], 1),
        ([characters()], 0.9),
        ([characters(sublinear_tf=True)], 0.7),
        ([characters("char")], 0.6),
        ([TfidfVectorizer(ngram_range=(1, 2)), characters()], 0.6),
    ],
)
def test_most_of_the_cost_is_proven(vectorizers, share):
    found = evade(fitted(*vectorizers), SPAM[:10], reference=TEXTS)
    assert (found.doubt, set(found.method) - {""}) == (None, {"characters"})
    assert found.lower_bound.sum() >= share * found.cost.sum()


def test_the_list_holds_the_references_words_but_no_long_run_of_letters():
    model, run = weighing({"zq": -1.0}, 5.5, "char_wb"), "zq" * 13
    assert evade(model, ["pills"], NO_DISGUISE).status.tolist() == ["safe"]
    found = evade(model, ["pills"], NO_DISGUISE, reference=[f"zqzq {run}"])
    assert (found.cost[0], found.lower_bound[0]) == (3, 3)
    assert {"zqzq", "pills", run} - set(found.covered_words) == {run}
    assert any(f"list of {len(found.covered_words):,}" in note for note in found.notes)

    found = evade(model, ["pills"], ThreatModel(words={"vocabulary": [run]}))
    assert (found.cost[0], found.lower_bound[0], found.covered_words) == (1, 1, (run,))


def test_an_audit_takes_the_references_words_and_names_the_list_in_its_claims():
    model = fitted(CountVectorizer(analyzer="char_wb", ngram_range=(2, 4)))
    auditor = Auditor(TEXTS, LABELS, None, reference=["zebra"], gates=[Gate(0.1, 1)], tricks=False)
    result = auditor.audit(model, None, None)
    assert "zebra" in result.evasions.covered_words
    clause = f"from a list of {len(result.evasions.covered_words):,}"
    assert clause in result.verdicts[0].reason
    assert clause in audit_headline([result]).basis


def test_a_model_of_known_words_needs_no_list():
    assert audit(fitted(CountVectorizer()), TEXTS, LABELS).evasions.covered_words is None


@pytest.mark.parametrize(
    ("weights", "text", "words", "cost"),
    [
        ({"p e": -1.0}, "buy now cheap pills here", {"vocabulary": ["end"], "disguise": False}, 1),
        ({"d\n": -1.0}, "buy now\ncheap pills", {"vocabulary": ["end"], "disguise": False}, 1),
        ({"d e": -0.3}, "buy", {"vocabulary": ["end"], "disguise": False}, 3),
        ({"4 b4": -1.0}, "ca ba", {"add": False}, 2),
        ({"4.b4": -1.0}, "ca.ba", {"add": False}, 2),
    ],
    ids=["gap", "line end", "two added words", "two disguises", "two disguises in one run"],
)
def test_a_term_that_only_some_company_makes_is_not_ruled_out(weights, text, words, cost):
    found = evade(weighing(weights, 0.5), [text], ThreatModel(words=words))
    assert found.doubt is None
    assert 1 <= found.lower_bound[0] <= cost


@pytest.mark.parametrize(
    ("text", "options"),
    [("cheap 便宜、药品", {}), ("cheap£pills", {"strip_accents": "ascii"}), ("cheap क़ीमत", {})],
)
def test_a_text_whose_words_are_entangled_is_only_searched(text, options):
    model = weighing({"che": 1.0}, -0.5).set_params(
        **{f"countvectorizer__{name}": it for name, it in options.items()}
    )
    found = evade(model, [text, "cheap 😀 pills"])
    assert found.method.tolist() == ["search", "characters"]
    assert found.lower_bound.tolist() == [0, 1]


@pytest.mark.parametrize(
    "vectorizers",
    [
        [characters(preprocessor=str.lower)],
        [TfidfVectorizer(token_pattern=r"\S+"), characters()],
    ],
)
def test_other_ways_to_cut_a_text_get_no_proof(vectorizers):
    found = evade(fitted(*vectorizers), SPAM[:2], effort=0.1)
    assert not found.lower_bound.any()


def test_a_larger_budget_lowers_the_score_further():
    model = fitted(characters())
    problem, scores = Problem.of(Detector(model), SPAM[:3], None, budget=4), []

    def judge(edits, budget):
        assert (problem.space.costs(edits) == budget).all()
        scores.append(model.decision_function(problem.space.samples(edits)))
        return np.zeros(len(edits), bool)

    assert lower_scores(problem, problem.targets, np.array([1.0, 2, 4]), judge)
    assert (np.diff(scores, axis=0) < 0).all()
