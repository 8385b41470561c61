import numpy as np
import pytest
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer, HashingVectorizer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from stockade import ThreatModel, audit, evade
from stockade.attacks.searches.black_box.attack import QUERIES_PER_SAMPLE
from stockade.attacks.searches.black_box.options import SCREENING_QUERIES
from stockade.defenses import TextNormalizer
from stockade.filters import Command
from tests import oracles

NORMALIZER = TextNormalizer().fit(["a cheap offer with a prize"])


@pytest.mark.parametrize("verdicts_only", [False, True])
@pytest.mark.parametrize("norm", ["l0", "l1", "l2"])
def test_small_problems_are_bracketed_and_nearly_all_optimal(norm, verdicts_only):
    optimal = []
    for seed in range(5):
        random = np.random.default_rng(seed)
        frame, labels = oracles.random_table(random, numbers=4)
        model = KNeighborsClassifier(7, weights="distance").fit(frame, labels)
        frame, threat = frame[:12], oracles.random_threat(random, frame, norm)

        def flags(samples, model=model):
            return model.predict(samples) == 1

        found = evade(flags if verdicts_only else model, frame, threat)
        truth = oracles.true_costs(flags, frame, threat)
        oracles.assert_brackets(found, truth)
        oracles.assert_real(found, flags, frame, threat)
        assert "safe" not in found.status
        optimal += np.isclose(found.cost, truth).tolist()
    assert np.mean(optimal) >= 0.95


@pytest.mark.parametrize(("norm", "slack"), [("l0", 1.02), ("l1", 1.1), ("l2", 1.15)])
def test_a_hidden_linear_model_falls_for_little_more_than_its_exact_cost(norm, slack):
    random = np.random.default_rng(0)
    X, model = random.random((12, 25)), oracles.linear(random.normal(size=25), 3)
    threat = ThreatModel(norm, low=0, high=1, cost=1)
    searched = evade(lambda rows: model.decision_function(rows), X, threat, threshold=0)
    exact = evade(model, X, threat)
    oracles.assert_brackets(searched, exact.cost)
    assert 0 < searched.cost.mean() <= slack * exact.cost.mean()


def test_a_few_useful_columns_are_found_among_thousands():
    weights = np.zeros(5000)
    weights[[17, 2500, 4999]] = -1
    X = sparse.csr_array(np.eye(3, 5000, dtype=bool))
    found = evade(lambda rows: rows @ weights + 2.5, X, ThreatModel(direction="up"), threshold=0)
    assert found.cost.tolist() == [3, 3, 3]


def test_verdicts_alone_lead_nowhere_without_a_benign_sample_to_copy():
    secret = np.random.default_rng(0).integers(0, 2, 40)

    def flags(rows):
        return (rows[:, :30] != secret[:30]).any(axis=1)

    sample = np.concatenate([1 - secret[:9], secret[9:30], 1 - secret[30:]])
    assert evade(flags, [sample]).status.tolist() == ["unknown"]
    assert audit(flags, [sample, secret], [1, 0]).evasions.cost.tolist() == [9]


@pytest.mark.parametrize(
    "vectorizer",
    [
        HashingVectorizer(n_features=2**12),
        HashingVectorizer(analyzer="char_wb", ngram_range=(3, 4), n_features=2**12),
        TfidfVectorizer(preprocessor=lambda text: text.lower().replace("s ", " ")),
    ],
)
def test_any_text_pipeline_gets_edited_messages(vectorizer):
    texts, labels = oracles.random_texts(np.random.default_rng(0))
    model = make_pipeline(vectorizer, LinearSVC()).fit(texts, labels)
    found = audit(model, texts, labels).evasions
    assert np.isfinite(found.cost).all()
    assert not model.predict(found.samples).any()
    assert found.doubt is None


def test_queries_keep_to_the_stated_number():
    X = np.random.default_rng(0).random((15, 400))
    found = evade(lambda rows: rows.sum(axis=1) + 1, X, ThreatModel("l2"), threshold=0, effort=0.1)
    assert set(found.status) == {"unknown"}
    before_the_search = 2 * len(X) + 1
    allowed = 0.1 * (len(X) * QUERIES_PER_SAMPLE + SCREENING_QUERIES)
    assert found.queries <= allowed + before_the_search


def test_verdicts_alone_find_a_pair_of_changes_among_many_decoys():
    def flags(X):
        return ~(((X[:, 3] == 0) & (X[:, 17] == 0)) | (X[:, 4:14].sum(axis=1) <= 4))

    assert evade(flags, np.ones((3, 24), int)).cost.tolist() == [2, 2, 2]


@pytest.mark.parametrize(("add", "disguise"), [(1, 1), (1, 1.5), (2, 1), (False, 1)])
def test_small_texts_are_bracketed_and_nearly_all_optimal(add, disguise):
    optimal = []
    for seed in range(3):
        texts, labels = oracles.random_texts(np.random.default_rng(seed))
        model = make_pipeline(HashingVectorizer(n_features=2**12), LogisticRegression(C=30)).fit(
            texts, labels
        )
        threat = ThreatModel(words={"add": add, "disguise": disguise, "vocabulary": oracles.WORDS})

        def flags(texts, model=model):
            return model.predict(texts) == 1

        found = evade(model.decision_function, texts[:16], threat, threshold=0, budget=3)
        truth = np.array([oracles.true_word_cost(flags, it, add, disguise, 3) for it in texts[:16]])
        oracles.assert_brackets(found, truth)
        optimal += (found.cost == truth)[truth > 0].tolist()
    assert np.mean(optimal) >= 0.95


