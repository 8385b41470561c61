"""Linear models on words, however those are found and counted, against every cheap edit."""

import itertools
import re

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import (
    CountVectorizer,
    HashingVectorizer,
    TfidfTransformer,
    TfidfVectorizer,
)
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, MaxAbsScaler, StandardScaler

from stockade import ThreatModel, evade
from stockade.attacks.problem import Problem
from stockade.attacks.runner import lower_scores
from stockade.attacks.solvers.terms.lines import MarginLines
from stockade.attacks.solvers.terms.messages import Draft, TermMessage
from stockade.attacks.solvers.terms.solver import TermSolver
from stockade.detectors.detector import Detector
from stockade.threat.edits import Change, Edits
from stockade.threat.text.kinds import DISGUISE

ADDED = ["cheap", "pill", "notes", "the", "a1b"]
WORDS = [*ADDED, "pills", "Note", "cheap.pills", "chexap"]
MOST = 3


def stems(text):
    return [word[:4] for word in re.findall(r"[a-z]+", text)]


def without_marks(texts):
    return [re.sub(r"[^\w ]", "", text) for text in texts]


def without_digits(text):
    return text.lower().translate(str.maketrans("431", "aei"))


class StemmingVectorizer(TfidfVectorizer):
    def build_analyzer(self):
        words = super().build_analyzer()
        return lambda text: [word.rstrip("s") for word in words(text)]


PAIRS = {"ngram_range": (1, 2)}
FRONTS = {
    "pairs": lambda: [TfidfVectorizer(**PAIRS)],
    "sublinear pairs": lambda: [TfidfVectorizer(sublinear_tf=True, stop_words=["the"], **PAIRS)],
    "binary triples": lambda: [TfidfVectorizer(binary=True, ngram_range=(1, 3))],
    "vanishing": lambda: [TfidfVectorizer(token_pattern=r"\b[a-z]{2,}\b", **PAIRS)],
    "projected": lambda: [TfidfVectorizer(**PAIRS), TruncatedSVD(4, random_state=0)],
    "signed": lambda: [HashingVectorizer(n_features=7)],
    "signed and weighted": lambda: [HashingVectorizer(n_features=13), TfidfTransformer()],
    "signed counts": lambda: [HashingVectorizer(n_features=5, norm=None)],
    "signed shares": lambda: [HashingVectorizer(n_features=11, norm="l1")],
    "hashed presence": lambda: [HashingVectorizer(n_features=9, binary=True)],
    "hashed stems": lambda: [
        HashingVectorizer(n_features=64, norm=None, alternate_sign=False, analyzer=stems),
        TfidfTransformer(sublinear_tf=True),
    ],
    "stems": lambda: [TfidfVectorizer(tokenizer=stems, token_pattern=None)],
    "pairs of stems": lambda: [TfidfVectorizer(tokenizer=stems, token_pattern=None, **PAIRS)],
    "counted stems": lambda: [CountVectorizer(analyzer=stems)],
    "subclass": lambda: [StemmingVectorizer()],
    "preprocessor": lambda: [TfidfVectorizer(preprocessor=without_digits, **PAIRS)],
    "cleaner": lambda: [FunctionTransformer(without_marks), TfidfVectorizer(**PAIRS)],
    "hashed cleaner": lambda: [
        FunctionTransformer(without_marks),
        HashingVectorizer(n_features=16),
    ],
}


def corpus(random):
    y, leanings = np.arange(60) % 2, random.dirichlet(np.ones(len(WORDS)), 2)
    return [" ".join(random.choice(WORDS, random.integers(2, 6), p=leanings[it])) for it in y], y


def disguised(space, row, column):
    """The text after every choice of words and spellings, with how many words that takes."""
    lexicon, first = space.lexicons[column], space.first_word[column]
    words = sorted(set(lexicon.positions(space.table.texts[column][row])) - {-1})
    changes = [
        [Change(first + word, 1, DISGUISE, it) for word, it in zip(chosen, ways, strict=True)]
        for count in range(MOST + 1)
        for chosen in itertools.combinations(words, count)
        for ways in itertools.product(range(4), repeat=count)
    ]
    texts = space.contents(Edits.of([row] * len(changes), changes)).texts[column]
    return zip(texts, map(len, changes), strict=True)


def edits_under(bound, space, row, add, disguise, column=0):
    """Each text that costs less than the bound, with its cost."""
    for text, count in disguised(space, row, column):
        layer, price = {tuple(text.split())}, count * disguise
        while price < bound - 1e-9 and (disguise or not count):
            yield from ((" ".join(words), price) for words in layer)
            price += add or np.inf
            layer = {
                (*words[:at], word, *words[at:])
                for words in (layer if price < bound - 1e-9 else ())
                for word in ADDED
                for at in range(len(words) + 1)
            }


