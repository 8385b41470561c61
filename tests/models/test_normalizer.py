"""`TextNormalizer`: what it restores, what it leaves, and the proofs behind it."""
# ruff: noqa: RUF001

import itertools
import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from stockade import evade, load, save
from stockade._util.errors import InputError
from stockade.defenses import MultipleInstanceLR, PassageClassifier, TextNormalizer
from stockade.detectors.pipeline.analysis import PipelineAnalysis
from stockade.models.normalizer.estimator import restorer_in
from stockade.models.words import word_vectorizer, words_of
from stockade.threat.text.add import Add
from stockade.threat.text.disguise import Disguise
from stockade.threat.text.rewording import Rewording
from stockade.threat.tricks.letters import between_letters
from tests.oracles import true_word_cost

SPAM, HAM = ["cheap", "pills", "offer"], ["lunch", "notes", "agenda"]


def corpus(spam=SPAM, ham=HAM, gap=" "):
    random, labels = np.random.default_rng(0), np.arange(80) % 2
    leanings = np.array([[1] * len(spam) + [6] * len(ham), [6] * len(spam) + [1] * len(ham)])
    shares = leanings / leanings.sum(axis=1, keepdims=True)
    return [gap.join(random.choice(spam + ham, 4, p=shares[it])) for it in labels], labels


@pytest.fixture(scope="module")
def normalizer():
    texts, labels = corpus()
    others = "the top bot cop he to no in a_b_c скидка привет"
    return TextNormalizer().fit([*texts, others], [*labels, 0])


def behind_normalizer(steps):
    """A model whose evasion takes two changes, for which a passage needs a low threshold."""
    model = make_pipeline(TextNormalizer(), *steps).fit(*corpus())
    if isinstance(model[-1], PassageClassifier):
        model[-1].bias_ = -0.6
    return model


def true_cost(model, spam, ham):
    def flags(texts):
        return model.predict(texts) == 1

    return true_word_cost(flags, " ".join(spam), 1, 1, 3, anywhere=True, vocabulary=spam + ham)


def in_script(text, start):
    return "".join(chr(start + ord(it) - ord("a")) if it.isalpha() else it for it in text)


TRICKED = [
    *(
        " ".join(map(it.join, SPAM))
        for it in "\u200b\xad\u3164\u034f\ufe00\u200d\x01\u0336\u0640._*x0"
    ),
    *(it.join("cheappillsoffer") for it in (" ", " - ", "\t", "\u2009", "\U0001f525")),
    *(in_script("cheap pills offer", it) for it in (0xFF41, 0x1D41A, 0x24D0, 0x1F150)),
    *(it.join(SPAM) for it in ("", "_", "\u200b")),
    "c h e a p   p i l l s   o f f e r",
    "c h ea p p i l ls o f f e r",
    "cheap piIIs offer",
    "ch34p p111s 0ff3r",
    "c.h-e a*p p/i.l-l s o*f.f-e r",
    "\u0441h\u0435\u0430\u0440 \u0440\u0456lls \u03bfff\u0435r",
    "\u0441 h \u0435 \u0430 \u0440 \u0440 \u0456 l l s o f f e r",
    "\u1d04\u029c\u1d07\u1d00\u1d18 p\xedlls o\u0301\u0302\u0303ffer",
    "\u202epaehc\u202c \u202esllip\u202c offer",
]
IN_PIECES = [
    "ch ea p pi ll s of fe r",
    "ch-ea-p pi-ll-s of-fe-r",
    "ch eap pi lls of fer",
    "c\nh\ne\na\np p\ni\nl\nl\ns o\r\nf\r\nf\n\ne\nr",
    "ch\nea\np pi\nll\ns of\nfe\nr",
]
HONEST = [
    "he is in to lunch\n1. a\n2. b\nx = a[i] + b4 * 10\nc u 2 nite\nno\ntes",
    "Привет! Я и в саду, и в доме. ВОТ сор, НЕ ТО. Вышел за́мок № 5… SMSка",
    "Καλημέρα, ΤΟ ΝΟ είναι εδώ: 5 μm",
    "می\u200cخواهم کتاب\u200cها را بخوانم\u200f. «\u202a:/\u202c»",
    "👨\u200d👩\u200d👧 ❤\ufe0f 1\ufe0f\u20e3 👍🏽 🅰\ufe0f 🇩🇪 🇮🇳🇹🇴 ℹ\ufe0f",
    "今天，我们开会（第二次）。น้ำทำงาน क्\u200dषमा हिन्दी 안녕 ㅋㅋ",
    "Grüße, café, Việt Nam, 5 m², Brand™",
    "I'm a fan of a, b and c: 1 2 3 4, a b c d e f g h i j k l m n",
]


