import base64
import re

import numpy as np
import pandas as pd
import pytest
from sklearn.feature_extraction.text import CountVectorizer, HashingVectorizer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from stockade import InputError, ThreatModel, evade
from stockade.attacks.checks import edges
from stockade.defenses import MultipleInstanceLR, TextNormalizer
from stockade.mail.editing.message import RawMail
from stockade.mail.parsing import mail_text
from stockade.threat.edits import Change, Edits
from stockade.threat.text.disguise import Disguise
from stockade.threat.text.kinds import ADD, DISGUISE
from stockade.threat.text.lexicon import Lexicon
from stockade.threat.text.tokenizer import Tokenizer, spans_of, word_spans
from tests import oracles

DISGUISES = ThreatModel(words={"add": False})


def spam_filter(spam="cheap", ham="agenda", **options):
    model = make_pipeline(CountVectorizer(**options), LogisticRegression(C=100))
    return model.fit([spam, ham, ham, ""], [1, 0, 0, 0])


@pytest.mark.parametrize(
    ("text", "options", "edited"),
    [
        ("Cheap, CHEAP cheapest cheap.", {}, "Che4p, CHE4P cheapest che4p."),
        ("İİ so chéap\n", {"strip_accents": "unicode"}, "İİ so ché4p\n"),
        ("cheap Cheap", {"lowercase": False}, "che4p Cheap"),
        ("cheap", {"ham": "che4p"}, "ch3ap"),
        ("cheap", {"ham": "che", "token_pattern": "[a-z]+"}, "ch3ap"),
        ("win 1999", {"spam": "1999"}, "win 19x99"),
    ],
)
def test_a_disguise_changes_one_word_everywhere_into_an_unknown_one(text, options, edited):
    found = evade(spam_filter(**options), [text], DISGUISES)
    assert (found.cost[0], found.samples) == (1, [edited])


def test_added_words_follow_the_untouched_message():
    found = evade(spam_filter(), ["<b>cheap</b>"], ThreatModel(words={"disguise": False}))
    assert found.samples[0] == "<b>cheap</b>" + " agenda" * int(found.cost[0])
    assert [(c.action, c.name, c.times) for c in found.changes(0)] == [
        ("add", "agenda", found.cost[0])
    ]


def test_texts_come_back_in_their_container():
    model = spam_filter()
    series = pd.Series(["cheap", "agenda"], index=[5, 5], name="body")
    expected = pd.Series(["che4p", "agenda"], index=[5, 5], name="body")
    pd.testing.assert_series_equal(evade(model, series, DISGUISES).samples, expected)
    longer = evade(model, np.array(["cheap"]), ThreatModel(words={"disguise": False})).samples
    assert isinstance(longer, np.ndarray)
    assert longer[0].startswith("cheap agenda")


@pytest.mark.parametrize(
    ("text", "edited"),
    [
        ("a b c d", ["a b c d hi", "hi a b c d", "a b hi c d"]),
        ("one\n", ["one\nhi", "hi one\n", "one hi\n"]),
        ("一二三。四五", ["一二三。四五 hi", "hi 一二三。四五", "一二三。 hi 四五"]),
        ("", ["hi", "hi", "hi"]),
    ],
)
def test_a_word_goes_after_before_or_inside_the_text_at_one_price(text, edited):
    space = evade(spam_filter(ham="hi"), [text]).space
    column = space.first_word[0] + space.lexicons[0].index["hi"]
    edits = Edits.of([0] * 3, [[Change(column, 1, ADD, variant)] for variant in range(3)])
    assert (space.samples(edits), space.costs(edits).tolist()) == (edited, [1, 1, 1])


def test_any_mix_of_places_and_spellings_changes_only_the_words_paid_for():
    random = np.random.default_rng(0)
    texts, labels = oracles.random_texts(random)
    texts = [" " * (at % 3) + text + "\n" * (at % 2) for at, text in enumerate(texts)]
    model = make_pipeline(CountVectorizer(), LogisticRegression()).fit(texts, labels)
    space = evade(model, texts).space
    edits = edges.scattered(space, np.arange(200) % len(texts), random)
    expected = space.values(edits.rows).toarray()
    hidden, added = edits.where(edits.kinds == DISGUISE), edits.where(edits.kinds == ADD)
    expected[hidden.owners, hidden.columns] = 0
    np.add.at(expected, (added.owners, added.columns), added.values)
    assert len(set(added.variants)) > 2
    np.testing.assert_array_equal(space.contents(edits).values.toarray(), expected)


@pytest.mark.parametrize(
    ("head", "body"),
    [
        (b"", b"one two three four\n"),
        (b"Content-Transfer-Encoding: base64\n", base64.b64encode(b"one two three four")),
        (b"Content-Type: text/html\n", b'<body><a title="a b c">one</a> two three four</body>'),
    ],
)
def test_words_go_before_and_inside_raw_mail(head, body):
    template = RawMail.of(b"Subject: news\n" + head + b"\n" + body).template
    words = mail_text(template.written(None, {0: ["first"], 0.5: ["café"]}), "it").split()
    assert words[:3] == ["news", "first", "one"]
    assert 2 < words.index("café") < words.index("four")
    assert len(words) == 7


