"""Random vectorisers and classifiers, against every edit of up to two words."""

import itertools
from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import assume, given, reject
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer, TfidfVectorizer
from sklearn.feature_selection import SelectKBest, chi2
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Binarizer, FunctionTransformer, MaxAbsScaler, Normalizer

from stockade import ThreatModel, evade
from stockade.attacks.verifier import REFUTED
from stockade.defenses import AnyOf, BoundedLinearSVC, MultipleInstanceLR, PassageClassifier
from tests.generated.classifiers import CALIBRATED, LINEAR, SMOOTH, TREES, WRAPPERS, flags

pytestmark = pytest.mark.filterwarnings("ignore")

WORDS = ["cheap", "Cheap", "che4p", "pills", "the", "notes", "café", "Mail™", "50", "x", "ΣΟΦΟΣ"]
PATTERNS = [
    r"(?u)\b\w\w+\b",
    r"\b[a-z]{2,}\b",
    r"\S+",
    r"[^\W\d]+",
    r"\b(?!\d+\b)\w+",
    r"\b\w{2,5}\b",
]
AFTER = {
    "best": lambda: SelectKBest(chi2, k=5),
    "weighted": TfidfTransformer,
    "unit": Normalizer,
    "maxabs": MaxAbsScaler,
    "binarize": lambda: Binarizer(threshold=1),
    "log": lambda: FunctionTransformer(np.log1p),
}
CLASSIFIERS = LINEAR | SMOOTH | {it: TREES[it] for it in ("forest", "light", "extreme")}
CLASSIFIERS |= {f"instances {it}": MultipleInstanceLR(split=it) for it in "HTPS"}
# These read the texts themselves, and cut them as the vectoriser does.
READERS = ("passages", "any of")


@dataclass(frozen=True)
class TextCase:
    seed: int
    options: dict
    weighting: dict | None
    after: tuple[str, ...]
    classifier: str
    wrapper: str
    add: float
    disguise: float
    threshold: float | None


text_cases = st.builds(
    TextCase,
    seed=st.integers(0, 10_000),
    options=st.fixed_dictionaries(
        {},
        optional={
            "token_pattern": st.sampled_from(PATTERNS),
            "lowercase": st.booleans(),
            "strip_accents": st.sampled_from(["unicode", "ascii"]),
            "binary": st.booleans(),
            "ngram_range": st.sampled_from([(1, 2), (1, 2), (2, 2), (1, 3)]),
            "stop_words": st.just(["the"]),
            "max_features": st.sampled_from([6, 20]),
            "dtype": st.sampled_from([np.float64, np.float32]),
        },
    ),
    weighting=st.none()
    | st.fixed_dictionaries(
        {"norm": st.sampled_from(["l2", "l1", None])},
        optional={"sublinear_tf": st.booleans(), "use_idf": st.booleans()},
    ),
    after=st.lists(st.sampled_from(sorted(AFTER)), max_size=1).map(tuple),
    classifier=st.sampled_from([*sorted(CLASSIFIERS), *sorted(LINEAR), *READERS * 3]),
    wrapper=st.sampled_from(["none"] * 12 + sorted(WRAPPERS)),
    add=st.sampled_from([1, 1, 1.5, 0]),
    disguise=st.sampled_from([1, 1, 0.8, 0]),
    threshold=st.sampled_from([None, None, 0.3, -0.2]),
)


def edits_of(text, case, vectorizer, most=2):
    """Each text that up to so many changes make, with its price."""
    prepare, cut = vectorizer.build_preprocessor(), vectorizer.build_tokenizer()
    known = {*" ".join(vectorizer.vocabulary_).split(), *(vectorizer.stop_words or ())}

    def read(word):
        return tuple(cut(prepare(word)))

    def disguises(word):
        lookalikes = (word[0] + word[1:].replace(*it, 1) for it in ("a4", "e3", "i1", "o0", "s5"))
        return [it for it in (*lookalikes, "qq") if it != word and known.isdisjoint(read(it))]

    words = tuple(text.split())
    tokens = {read(word) for word in words if len(read(word)) == 1}
    # A word that shares its token with a longer one cannot be disguised apart from it.
    tokens -= {(token,) for word in words if len(read(word)) > 1 for token in read(word)}
    addable = [word for word in [*WORDS, "zz"] if len(read(word)) == 1] if case.add else []
    for size in range(most + 1 if case.disguise else 1):
        for hidden, choice in itertools.product(itertools.combinations(tokens, size), (0, -1)):
            layer = {tuple(disguises(it)[choice] if read(it) in hidden else it for it in words)}
            for added in range(most + 1 - size):
                yield from ((" ".join(it), size * case.disguise + added * case.add) for it in layer)
                layer = {
                    (*it[:at], word, *it[at:])
                    for it in (layer if size + added < most else ())
                    for word in addable
                    for at in range(len(it) + 1)
                }


def check(case):
    random, y = np.random.default_rng(case.seed), np.arange(60) % 2
    leanings = random.dirichlet(np.ones(len(WORDS)) * 0.7, 2)
    texts = [" ".join(random.choice(WORDS, random.integers(1, 6), p=leanings[it])) for it in y]
    kind = CountVectorizer if case.weighting is None else TfidfVectorizer
    vectorizer = kind(**case.options, **case.weighting or {})
    wrap = WRAPPERS.get(case.wrapper, lambda it: it)
    classifier = wrap(clone(CLASSIFIERS.get(case.classifier, BoundedLinearSVC(0.5))))
    try:
        if case.classifier in READERS:
            model = passages = PassageClassifier(vectorizer=clone(vectorizer), passes=30)
            if case.classifier == "any of":
                members = [passages, make_pipeline(clone(vectorizer), BoundedLinearSVC(0.5))]
                model = AnyOf(members, thresholds=[0, 0.2])
            model = wrap(model).fit(texts, y)
            vectorizer = clone(passages).fit(texts, y).vectorizer_
        elif case.classifier == "instances H" and case.wrapper == "none":
            vectorizer = (model := classifier.fit(texts, y)).vectorizer_
        else:
            model = make_pipeline(vectorizer, *(AFTER[it]() for it in case.after), classifier)
            model.fit(texts, y)
        flagged = flags(model, texts[:10], 1, case.threshold)
    except Exception:
        reject()  # The library itself has no use for this pipeline.

    # No probability lies under a negative threshold.
    assume((case.threshold or 0) >= 0 or hasattr(model, "decision_function"))
    threat = ThreatModel(words={"add": case.add or False, "disguise": case.disguise or False})
    found = evade(model, texts[:10], threat, threshold=case.threshold, budget=4, effort=0.1)
    # A calibration may fall. Any other view must pass its check.
    assert found.doubt != REFUTED if case.wrapper in CALIBRATED else found.doubt is None
    assert ((found.cost > 0) == flagged).all()
    assert not flags(model, found.samples, 1, case.threshold)[np.isfinite(found.cost)].any()
    for row in np.flatnonzero(found.lower_bound)[:3]:
        edits = [
            it
            for it in edits_of(texts[row], case, vectorizer)
            if it[1] < found.lower_bound[row] - 1e-9
        ]
        passing = ~flags(model, [text for text, _ in edits], 1, case.threshold)
        assert not passing.any(), (texts[row], found.lower_bound[row], edits[passing.argmax()])
    return found


@given(text_cases)
def test_no_bound_exceeds_an_evasion_of_a_text(case):
    check(case)