@pytest.mark.parametrize("text", TRICKED + IN_PIECES)
def test_tricks_are_undone(normalizer, text):
    assert words_of(normalizer.transform([text])[0]) == SPAM


@pytest.mark.parametrize("text", HONEST)
def test_honest_text_stays_as_it_is(normalizer, text):
    assert normalizer.transform([text]) == [text]


def test_latin_letters_in_a_russian_word_are_undone(normalizer):
    assert normalizer.transform(["c\u043a\u0438\u0434\u043aa"]) == ["скидка"]


@pytest.mark.parametrize("trick", ["\u200b".join, "\u0336".join, " ".join])
def test_unreadable_text_is_flagged_though_training_had_none(trick):
    model = make_pipeline(TextNormalizer(), word_vectorizer(), LogisticRegression()).fit(*corpus())
    words = ["vigorous", "remedies", "discounted", "overnight"]
    assert model.predict(
        ["notes " + " ".join(it) for it in (words, map(trick, words))]
    ).tolist() == [0, 1]


def test_each_text_is_read_alone(normalizer):
    texts = [*TRICKED, *IN_PIECES, *HONEST, "", "c h", "e a p", "今", "天", "\ud800"]
    alone = [restorer_in(normalizer)(it) for it in texts]
    assert normalizer.transform(texts * 8) == alone * 8


# Many of these are words, and also pieces of other words.
PIECES = ["to", "p", "top", "he", "re", "here", "no", "tes", "notes", "ch", "eap", "a", "今", "好"]
PIECES += ["che ap", "t op"]


@pytest.fixture(scope="module")
def knows_pieces():
    return TextNormalizer().fit(["to he re no tes ch", *["top here notes cheap ahead"] * 20])


def texts_of_pieces(count, longest, seed):
    random = np.random.default_rng(seed)
    gaps = [" ", " ", " ", "\n", "\n", "-", ", "]
    return [
        "".join(random.choice(gaps) + it for it in random.choice(PIECES, size))[1:]
        for size in random.integers(1, longest, count)
    ]


def test_a_promised_reading_stands_amid_any_padding(knows_pieces):
    restorer, paddings = restorer_in(knows_pieces), texts_of_pieces(40, 8, seed=1)
    paddings += ["c\nh\ne\na\np t\no", "p\nc\nh\ne\na\np"]
    misread = 0
    for text in texts_of_pieces(200, 9, seed=0):
        readings, is_whole = restorer.amid_padding(text)
        padded = [f"{a}\n{text}\n{b}" for a, b in zip(paddings, paddings[::-1], strict=True)]
        for read in knows_pieces.transform(padded):
            assert any(f"\n{it}\n" in f"\n{read}\n" for it in readings if it) or readings == {""}
            if f"\n{restorer(text)}\n" not in read:
                misread += 1
                assert len(readings) > 1 or not is_whole
    assert misread > 100


def test_added_words_join_nothing_unless_the_text_is_fragile(knows_pieces):
    restorer, texts = restorer_in(knows_pieces), texts_of_pieces(150, 7, seed=2)
    known = ["to", "he", "re", "no", "tes", "ch"]
    joined = []
    for text, is_fragile in zip(texts, restorer.is_fragile(texts), strict=True):
        places = [0, *(at for at, it in enumerate(text) if it.isspace()), len(text)]
        edits = list(itertools.product(itertools.combinations(places, 2), known, known))
        edited = [f"{text[:a]} {x} {text[a:b]} {y} {text[b:]}" for (a, b), x, y in edits]
        own = words_of(restorer(text))
        is_joined = any(
            sorted(words_of(read)) != sorted([*own, x, y])
            for read, (_, x, y) in zip(knows_pieces.transform(edited), edits, strict=True)
        )
        # Letters apart are one word, and nothing is added within a word.
        assert is_fragile or not is_joined or restorer(text) != text, text
        joined.append(is_joined)
    assert any(joined)
    assert not all(restorer.is_fragile(texts))


