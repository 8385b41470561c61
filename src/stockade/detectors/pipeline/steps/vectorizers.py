"""Steps that count and weigh words, and the words that a text model knows or may know."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, cast

import numpy as np
from sklearn.feature_extraction.text import (
    ENGLISH_STOP_WORDS,
    CountVectorizer,
    HashingVectorizer,
    TfidfTransformer,
    TfidfVectorizer,
)

from stockade.detectors.pipeline.feature_map import Dependence, FeatureMap
from stockade.detectors.pipeline.parts import behaves_as
from stockade.detectors.pipeline.steps.base import StepFindings, StepKind
from stockade.models.words import TOKENIZER, cut_words
from stockade.threat.text.lexicon import Lexicon
from stockade.threat.text.restoring import Restorer
from stockade.threat.text.tokenizer import Tokenizer

_LOOKS_AROUND = re.compile(r"\(\?<?[=!]|\\B")
# Something to add when we see neither a vocabulary nor a benign message.
_EVERYDAY_WORDS = """
    agenda attached budget call cheers colleague comments conference contract date deadline dear
    dinner discuss draft evening family file friday hello hi home invoice issue later list love
    lunch manager meeting minutes monday morning note notes office ok patch plan project question
    questions regards reminder report review schedule sorry status team thank thanks think thursday
    today tomorrow tonight tuesday update version wednesday week weekend work wrote yesterday
"""


class Vectorizers(StepKind):
    """Each word's count is a feature of its own column, which follows those of the table."""

    def matches(self, step: Any) -> bool:
        # Even one that we cannot see through shows that its column is text.
        return isinstance(step, CountVectorizer | HashingVectorizer)

    def takes(self, step: Any, inputs: FeatureMap) -> bool:
        return bool(
            len(inputs) == 1 and (inputs.dependence[0] == Dependence.RAW or inputs.is_restored[0])
        )

    def visit(self, step: Any, findings: StepFindings) -> None:
        findings.vectorizers[None].append(step)

    def outputs(self, step: Any, inputs: FeatureMap, findings: StepFindings) -> FeatureMap | None:
        column = int(inputs.source[0])
        findings.vectorizers[column].append(step)
        if len(findings.vectorizers[column]) > 1:
            findings.lexicons.pop(column, None)
            return None
        restorer = findings.restorers[column] if inputs.is_restored[0] else None
        words = _by_feature(getattr(step, "vocabulary_", {}))
        if (lexicon := _lexicon_of(step, words, restorer)) is None:
            return None
        earlier = list(findings.lexicons.values())
        if (shared := findings.shared_lexicons) is not None:
            if column not in shared or not shared[column].covers(lexicon):
                return None
            lexicon, earlier = shared[column], list(shared.values())[: list(shared).index(column)]
        findings.lexicons[column] = lexicon
        if tuple(step.ngram_range) != (1, 1):
            return None

        first_word = findings.width + sum(map(len, earlier))
        if words == lexicon.words:
            source = first_word + np.arange(len(words))
        else:
            source = first_word + np.fromiter(map(lexicon.index.__getitem__, words), np.int64)
        counts = FeatureMap.raw(source).at_least(Dependence.AFFINE)
        counts = counts.binarised(0.5) if step.binary else counts
        is_weighted = isinstance(step, TfidfVectorizer)
        return IdfWeights().outputs(step, counts, findings) if is_weighted else counts


class IdfWeights(StepKind):
    classes = (TfidfTransformer,)

    def outputs(self, step: Any, inputs: FeatureMap, findings: StepFindings) -> FeatureMap | None:
        if step.norm is not None or step.sublinear_tf:
            return None
        return inputs.scaled(step.idf_ if step.use_idf else 1.0)


def counts_plainly(step: Any) -> bool:
    """Whether a step is a vectoriser that cuts text into words by a pattern and by nothing else."""
    return bool(
        behaves_as(step, CountVectorizer, TfidfVectorizer)
        and (step.analyzer, step.input) == ("word", "content")
        and step.tokenizer in (None, cut_words)
        and step.preprocessor is None
        and not callable(step.strip_accents)
        and hasattr(step, "vocabulary_")
        # In a narrower type, the count of a word that is repeated starts again from 0.
        and (step.binary or np.dtype(step.dtype).itemsize >= 4)
    )


def _by_feature(vocabulary: Mapping[str, int]) -> list[str]:
    """A vocabulary's words in the order of their features. If it was learnt, that is sorted."""
    words = np.empty(len(vocabulary), object)
    words[np.fromiter(vocabulary.values(), np.int64)] = np.fromiter(vocabulary, object)
    return cast(list[str], words.tolist())


def _lexicon_of(vectorizer: Any, words: list[str], restorer: Restorer | None) -> Lexicon | None:
    """A vectoriser's words, if we can cut a text into words just as it does."""
    if isinstance(vectorizer.analyzer, Tokenizer) and hasattr(vectorizer, "vocabulary_"):
        # A surrogate, which cuts text as the lexicon that it was made from does.
        return None if restorer else Lexicon(words, vectorizer.analyzer)
    if not counts_plainly(vectorizer):
        return None
    is_ours = vectorizer.tokenizer is cut_words
    pattern = TOKENIZER.pattern if is_ours else re.compile(vectorizer.token_pattern)
    if pattern.groups or any(" " in token for token in pattern.findall("one two 33 44")):
        return None
    if vectorizer.ngram_range[1] > 1:
        # A disguised stop word is no longer skipped, so it breaks the n-grams around it.
        words = [*" ".join(words).split(" "), *(vectorizer.get_stop_words() or ())]
    tokenizer = Tokenizer(
        pattern, vectorizer.lowercase, vectorizer.strip_accents, is_ours, restorer
    )
    if restorer is not None and not restorer.reads_alone(words):
        return None
    lexicon = Lexicon(words, tokenizer)
    # A word that was learnt can be written somehow, and so may one that the pattern finds only in
    # some company. Where we cannot write it, a proof would leave it out.
    is_learnt = not getattr(vectorizer, "fixed_vocabulary_", True)
    if restorer is None and (is_learnt or _LOOKS_AROUND.search(pattern.pattern)):
        unwritten = {lexicon.words[at] for at in np.flatnonzero(~lexicon.addable)}
        return lexicon if unwritten <= set(vectorizer.get_stop_words() or ()) else None
    return lexicon


def guessed_lexicon(
    texts: Sequence[str], vectorizers: Iterable[Any], lowercase: bool = True
) -> Lexicon:
    """For a model that we cannot read: the words of the texts and of any vocabulary in sight."""
    tokenizer = Tokenizer(lowercase=lowercase, every_script=True)
    words = {word for text in texts for word in tokenizer(text)}
    for vectorizer in vectorizers:
        if vectorizer.analyzer not in ("char", "char_wb"):
            words.update(tokenizer(" ".join(map(str, getattr(vectorizer, "vocabulary_", ())))))
    return Lexicon(
        [*words, *ENGLISH_STOP_WORDS, *_EVERYDAY_WORDS.split()], tokenizer, is_guessed=True
    )