def check(name, seed):
    random = np.random.default_rng([seed, len(name)])
    texts, y = corpus(random)
    model = make_pipeline(*FRONTS[name](), LogisticRegression(C=10)).fit(texts, y)
    add, disguise = [(1, 1), (1, 0), (0, 1), (1.4, 1)][seed % 4]
    # A threshold on either side of the bias makes a longer message help, or harm.
    threshold = model[-1].intercept_[0] + random.choice([-1, 1]) * random.uniform(0.2, 1.5)
    spam = [texts[at] for at in np.argsort(-model.decision_function(texts))[:24:6]]
    words = {"add": add or False, "disguise": disguise or False, "vocabulary": ADDED}
    found = evade(model, spam, ThreatModel(words=words), threshold=threshold, budget=MOST - 0.5)
    assert found.doubt is None
    assert (found.lower_bound[found.cost > 0] > 0).all()
    for row in np.flatnonzero(found.lower_bound):
        bound = min(found.lower_bound[row], MOST + 0.5)
        cheaper = [text for text, _ in edits_under(bound, found.space, row, add, disguise)]
        margins = model.decision_function(cheaper)
        assert margins.min() > threshold, (spam[row], bound, cheaper[margins.argmin()])
    return found


@pytest.mark.parametrize("name", FRONTS)
def test_no_bound_exceeds_an_evasion_and_most_meet_one(name):
    found = [check(name, seed) for seed in range(4)]
    assert np.mean([it.exact for it in found]) >= 0.5


def random_edits(space, random, count):
    """Texts with up to five words added, which often repeat; their additions and disguises."""
    starts = list(disguised(space, 0, 0))
    for start in random.integers(len(starts), size=count) * (random.random(count) < 0.7):
        text, disguises = starts[start]
        words, additions = text.split(), random.integers(6)
        at = random.integers(len(words) + 1)
        for word in random.choice(random.choice(ADDED, 2), additions):
            at = at if random.random() < 0.6 else random.integers(len(words) + 1)
            words.insert(at, word)
        yield " ".join(words), additions, disguises


def check_lines(name, seed, count=400):
    random = np.random.default_rng([seed, len(name)])
    texts, y = corpus(random)
    model = make_pipeline(*FRONTS[name](), LogisticRegression(C=10)).fit(texts, y)
    threat = ThreatModel(words={"vocabulary": ADDED})
    problem = Problem.of(Detector(model), [f"{texts[1]} {texts[3].split()[0]}"], threat, budget=9)
    vocabulary = TermSolver.of(problem, np.zeros(1, int))._vocabulary
    view, message = vocabulary.view, TermMessage(problem.space.table.texts[0][0], vocabulary)
    edited, additions, disguises = zip(*random_edits(problem.space, random, count), strict=True)
    each = [view.counts(vocabulary.reader.tokens(text)) for text in edited]
    vectors = [(terms, view.idf[terms] * view.frequency(counts)) for terms, counts in each]
    totals, masses = np.array([(view.weights[at] @ v, view.mass(v).sum()) for at, v in vectors]).T

    lines = MarginLines(message)
    for slope in random.normal(size=6) * (view.norm is not None):
        line = lines.line(slope, 5, aimed_at=random.integers(6))
        least = line.least[additions, np.minimum(disguises, line.least.shape[1] - 1)]
        assert (least <= totals + slope * masses).all(), edited[
            (totals + slope * masses - least).argmin()
        ]
        draft = Draft(tuple(line.disguises[:3]), ((0, len(vocabulary) - 1),) * 3)
        lines.learn(line.disguises[:3], np.arange(3), message.read(draft), step=random.random())


@pytest.mark.parametrize("name", FRONTS)
def test_each_line_lies_under_all_edits_whatever_its_slope_and_tolls(name):
    check_lines(name, seed=0)