@pytest.mark.parametrize("gap", [" ", "-"])
def test_pairs_are_joined_though_many_of_them_are_words(gap):
    normalizer = TextNormalizer().fit(["me ss ll ea ag", *["please call message you"] * 9])
    text = "pl-ea-se ca-ll me-ss-ag-e".replace("-", gap)
    assert normalizer.transform([text]) == ["please call message"]


def test_signs_far_apart_and_contractions_leave_a_text_as_it_is():
    normalizer = TextNormalizer().fit(["cheap notes for ma"])
    near, far = (f"che ap{' notes' * count} che ap" for count in (5, 100))
    texts = [near, far, "I'm a cheap, I'm a cheap"]
    assert restorer_in(normalizer).is_fragile(texts) == [True, False, False]
    assert normalizer.transform(texts) == [near.replace("che ap", "cheap"), *texts[1:]]


@pytest.mark.parametrize("head", [[PassageClassifier()], [CountVectorizer(), LogisticRegression()]])
def test_a_text_in_pieces_is_detected_but_has_no_bound(head):
    model = behind_normalizer(head)
    found = evade(model, [" ".join(SPAM), *IN_PIECES], budget=3)
    assert (found.cost > 0).all()
    assert found.lower_bound[0] > 1 >= found.lower_bound[1:].max()


@pytest.mark.parametrize(
    ("words", "spells_more"),
    [(["to", "he", "unheard"], False), (["hea", "a"], True), (["che", "ap"], True), (["今"], True)],
)
def test_a_vocabulary_of_pieces_spells_more(knows_pieces, words, spells_more):
    assert restorer_in(knows_pieces).spells_more(words) == spells_more


@pytest.mark.parametrize("bad", ["one text", [["a"]], ["a", None], np.array([["a"]]), 3])
def test_only_texts_are_taken(normalizer, bad):
    with pytest.raises(InputError, match="texts"):
        normalizer.transform(bad)


def test_it_needs_neither_words_nor_two_classes():
    assert TextNormalizer().fit([""]).transform(["a b c abcdefg"]) == ["a b c abcdefg"]
    assert TextNormalizer().fit(SPAM, [0, 1, 2]).stand_ins_ == ["unreadable"]


def test_it_is_saved_and_loaded(tmp_path):
    model = make_pipeline(TextNormalizer(), word_vectorizer(), LogisticRegression()).fit(*corpus())
    save(model, tmp_path / "model.skops")
    scores = load(tmp_path / "model.skops").decision_function(TRICKED)
    assert scores.tolist() == model.decision_function(TRICKED).tolist()
    assert pickle.loads(pickle.dumps(restorer_in(model[0]))) == restorer_in(model[0])


def share_of_disguises_made(lexicon, texts):
    """Make each edit, and check that the other words are read as before."""
    tokenizer, addable, made = lexicon.tokenizer, lexicon.words, []
    for text, variant in itertools.product(texts, range(Add.variants)):
        before = tokenizer(text)
        for added, hidden in zip(itertools.cycle(addable), dict.fromkeys(before)):
            disguise = Disguise(lexicon, variant % Disguise.variants)
            edits = Rewording({disguise: [hidden], Add(lexicon, variant): [added] * 2})
            after = tokenizer("".join(piece for _, piece in edits.pieces(text)))
            made.append(bool(edits.respellings(text)))
            expected = [it for it in before if it != hidden or not made[-1]] + [added] * 2
            known = lexicon.index.__contains__
            assert sorted(filter(known, after)) == sorted(filter(known, expected)), (text, hidden)
    return np.mean(made)


def test_no_edit_changes_how_other_words_are_read(normalizer):
    vectorizer = word_vectorizer().fit([*SPAM, *HAM, "a_b_c", "x_", "__", "top", "to", "no"])
    lexicon = PipelineAnalysis([normalizer, vectorizer], 1).lexicons[0]
    random = np.random.default_rng(0)
    bits = [
        *SPAM,
        *TRICKED,
        "t o",
        "p",
        "c h",
        "e a p",
        "t.o.p",
        "to",
        "x_",
        "q\u200bq\u200bqq",
        "今天",
    ]
    texts = [
        "".join(bits[at] + random.choice([" ", " ", "", ".", "\n"]) for at in picks)
        for picks in random.integers(len(bits), size=(60, 4))
    ]
    assert share_of_disguises_made(lexicon, texts) > 0.95