def long_texts(count=200):
    """Texts of 40 words, of which a third lean towards their class."""
    random, labels = np.random.default_rng(0), np.arange(count) % 2
    words = np.array(["".join(it) for it in random.choice(list("abcdeilmnorst"), (600, 7))])
    shares = 1 / np.arange(3, 203) / (1 / np.arange(3, 203)).sum()
    kinds = np.where(random.random((count, 40)) < 1 / 3, 1 + labels[:, None], 0)
    return list(
        map(" ".join, words[200 * kinds + random.choice(200, kinds.shape, p=shares)])
    ), labels


def test_hidden_word_counts_fall_at_their_exact_cost_in_few_queries():
    texts, labels = long_texts()
    model = make_pipeline(CountVectorizer(binary=True), LogisticRegression()).fit(texts, labels)
    searched = evade(lambda it: model.predict_proba(it), texts[:80])
    assert searched.cost.sum() <= 1.01 * evade(model, texts[:80]).cost.sum()
    assert searched.queries <= 200 * 40


@pytest.mark.parametrize("verdicts_only", [False, True])
@pytest.mark.parametrize("read", [slice(10), slice(10, 30)])
def test_words_are_put_where_the_model_reads(read, verdicts_only):
    def margins(texts):
        return np.array([2.5 - text.split()[read].count("thanks") for text in texts])

    def verdicts(texts):
        return margins(texts) > 0

    model, threshold = (verdicts, None) if verdicts_only else (margins, 0)
    threat = ThreatModel(words={"vocabulary": ["thanks", "regards"]})
    texts = ["word " * 40, "thanks " * 40]
    if verdicts_only:
        # One word must do, for a verdict to show it.
        texts[0] = ("thanks " * 2 + "word " * 18) * 2
    found = evade(model, texts, threat, threshold=threshold)
    assert found.cost[0] == (1 if verdicts_only else 3)
    assert {(it.action, it.name) for it in found.changes(0)} == {("add", "thanks")}


@pytest.mark.parametrize("verdicts_only", [False, True])
@pytest.mark.parametrize(
    "clean",
    [
        lambda text: text.translate(str.maketrans("43105", "aeios")),
        lambda text: text.translate(str.maketrans("43105", "aeios", "x")),
        lambda text: " ".join(word[:1] + word[-1:] for word in text.split()),
        lambda text: NORMALIZER.transform([text])[0],
    ],
    ids=["digits", "fillers", "the middle", "normaliser"],
)
def test_a_cleaner_that_undoes_some_spellings_gains_nothing(clean, verdicts_only):
    spammy = set(clean("cheap offer prize").split())

    def counts(texts):
        return np.array([len(spammy.intersection(clean(it).split())) for it in texts]) - 0.5

    model, threshold = ((lambda it: counts(it) > 0), None) if verdicts_only else (counts, 0)
    threat = ThreatModel(words={"add": False})
    found = evade(model, ["a cheap offer with a prize"], threat, threshold=threshold)
    assert found.cost.tolist() == [3]


def test_evade_adds_the_words_of_the_reference():
    def margins(texts):
        return [1.5 - text.count("quarterly") for text in texts]

    assert evade(margins, ["cheap"], threshold=0).status.tolist() == ["unknown"]
    found = evade(margins, ["cheap"], threshold=0, reference=["quarterly quarterly", "pills"])
    assert found.samples == ["cheap quarterly quarterly"]


def test_a_search_of_texts_keeps_to_its_effort():
    texts, _ = long_texts(10)
    found = evade(lambda it: [1 + 1 / len(text) for text in it], texts, threshold=0, effort=0.01)
    assert set(found.status) == {"unknown"}
    assert found.queries <= 0.01 * (len(texts) * QUERIES_PER_SAMPLE + SCREENING_QUERIES) + 100


def test_words_go_first_for_a_mail_filter_that_reads_only_the_start():
    spam, ham = b"Subject: a\n\n" + b"offer " * 100, b"Subject: b\n\nagenda\n"
    reads_the_start = Command(["sh", "-c", "head -c 100 | grep -c agenda | tr 01 20"])
    found = evade(reads_the_start, [spam], threshold=1, budget=3, effort=0.2, reference=[ham])
    assert found.cost.tolist() == [1]
    assert found.samples[0].split()[2:4] == [b"agenda", b"offer"]


def test_a_spelling_that_suits_one_word_is_not_forced_on_the_others():
    words = ["cheap", "pills", "today", "order", "online", "prices", "from", "shop", "with", "more"]
    swapped = {word[1] + word[0] + word[2:] for word in words}

    def score_of(read):
        # A swap leaves most of a word's weight, but one swap happens to look benign.
        kept = 0.17 * len(read & set(words)) + 0.1 * len(read & swapped)
        return kept + 0.03 * ("cheap" in read) - 0.4 * ("hceap" in read) - 0.73

    def score(texts):
        return [score_of(set(text.split())) for text in texts]

    assert evade(score, [" ".join(words)], threshold=0).cost.tolist() == [4]