def test_a_disguise_may_use_a_letter_that_the_mails_charset_lacks():
    head = b"Content-Type: text/plain; charset=iso-8859-1\nContent-Transfer-Encoding: 8bit\n\n"
    edited = RawMail.of(head + b"caf\xe9").template.written(lambda _: [(3, 4, "ě")])
    assert mail_text(edited, "it").strip() == "cafě"


@pytest.mark.parametrize(
    "word", ["cheap", "a", "100", "дешево", "免费", "奖", "ฟรี", "मुफ़्त", "مجانا"]
)
@pytest.mark.parametrize("variant", range(Disguise.variants))
def test_each_spelling_hides_a_word_in_any_script_and_all_but_digits_from_the_normaliser(
    word, variant
):
    tokenizer, clean = Tokenizer(every_script=True), TextNormalizer().fit([word]).transform
    disguise = Disguise(Lexicon([word, *word], tokenizer), variant)
    ((_, _, spelling),) = disguise.respellings(word, [word])
    assert tokenizer(spelling)
    assert {word, *word}.isdisjoint(tokenizer(spelling))
    assert (clean([spelling]) == clean([word])) == (spelling == "che4p")


LIMITED = {
    "additive": lambda: make_pipeline(CountVectorizer(), LogisticRegression()),
    "presence": lambda: make_pipeline(CountVectorizer(binary=True), LogisticRegression()),
    "tree": lambda: make_pipeline(CountVectorizer(), DecisionTreeClassifier(random_state=0)),
    "tf-idf": lambda: make_pipeline(TfidfVectorizer(), LogisticRegression(C=10)),
    "pairs": lambda: make_pipeline(CountVectorizer(ngram_range=(1, 2)), LogisticRegression()),
    "halves": lambda: MultipleInstanceLR(split="H"),
    "kernel": lambda: make_pipeline(CountVectorizer(binary=True), SVC()),
    "hashing": lambda: make_pipeline(HashingVectorizer(n_features=2**12), LogisticRegression(C=10)),
}


@pytest.mark.parametrize("family", LIMITED)
@pytest.mark.parametrize("vocabulary", [["notes", "Lunch"], ["unheard"], []])
def test_keep_and_vocabulary_hold_for_every_method(family, vocabulary):
    texts, labels = oracles.random_texts(np.random.default_rng(len(vocabulary)))
    model = LIMITED[family]().fit(texts, labels)
    spam, keep = np.array(texts)[model.predict(texts) == 1][:8].tolist(), ["CHEAP", "offer", "the"]
    words = {"keep": keep, "vocabulary": vocabulary, "disguise": 1.5}
    found = evade(model, spam, ThreatModel(words=words), budget=3)
    keep, vocabulary = ([word.lower() for word in it] for it in (keep, vocabulary))

    def flags(texts):
        return model.predict(texts) == 1

    truth = np.array(
        [oracles.true_word_cost(flags, it, 1, 1.5, 3, True, keep, vocabulary) for it in spam]
    )
    is_exact = family in ("additive", "presence", "tree")
    (oracles.assert_exact if is_exact else oracles.assert_brackets)(found, truth)
    assert found.doubt is None
    for change in (it for at in range(len(spam)) for it in found.changes(at)):
        assert change.name in vocabulary if change.action == "add" else change.name not in keep
    if family in ("tf-idf", "hashing"):
        np.testing.assert_array_equal(np.isfinite(found.cost), np.isfinite(truth))


def test_a_function_is_offered_the_words_of_the_vocabulary():
    threat = ThreatModel(words={"vocabulary": {"Xyzzy"}})
    found = evade(lambda texts: ["xyzzy" not in it for it in texts], ["cheap"], threat)
    assert found.samples == ["cheap xyzzy"]
    assert any("vocabulary" in note for note in found.notes)


def test_keep_and_vocabulary_round_trip_through_a_threat_file(tmp_path):
    threat = ThreatModel(words={"add": 2, "keep": ("paypal",), "vocabulary": np.array(["会议"])})
    (tmp_path / "threat.toml").write_text(threat.to_toml(), encoding="utf-8")
    assert ThreatModel.from_toml(tmp_path / "threat.toml") == threat


@pytest.mark.parametrize("key", ["keep", "vocabulary"])
@pytest.mark.parametrize("value", ["paypal", True, [1], [" "], [["a"]], {"a": 1}])
def test_keep_and_vocabulary_must_list_words(key, value):
    with pytest.raises(InputError, match=f"words: {key} must"):
        ThreatModel(words={key: value})


@pytest.mark.parametrize("pattern", [r"(?u)\b\w\w+\b", r"\w+"])
def test_seeking_words_finds_what_cutting_does(pattern):
    random, tokenizer = np.random.default_rng(0), Tokenizer(re.compile(pattern))
    words = ["a", "aa", "aba", "a_", "é", "aé", "a b"]
    for letters in ("aaAb_ -", "aaAbÉé -", "aab İ"):
        for text in map("".join, random.choice(list(letters), (100, 12))):
            assert tokenizer(text) == re.findall(pattern, text.lower())
            sought, cut = spans_of(tokenizer, text, words), word_spans(tokenizer, text)
            assert [sought.get(it, []) for it in words] == [cut.get(it, []) for it in words]