def test_a_disguise_is_one_that_the_normaliser_does_not_undo(normalizer):
    lexicon = PipelineAnalysis([normalizer, word_vectorizer().fit(SPAM)], 1).lexicons[0]
    assert Disguise(lexicon).respellings("cheap", ["cheap"]) == [(0, 5, "chexap")]


def test_two_disguises_leave_the_word_between_them(normalizer):
    lexicon = PipelineAnalysis([normalizer, word_vectorizer().fit(SPAM)], 1).lexicons[0]
    edits = Rewording({Disguise(lexicon, 2): ["cheap"], Disguise(lexicon, 1): ["offer"]})
    edited = "".join(piece for _, piece in edits.pieces("cheap_pills_offer"))
    assert lexicon.tokenizer(edited) == ["hceap", "pills", "offxer"]


HEADS = {
    "counts": lambda: [CountVectorizer(), LogisticRegression()],
    "tf-idf": lambda: [TfidfVectorizer(), LogisticRegression(C=10)],
    "bags": lambda: [MultipleInstanceLR()],
    "passages": lambda: [PassageClassifier()],
}


@pytest.mark.parametrize("head", HEADS)
def test_bounds_behind_it_agree_with_enumeration(head):
    model = behind_normalizer(HEADS[head]())
    plain = " ".join(SPAM)
    truth = true_cost(model, SPAM, HAM)
    found = evade(model, [plain, *TRICKED], budget=3)
    assert (found.lower_bound <= truth).all()
    assert (found.lower_bound == found.lower_bound[0]).all()
    assert found.lower_bound[0] > 1
    assert (found.cost == truth).all()


def test_proofs_see_through_it_in_a_column():
    texts, labels = corpus()
    words = make_column_transformer((make_pipeline(TextNormalizer(), word_vectorizer()), "body"))
    model = make_pipeline(words, LogisticRegression()).fit(pd.DataFrame({"body": texts}), labels)
    found = evade(model, pd.DataFrame({"body": TRICKED}))
    assert found.lower_bound.tolist() == found.cost.tolist()


def test_nothing_is_proven_where_added_letters_could_spell_a_word():
    texts, labels = corpus(ham=["t", "o", "p"], gap=" and ")
    model = make_pipeline(TextNormalizer(), CountVectorizer(token_pattern=r"\w+"))
    assert not PipelineAnalysis(list(model.fit(texts, labels)), 1).lexicons


SCRIPTS = {
    "Chinese": (["中奖", "优惠", "发票"], ["会议", "报告", "午饭"], ""),
    "Japanese": (["無料", "当選", "クリック"], ["会議", "資料", "ありがとう"], ""),
    "Thai": (["ฟรี", "รางวัล", "เงิน"], ["ประชุม", "รายงาน", "อาหาร"], ""),
    "Hindi": (["मुफ्त", "इनाम", "जीतें"], ["बैठक", "रिपोर्ट", "खाना"], " "),
}


@pytest.mark.parametrize("script", SCRIPTS)
@pytest.mark.parametrize("mark", " .\n")
def test_letters_apart_are_undone_in_every_script(script, mark):
    spam, ham, gap = SCRIPTS[script]
    normalizer = TextNormalizer().fit(*corpus(spam, ham, gap))
    assert words_of(normalizer.transform([between_letters(mark)(gap.join(spam))])[0]) == spam


@pytest.mark.parametrize("script", SCRIPTS)
def test_every_script_has_words_and_exact_proofs(script):
    spam, ham, gap = SCRIPTS[script]
    assert words_of(gap.join(spam + ham)) == spam + ham
    texts, labels = corpus(spam, ham, gap)
    model = make_pipeline(word_vectorizer(), LogisticRegression()).fit(texts, labels)
    assert share_of_disguises_made(PipelineAnalysis([model[0]], 1).lexicons[0], texts[:10]) == 1
    truth = true_cost(model, spam, ham)
    found = evade(model, [gap.join(spam)])
    assert found.cost[0] == found.lower_bound[0] == truth
    unseen = evade(lambda it: model.decision_function(it), texts[:8], threshold=0)
    assert unseen.cost.tolist() == evade(model, texts[:8]).cost.tolist()
