import json
import re
import unicodedata
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.pipeline import make_pipeline

from stockade import InputError, ThreatModel, audit
from stockade.attacks.problem import Problem
from stockade.attacks.tricks import attack
from stockade.attacks.tricks.attack import try_tricks
from stockade.detectors.detector import Detector
from stockade.evaluation.gate import parse_gate
from stockade.report.headline.audit import audit_headline
from tests.oracles import linear

WORDS = ["cheap", "meeting", "notes", "offer", "pills", "thanks"]
SPAM = ["cheap pills offer", "cheap pills", "pills offer thanks", "cheap offer", "offer"]
HAM = ["meeting notes", "thanks for the notes", "a meeting"]
X, Y = SPAM + HAM, ["spam"] * len(SPAM) + ["ham"] * len(HAM)
RESPELLINGS = ["lookalikes", "invisible", "spacing"]


def bag(weights, bias, binary=True):
    vectorizer = CountVectorizer(vocabulary=WORDS, binary=binary).fit(X)
    return make_pipeline(vectorizer, linear(weights, bias, ("ham", "spam")))


def usual(binary=True):
    return bag([2, -1, -0.5, 1, 3, -0.25], -1.1, binary)


def rates(model, **options):
    tricks = audit(model, X, Y, budget=1, **options).tricks
    return {name: it.detection_rate for name, it in tricks.items()}


def has_offer(clean=str):
    return lambda texts: [bool(re.search("cheap|pills|offer", clean(it))) for it in texts]


def test_each_trick_is_tried_alone_and_with_padding():
    tricks = audit(usual(), X, Y, budget=1).tricks
    together = [f"{name}+padding" for name in RESPELLINGS]
    assert list(tricks) == ["padding", *RESPELLINGS, *together, "all"]
    for name in [*RESPELLINGS, *together, "all"]:
        assert tricks[name].detection_rate == tricks[name].certified_rate == 0
    assert tricks["all"].queries == 0


@pytest.mark.parametrize("seed", range(5))
def test_padding_meets_enumeration_for_a_linear_model(seed):
    model = bag(np.random.default_rng(seed).normal([2, -1, -1, 2, 2, 0]), -1)
    paddings = [" ".join(it) for size in range(7) for it in combinations(WORDS, size)]
    truth = [(model.predict([f"{it}\n{pad}" for pad in paddings]) == "spam").all() for it in SPAM]
    padding = audit(model, X, Y, budget=1).tricks["padding"]
    assert padding.flagged.tolist() == truth
    assert padding.proven.tolist() == truth
    assert padding.detection_rate == padding.certified_rate == np.mean(truth)


def test_words_without_weight_dilute_a_normalised_text():
    vectorizer = TfidfVectorizer(vocabulary=WORDS).fit(X)
    model = make_pipeline(vectorizer, linear([9, 2, 2, 9, 9, 0.1], -1, ("ham", "spam")))
    assert rates(model)["padding"] == 0


def test_a_word_that_counts_each_time_lets_everything_through():
    assert rates(bag([90, -0.1, 0, 90, 90, 0], -1, binary=False))["padding"] == 0


@pytest.mark.parametrize("end", [slice(200), slice(-200, None)])
def test_a_model_that_reads_one_end_is_padded_at_that_end(end):
    assert rates(has_offer(lambda text: text[end]))["padding"] == 0


def test_a_model_that_gives_up_on_long_texts_meets_the_run_of_letters():
    result = audit(has_offer(lambda it: "" if "a" * 9999 in it else it), X, Y, budget=1)
    assert result.tricks["padding"].variants == {"one long run of letters on both sides": 5}


def test_a_cleaner_must_undo_every_variant():
    def usual_ones(text):
        return re.sub("[\u200b-\u200d\u00ad]", "", unicodedata.normalize("NFKC", text))

    def all_invisible(text):
        return "".join(it for it in text if unicodedata.category(it) not in ("Cf", "Mn"))

    assert rates(has_offer(usual_ones))["invisible"] == 0
    assert rates(has_offer(usual_ones))["lookalikes"] == 0
    thorough = audit(has_offer(all_invisible), X, Y, budget=1).tricks["invisible"]
    assert (thorough.detection_rate, thorough.certified_rate) == (1, 0)


def test_padding_defeats_a_rule_against_unreadable_text():
    def flags(texts):
        readable = [np.mean([it in WORDS for it in text.split()] or [1]) for text in texts]
        return np.array(has_offer()(texts)) | (np.array(readable) < 0.2)

    found = rates(flags)
    # One message has enough helpful words of its own.
    assert (found["padding"], found["invisible"]) == (1, 0.8)
    assert found["invisible+padding"] == found["all"] == 0


def test_helpful_words_stay_readable_where_a_text_without_words_is_flagged():
    model = bag([2, -1, -0.5, 1, 3, -0.75], 0.5)
    tricks = audit(model, X, Y, ThreatModel(words={"add": False}), budget=1).tricks
    for name in RESPELLINGS:
        assert tricks[name].flagged.tolist() == ["thanks" not in text for text in SPAM]


