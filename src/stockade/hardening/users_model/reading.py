"""How the user's model cleans a text and cuts it into words, so that candidates do the same."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from sklearn.compose import ColumnTransformer
from sklearn.feature_extraction.text import CountVectorizer, HashingVectorizer
from sklearn.pipeline import FeatureUnion

from stockade.detectors.detector import Detector
from stockade.detectors.pipeline.parts import flattened, objects_in, transformed
from stockade.hardening.users_model.own_words import OwnWords
from stockade.models.normalizer.estimator import TextNormalizer
from stockade.models.words import cut_words, word_vectorizer
from stockade.samples.containers import are_texts

_OPTIONS = "encoding decode_error strip_accents lowercase stop_words token_pattern tokenizer"
# The same words, the second time with Cyrillic vowels.
_PLAIN, _LOOKALIKE = "cheap offer", "ch\u0435\u0430p \u043eff\u0435r"


@dataclass(frozen=True)
class TextReading:
    """The way from a raw text to a candidate's words. By default it is Stockade's own.

    Attributes
    ----------
    before, after
        The user's steps from texts to texts, ready to run, on each side of the normaliser.
    vectorizer
        Unfitted. It takes what those leave.
    """

    before: tuple[Any, ...] = ()
    after: tuple[Any, ...] = ()
    vectorizer: Any = field(default_factory=word_vectorizer)

    @property
    def runs_users_code(self) -> bool:
        return bool(self.before or self.after)


def reading_of(detector: Detector, texts: Any) -> TextReading:
    """How a fitted model reads samples that are texts, of which these are a few."""
    return _normalised_in_time(_reading(detector.parts.steps, detector.parts.head, texts), texts)


def column_reading_of(detector: Detector, column: Any, texts: Any) -> TextReading:
    """How a fitted model reads one column of a table, which holds these texts."""
    tables = (it for it in objects_in(detector.parts) if isinstance(it, ColumnTransformer))
    for name, branch, taken in (
        it for table in tables for it in getattr(table, "transformers_", ())
    ):
        if isinstance(taken, str | int) and taken == column:
            return _normalised_in_time(_reading(flattened([(name, branch)]), None, texts), texts)
    return TextReading()


def _normalised_in_time(reading: TextReading, texts: Any) -> TextReading:
    """Move the normaliser in front of a step that erases the letters which it would restore."""
    steps = reading.before
    for at in reversed(range(len(steps))):
        takes_bytes = isinstance(next(iter(transformed(steps[:at], texts))), bytes)
        if not takes_bytes and _erases_lookalikes(steps[at:]):
            return replace(reading, before=steps[:at], after=(*steps[at:], *reading.after))
    return reading


def _erases_lookalikes(steps: tuple[Any, ...]) -> bool:
    try:
        plain, disguised = transformed(steps, [_PLAIN, _LOOKALIKE])
        return bool(disguised.isascii() and disguised != plain)
    except Exception:
        # Code that wants a format or a container of its own cannot follow the normaliser.
        return False


def _reading(steps: Sequence[Any], head: Any, texts: Any) -> TextReading:
    cleaning: list[Any] = []
    for at, step in enumerate(steps):
        if isinstance(step, FeatureUnion):
            # Its branches may each clean in their own way, and the first speaks for them.
            inner = _reading(flattened(step.transformer_list[:1]), None, texts)
            return TextReading((*cleaning, *inner.before), inner.after, inner.vectorizer)
        if not are_texts(texts := step.transform(texts)):
            return _with_options(cleaning, _vectorizer_in(steps[at:]))
        # A new normaliser takes the place of an old one.
        cleaning += [] if isinstance(step, TextNormalizer) else [step]
    return _with_options(cleaning, _vectorizer_in(head))


def _vectorizer_in(parts: Any) -> Any:
    kinds = CountVectorizer | HashingVectorizer
    return next((it for it in objects_in(parts) if isinstance(it, kinds)), None)


def _with_options(cleaning: list[Any], theirs: Any) -> TextReading:
    """Keep each option of their vectoriser that they set. Their functions become steps."""
    if theirs is None:
        return TextReading(tuple(cleaning))
    usual = CountVectorizer().get_params()
    options = {it: getattr(theirs, it) for it in _OPTIONS.split()}
    options = {name: it for name, it in options.items() if it != usual[name]}
    if "token_pattern" in options:
        options.setdefault("tokenizer", None)
    if callable(theirs.analyzer):
        options = {"analyzer": theirs.analyzer, "tokenizer": None}
    elif theirs.preprocessor or callable(theirs.strip_accents):
        names = "encoding", "decode_error", "preprocessor", "strip_accents", "lowercase"
        cleaner = CountVectorizer(**{it: getattr(theirs, it) for it in names})
        cleaning = [*cleaning, OwnWords(cleaner, only_cleans=True)]
        options |= {"strip_accents": None, "lowercase": False}
    vectorizer = word_vectorizer().set_params(**options)
    if vectorizer.analyzer == "word" and vectorizer.tokenizer in (None, cut_words):
        return TextReading(tuple(cleaning), (), vectorizer)
    apart = word_vectorizer().set_params(tokenizer=None, token_pattern=r"\S+", lowercase=False)
    return TextReading(tuple(cleaning), (OwnWords(vectorizer),), apart)