@pytest.mark.parametrize("norm", ["l0", "l1"])
@pytest.mark.parametrize("name", ["pairs", "signed", "stems"])
def test_words_and_the_numbers_beside_them_share_the_cost(name, norm):
    random = np.random.default_rng(len(name))
    texts, y = corpus(random)
    numbers = np.clip(random.integers(0, 3, (60, 2)) + y[:, None], 0, 3)
    X = pd.DataFrame({"links": numbers[:, 0], "text": texts, "marks": numbers[:, 1]})
    branches = (StandardScaler(), ["links", "marks"]), (make_pipeline(*FRONTS[name]()), "text")
    steps = make_column_transformer(*branches), MaxAbsScaler()
    model = make_pipeline(*steps, LogisticRegression(C=10)).fit(X, y)
    rule = {"low": 0, "high": 3, "step": 1, "cost": 0.7 if norm == "l1" else 1.3}
    columns = {"links": rule, "marks": rule}
    threat = ThreatModel(norm, columns=columns, words={"vocabulary": ADDED})
    spam = X[model.predict(X) == 1][:6]
    found = evade(model, spam, threat, budget=MOST - 0.5)

    assert found.doubt is None
    assert found.exact.mean() > 0.6
    moved = np.array(list(itertools.product(range(4), repeat=2)))
    for row, bound in enumerate(np.minimum(found.lower_bound, MOST)):
        distances = np.abs(moved - spam[["links", "marks"]].to_numpy()[row])
        prices = rule["cost"] * (distances if norm == "l1" else distances > 0).sum(axis=1)
        cheaper = [
            (links, text, marks)
            for text, price in edits_under(bound, found.space, row, 1, 1, column=1)
            for links, marks in moved[price + prices < bound - 1e-9]
        ]
        assert model.predict(pd.DataFrame(cheaper, columns=X.columns)).all()


def test_a_word_is_added_where_it_parts_one_pair_and_makes_two():
    texts = ["buy cheap pills now"] * 3 + ["buy cheap notes pills now"] * 3 + ["notes buy"] * 2
    model = make_pipeline(TfidfVectorizer(**PAIRS), LogisticRegression(C=100))
    model.fit(texts, [1, 1, 1, 0, 0, 0, 1, 1])
    found = evade(model, texts[:1], ThreatModel(words={"disguise": False}))
    assert (found.samples, found.lower_bound[0]) == ([texts[3]], 1)


@pytest.mark.parametrize(
    "analyzer",
    [
        lambda text: text.split()[:8],
        lambda text: list(dict.fromkeys(text.split())),
        lambda text: [*text.split(), *map(" ".join, itertools.pairwise(text.split()))],
        lambda text: text.split(" wrote ")[0].split(),
        lambda text: text.removeprefix("cheap").split(),
        lambda text: re.sub(r"\bnot \w+", "not", text).split(),
    ],
    ids=["truncates", "drops repeats", "joins", "cuts at a word", "reads the start", "negates"],
)
def test_a_cleaner_that_looks_beyond_one_word_gets_no_proof(analyzer):
    texts = ["cheap pills offer", "offer pills", "lunch notes", "agenda notes"]
    model = make_pipeline(TfidfVectorizer(analyzer=analyzer), LogisticRegression(C=100))
    found = evade(model.fit(texts, [1, 1, 0, 0]), texts[:2], budget=3, effort=0.1)
    assert "terms" not in found.method
    assert found.lower_bound.max() <= 1
    assert not found.trusts_cleaner


@pytest.mark.parametrize(("name", "is_assumed"), [("stems", True), ("signed", False)])
def test_the_result_states_what_its_proofs_rest_on(name, is_assumed):
    texts, y = corpus(np.random.default_rng(0))
    found = evade(make_pipeline(*FRONTS[name](), LogisticRegression()).fit(texts, y), texts[:4])
    assert "notes" in found.covered_words
    assert any("each word on its own" in note for note in found.notes) == is_assumed


def test_a_budget_is_shared_between_words_and_numbers():
    texts, y = corpus(np.random.default_rng(0))
    X = pd.DataFrame({"text": texts, "links": y * 1.0})
    columns = make_column_transformer((TfidfVectorizer(), "text"), remainder="passthrough")
    model = make_pipeline(columns, LogisticRegression()).fit(X, y)
    problem, scores = Problem.of(Detector(model), X, None, budget=2), []

    def judge(edits, budget):
        assert problem.space.costs(edits) == budget
        scores.append(model.decision_function(edited := problem.space.samples(edits))[0])
        assert edited.links.tolist() == [0]
        return np.array([False])

    assert lower_scores(problem, np.array([1]), np.array([1.0, 2.0]), judge)
    assert scores[1] < scores[0]


def test_a_long_link_that_is_read_whole_is_proven_only_as_far_as_it_was_tried():
    texts = ["cheap pills offer ab.cd.ef.gh.ij.kl.mn.op.qr", "notes"]
    model = make_pipeline(CountVectorizer(analyzer=str.split), LogisticRegression())
    threat = ThreatModel(words={"add": False})
    found = evade(model.fit(texts, [1, 0]), texts[:1], threat, threshold=-9, effort=0.1)
    assert found.lower_bound.tolist() == [2]