def test_the_threat_model_rules_tricks_out():
    assert list(rates(usual(), threat=ThreatModel(words={"disguise": False}))) == ["padding"]
    assert list(rates(usual(), threat=ThreatModel(words={"add": False}))) == [*RESPELLINGS, "all"]
    assert rates(usual(), tricks=False) == {}
    with pytest.raises(InputError, match="True or False"):
        rates(usual(), tricks="padding")


def test_kept_words_and_a_vocabulary_bind_the_tricks():
    threat = ThreatModel(words={"keep": ["pills"], "vocabulary": ["thanks"]})
    found = rates(usual(binary=True), threat=threat)
    assert found["padding"] == 0.8
    assert found["all"] == found["spacing"] == 0.6


def test_only_the_free_texts_of_a_table_are_rewritten():
    table = pd.DataFrame({"subject": X, "body": X, "links": 1})
    reads = make_column_transformer((CountVectorizer(vocabulary=WORDS), "subject")).fit(table)
    model = make_pipeline(reads, usual()[-1])

    def tricks(*frozen):
        threat = ThreatModel(columns={name: {"direction": "fixed"} for name in frozen})
        return audit(model, table, Y, threat, budget=1).tricks

    assert tricks("body")["all"].detection_rate == 0
    assert tricks("subject")["all"].detection_rate == 0.8
    assert tricks("subject", "body") == {}


def test_a_refuted_proof_voids_them_all(monkeypatch):
    monkeypatch.setattr(attack, "survives_padding", lambda *given: np.ones(len(given[3]), bool))
    result = audit(bag([2, -1, -1, 1, 3, -1], -1.1), X, Y, budget=1)
    padding = result.tricks["padding"]
    assert (padding.certified_rate, padding.detection_rate) == (0, 0.4)
    assert "Every proof about padding was dropped" in str(result)


def test_a_sample_that_the_model_fails_on_is_neither_an_evasion_nor_safe():
    def strict(texts):
        return has_offer()([text.encode("ascii").decode() for text in texts])

    result = audit(strict, X, Y, budget=0)
    assert result.tricks["invisible"].detection_rate == 0
    assert result.tricks["invisible"].refused == 25
    assert result.tricks["invisible"].unanswered_rate == 1
    assert result.tricks["padding"].unanswered_rate == 0
    report = " ".join(str(result).split())
    assert "(and 100% unanswered)" in report
    assert "so they count as lost" in report
    gate = parse_gate("0.5@invisible", 0, accepts_uncertified=True)
    assert not gate.check("strict", result.tricks["invisible"]).passed


def test_a_draw_is_seeded_and_never_under_what_is_proven():
    texts = SPAM * 40 + HAM
    model = bag([2, -1, -1, 1, 3, 0], -1.1)
    problem = Problem.of(Detector(model), texts, None, budget=1, targets=np.arange(200))
    whole, drawn, again = (try_tricks(problem, ["padding"], most) for most in (200, 20, 20))
    assert list(drawn) == ["padding"]
    assert (whole["padding"].is_estimate, drawn["padding"].is_estimate) == (False, True)
    assert drawn["padding"].tried == 20
    assert drawn["padding"].detection_rate == whole["padding"].detection_rate == 0.6
    assert (drawn["padding"].weights == again["padding"].weights).all()


def test_the_report_says_that_it_drew(tmp_path):
    result = audit(has_offer(), SPAM * 50 + HAM, ["spam"] * 250 + ["ham"] * 3, budget=0)
    assert "a seeded draw of 200 of the 250 samples detected" in " ".join(str(result).split())
    result.to_json(tmp_path / "result.json")
    padding = json.loads((tmp_path / "result.json").read_text())["models"][0]["tricks"]["padding"]
    assert (padding["detection_rate"], padding["certified_rate"], padding["tried"]) == (1, 0, 200)


def test_the_headline_names_padding_beside_a_worse_trick():
    result = audit(bag([2, -1, -1, 1, 3, -1], -1.1), X, Y, budget=0.5)
    assert "from 80.0% to 0%, and with padding to 40.0%." in " ".join(str(result).split())


def test_the_headline_leads_with_a_trick_only_if_the_curve_hides_it():
    hard = str(audit(bag([9, -1, -1, 9, 9, -1], -1), X, Y, budget=0.5))
    assert hard.startswith("With look-alike letters, detection falls from 100% to 0%. Without")
    assert "(not against tricks such as padding)" in " ".join(hard.split())
    assert str(audit(usual(), X, Y, budget=5)).startswith("Over half the spam gets through")


def test_benign_samples_of_the_reference_serve_as_padding():
    def model(texts):
        return [
            it and "kind regards, Ada" not in text
            for it, text in zip(flags(texts), texts, strict=True)
        ]

    flags = has_offer()
    assert rates(model)["padding"] == 1
    assert rates(model, reference=[*X, "kind regards, Ada"])["padding"] == 0


def test_harmful_padding_is_named_even_where_no_trick_leads():
    found = audit_headline([audit(usual(binary=False), X, Y)])
    assert not found.sentence.startswith("With ")
    assert found.others == ("With padding, which costs nothing, detection falls to 0%.",)
