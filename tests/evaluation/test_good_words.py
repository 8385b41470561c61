import json

import numpy as np
import pytest

from stockade import InputError, ThreatModel, audit
from stockade.evaluation.good_words.scenarios import scenarios_of

WORDS = [f"w{at:02}" for at in range(80)]
WEIGHTS = dict(zip(WORDS, np.linspace(-2, 2, 80), strict=True))
ALL = "frequent,indicative,random,first,best"


class Filter:
    """Linear in the words present, and shows only verdicts."""

    def __init__(self, weights=WEIGHTS):
        self.weights, self.asked = weights, 0

    def score(self, text):
        return sum(self.weights.get(word, 0) for word in sorted(set(text.split()))) - 0.01

    def __call__(self, texts):
        self.asked += len(texts)
        return ["spam" if self.score(text) > 0 else "ham" for text in texts]


@pytest.fixture(scope="module")
def mail():
    random = np.random.default_rng(0)
    spam = [" ".join(random.choice(WORDS[40:], 6)) for _ in range(20)]
    ham = [" ".join([*random.choice(WORDS[:50], 8), "hello"]) for _ in range(80)]
    return spam + ham, ["spam"] * 20 + ["ham"] * 80


@pytest.fixture(scope="module")
def curves(mail):
    return {it.name: it for it in audit(Filter(), *mail, budget=0, good_words=ALL).good_words}


def test_first_finds_only_words_of_negative_weight(curves):
    assert len(curves["first"].words) > 20
    assert all(WEIGHTS[word] < 0 for word in curves["first"].words)
    assert 0 < curves["first"].queries < curves["best"].queries


def test_best_finds_the_most_negative(curves):
    assert set(curves["best"].words[:5]) <= set(WORDS[:7])
    assert not set(curves["first"].words[:5]) <= set(WORDS[:7])


def test_passive_lists_and_their_curves(curves, mail):
    assert curves["frequent"].words[0] == "hello"
    assert not set(curves["indicative"].words) & set(WORDS[50:])
    curve = curves["indicative"]
    assert (curve.queries, curve.measuring_queries) == (0, 20 * (len(curve.words_added) - 1))
    for count, rate in zip(curve.words_added, curve.detection_rate, strict=True):
        texts = [" ".join([text, *curve.words[:count]]) for text in mail[0][:20]]
        assert rate == Filter()(texts).count("spam") / 20


def test_random_words_differ_between_messages_and_follow_the_seed(curves, mail):
    drawn = [draft.added for draft in curves["random"].evasions]
    assert len({words[0] for words in drawn}) > 5
    (again,) = audit(Filter(), *mail, budget=0, good_words="random").good_words
    assert [draft.added for draft in again.evasions] == drawn


def test_a_word_that_no_search_knows_reaches_the_main_curve(mail):
    model = Filter(WEIGHTS | {"abracadabra": -99})
    result = audit(model, *mail, budget=3, good_words=["abracadabra"])
    assert result.good_words[0].detection_rate.tolist() == [1, 0]
    assert result.detection_rate[1] == 0
    assert set(model(result.evasions.samples)) == {"ham"}
    on_tricks = sum(trick.queries for trick in result.tricks.values())
    assert result.evasions.queries + on_tricks == model.asked - 20


def test_widening_the_space_keeps_cheaper_evasions(mail):
    model = Filter(WEIGHTS | {"aa": -0.01, "ab": -0.01, "ac": -0.01, "ad": -0.01, "ae": -99})
    alone = audit(model, *mail, budget=6).evasions
    both = audit(model, *mail, budget=6, good_words=["aa", "ab", "ac", "ad", "ae"]).evasions
    assert alone.cost.min() < 5
    assert both.cost.tolist() == np.minimum(alone.cost, 5).tolist()
    assert set(model(both.samples)) == {"ham"}


def test_forbidden_words_stay_out_of_the_main_curve(mail):
    threat = ThreatModel(words={"add": False, "disguise": False})
    result = audit(Filter(), *mail, threat, good_words="indicative")
    assert (result.good_words[0].detection_rate[-1], result.detection_rate[-1]) == (0, 1)
    assert "forbids adding words" in repr(result)


def test_a_slow_filter_gets_few_queries(mail):
    model = Filter()
    model.samples_per_scenario = 6
    (curve,) = audit(model, *mail, budget=0, good_words="best").good_words
    assert len(curve.rows) == 6
    assert 0 < curve.queries <= 120


def test_finding_no_words_is_not_safety(mail):
    result = audit(lambda texts: ["spam"] * len(texts), *mail, budget=0, good_words="first,best")
    assert repr(result).count("for lack of words to add") == 2
    assert "do not show that a model is safe" in repr(result)


def test_a_file_of_words_stays_text(mail, tmp_path):
    path = tmp_path / "<img>\x1b.txt"
    path.write_text("W00\nw01 w00\n")
    result = audit(Filter(), *mail, budget=1, good_words=path)
    result.to_html(tmp_path / "r.html")
    result.to_json(tmp_path / "r.json")
    assert "<img>" not in (tmp_path / "r.html").read_text()
    assert "\x1b" not in repr(result)
    (curve,) = json.loads((tmp_path / "r.json").read_text())["good_words"]["curves"]
    assert (curve["words"], curve["words_added"]) == (["W00", "w01", "w00"], [0, 1, 2, 3])


@pytest.mark.parametrize("wanted", ["frequnt", ["best", "wishes"], 3, [3]])
def test_unknown_scenarios_are_refused(wanted):
    with pytest.raises(InputError, match=r"good.words"):
        scenarios_of(wanted)


def test_tables_are_refused():
    with pytest.raises(InputError, match="no text"):
        audit(lambda X: X[:, 0], [[1], [0]], [1, 0], threshold=0.5, good_words="random")


def test_raw_messages_are_attacked_like_their_texts(mail):
    def judge(messages):
        return Filter()([it.decode().partition("\n\n")[2] for it in messages])

    messages = [f"Subject: news\n\n{text}\n".encode() for text in mail[0]]
    (curve,) = audit(judge, messages, mail[1], budget=0, good_words="best").good_words
    assert set(curve.words[:5]) <= set(WORDS[:7])
    assert curve.detection_rate[-1] == 0


@pytest.mark.parametrize("listed", [WORDS[20:30], []])
def test_only_words_of_the_vocabulary_are_added(mail, listed):
    threat = ThreatModel(words={"vocabulary": listed})
    result = audit(Filter(), *mail, threat=threat, budget=0, good_words=[ALL, WORDS], tricks=False)
    assert len(result.good_words) == 6
    for curve in result.good_words:
        assert set(curve.words) <= set(listed)
        assert bool(curve.words) == bool(listed)
