"""Looks at how a model reads its samples, and lays out what an attacker may do to them."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from stockade.attacks.survey.accepted_values import with_accepted_values
from stockade.attacks.survey.stand_in import stand_in_for
from stockade.attacks.survey.tree_limits import limits_for_trees
from stockade.detectors.detector import Detector
from stockade.detectors.pipeline.analysis import PipelineAnalysis
from stockade.detectors.pipeline.feature_map import Dependence
from stockade.detectors.pipeline.parts import transformed
from stockade.detectors.pipeline.steps.vectorizers import guessed_lexicon
from stockade.detectors.views.committees import committee_of
from stockade.detectors.views.linear import feature_steps, linear_head
from stockade.detectors.views.smooth import smooth_view
from stockade.filters.base import MailFilter
from stockade.samples.containers import as_container, take_rows
from stockade.samples.foreign import as_pandas
from stockade.threat.containers.cells import Role
from stockade.threat.containers.made import WithMadeColumns
from stockade.threat.containers.wrapping import container_like, container_of
from stockade.threat.inference import Encoded, resolve
from stockade.threat.model import ThreatModel, threat_or_default
from stockade.threat.one_hot.groups import folded
from stockade.threat.rules.made import Widening, made_columns
from stockade.threat.rules.resolving import bound_rules
from stockade.threat.space import Space
from stockade.threat.text.lexicon import Lexicon

# By what was surveyed: the steps, kept alive so that their identity stays theirs, and the space.
Surveys = dict[Any, tuple[Any, Space]]


def survey(
    detector: Detector,
    X: Any,
    threat: ThreatModel | None,
    reference: Any = None,
    remembered: Surveys | None = None,
) -> tuple[PipelineAnalysis, Space]:
    """Analyse the model's pipeline, and make the space with all values that it knows or accepts.

    `remembered` holds surveys of these same samples, which models with the same steps share.
    """
    X, remembered = as_container(X), {} if remembered is None else remembered
    if found := _with_made_columns(detector, X, threat_or_default(threat), reference):
        return found
    models, analyses, encoded = _analyse(detector, X)
    steps = [step for it in (detector, *models) for step in feature_steps(it)]
    inner = analyses[-len(models) :]
    numbers = {at for it in zip(models, inner, strict=True) for at in _read_as_numbers(*it, X)}
    if (key := (*map(id, steps), repr(encoded), *numbers)) not in remembered:
        remembered[key] = steps, _space(analyses, encoded, X, threat, reference, numbers)
    space = remembered[key][1]
    analyses = [analysis.on(space.table) for analysis in analyses]
    inner = analyses[-len(models) :]
    if isinstance(head := detector.parts.head, MailFilter) and not head.ignores_case:
        as_written = guessed_lexicon(space.table.texts[0], (), lowercase=False)
        space = replace(space, lexicons={0: as_written})
    space = with_words(space, analyses[0], dict.fromkeys(space.lexicons, space.vocabulary or ()))
    for model, analysis in zip(models, inner, strict=True):
        space = replace(space, limits=limits_for_trees(model, analysis, space))
    return analyses[0], _with_rules(with_accepted_values(detector, space, inner, encoded))


def survey_steps(
    steps: Sequence[Any], X: Any, threat: ThreatModel | None, reference: Any = None
) -> tuple[PipelineAnalysis, Space]:
    """As `survey`, as far as a model's transformers alone tell."""
    X = as_container(X)
    analysis = PipelineAnalysis(steps, _width(X))
    space = _space([analysis], analysis.encoded, X, threat, reference)
    return analysis.on(space.table), _with_rules(space)


def with_words(
    space: Space, analysis: PipelineAnalysis, texts: Mapping[int, Sequence[str]]
) -> Space:
    """With the words of these texts, in each column where the model's own are not known."""
    wider = {
        column: lexicon.with_words_of(texts[column])
        for column, lexicon in space.lexicons.items()
        if column not in analysis.lexicons and texts.get(column)
    }
    return replace(space, lexicons={**space.lexicons, **wider}) if wider else space


def categories_of(detector: Detector, X: Any) -> dict[int, Encoded]:
    """The columns of these samples that the model reads as categories."""
    return _analyse(detector, as_container(X))[2]


def _with_made_columns(
    detector: Detector, X: Any, threat: ThreatModel, reference: Any
) -> tuple[PipelineAnalysis, Space] | None:
    """The survey by way of a stand-in, if the pipeline makes derived columns that `X` lacks."""
    if not (threat.derived and isinstance(X, pd.DataFrame | np.ndarray) and X.ndim == 2):
        return None
    if not (made := made_columns(threat, getattr(X, "columns", range(_width(X))))):
        return None
    widen = Widening(made)
    wide, seen = widen(X), None if reference is None else widen(as_container(reference))
    shown = wide if seen is None else seen
    if (stand_in := stand_in_for(detector, shown, _width(X), list(made))) is None:
        return None
    inner, space = survey(stand_in, wide, widen.threat_for(threat, X), seen)
    analysis = PipelineAnalysis(feature_steps(detector), _width(X))
    analysis.stand_in = stand_in, inner
    return analysis, replace(space, table=WithMadeColumns(space.table, X, widen))


def _with_rules(space: Space) -> Space:
    if not space.threat.has_rules:
        return space
    rules, limits = bound_rules(space.threat, space.table, space.limits)
    return replace(space, rules=rules, limits=limits)


def _width(X: Any) -> int:
    return int(X.shape[1]) if len(getattr(X, "shape", ())) == 2 else 1


def _analyse(
    detector: Detector, X: Any
) -> tuple[list[Detector], list[PipelineAnalysis], dict[int, Encoded]]:
    """The model (or else its members), the analyses of it and its members, and all categories."""
    committee = None if detector.forest else committee_of(detector)
    members = committee.members if committee else []
    analyses = [PipelineAnalysis(feature_steps(it), _width(X)) for it in (detector, *members)]
    texts = {column for analysis in analyses for column in analysis.vectorizers}
    encoded: dict[int, Encoded] = {}
    for model, analysis in zip((detector, *members), analyses, strict=True):
        for column, encoding in (*analysis.encoded.items(), *_split_categories(model, analysis, X)):
            if column not in texts:
                encoded[column] = encoded.get(column, encoding) | encoding
    for column, blank in (it for analysis in analyses for it in analysis.imputed.items()):
        if column < _width(X) and (blank is None or not pd.isna(blank)):
            # A number that marks a blank must lie in range, as a known code does.
            known = [blank] if isinstance(blank, Real) and column not in encoded else []
            encoding = encoded.get(column, Encoded(known, False, is_also_number=True))
            encoded[column] = replace(encoding, blanks=(*encoding.blanks, blank))
    return members or [detector], analyses, encoded


def _read_as_numbers(model: Detector, analysis: PipelineAnalysis, X: Any) -> list[int]:
    """The columns that are typed as labels, but that the model turns into numbers."""
    X, feature_map = as_pandas(X), analysis.feature_map
    if not feature_map or not isinstance(X, pd.DataFrame | np.ndarray) or X.ndim == 1:
        return []
    types = X.dtypes if isinstance(X, pd.DataFrame) else [X.dtype] * X.shape[1]
    labels = {at for at, dtype in enumerate(types) if dtype.kind in "OU"}
    if not (labels and (linear_head(model) or model.forest or smooth_view(model))):
        return []
    return sorted(labels & set(feature_map.source[~feature_map.is_coded].tolist()))


def _split_categories(
    detector: Detector, analysis: PipelineAnalysis, X: Any
) -> list[tuple[int, Encoded]]:
    """The columns that reach trees as they are, to be split as categories."""
    forest, feature_map = detector.forest, analysis.feature_map
    if forest is None or feature_map is None:
        return []
    in_splits: dict[int, set[int]] = defaultdict(set)
    for tree in forest.trees:
        for node, codes in tree.categories.items():
            if (feature := int(tree.feature[node])) not in forest.conversion.hashed:
                in_splits[feature].update(codes.tolist())
    known: dict[int, Sequence[Any]] = {feature: sorted(it) for feature, it in in_splits.items()}
    conversion, typed = forest.conversion, {}
    if known or conversion.has_codes or conversion.frame_codes or conversion.names:
        first = transformed(detector.parts.steps, take_rows(X, np.zeros(1, np.int64)))
        conversion.check_order(first)
        typed = conversion.categories_in(first)
    strict = typed if conversion.refuses_others and conversion.frame_codes else ()
    source = feature_map.source
    uses = np.bincount(source[feature_map.varies & ~feature_map.is_coded], minlength=_width(X))
    return [
        (int(source[at]), Encoded(values, at in strict, bool(uses[source[at]] > 1)))
        for at, values in (known | typed).items()
        if at < len(feature_map) and feature_map.dependence[at] == Dependence.RAW
    ]


def _space(
    analyses: list[PipelineAnalysis],
    encoded: Mapping[int, Encoded],
    X: Any,
    threat: ThreatModel | None,
    reference: Any,
    numbers: Collection[int] = (),
) -> Space:
    threat = threat_or_default(threat)
    read_as_text = {column for it in analyses for column in it.vectorizers if column is not None}
    is_text = dict.fromkeys(encoded, False) | dict.fromkeys(read_as_text, True)
    coded = {at for at, it in encoded.items() if not it.is_also_number}
    roles: dict[int, Role] = dict.fromkeys(set(numbers) - coded, "number")
    roles |= {at: "label" for at in coded if not _fits_floats(encoded[at])}
    table = container_of(X, is_text, roles)
    lexicons = dict(analyses[0].lexicons)
    for column in sorted(table.texts.keys() - lexicons.keys()):
        lexicons[column] = _lexicon(analyses, column, table.texts[column])
    seen = table if reference is None else container_like(table, reference)
    table = folded(threat, table, seen)
    return Space(table, threat, resolve(threat, table, encoded, seen), lexicons)


def _fits_floats(encoding: Encoded) -> bool:
    values = (*encoding.known, *encoding.blanks)
    return all(isinstance(it, Real) and float(it) == it for it in values)


def _lexicon(analyses: list[PipelineAnalysis], column: int, texts: list[str]) -> Lexicon:
    """The words of a committee's members, if they agree on what a word is; else a guess."""
    by_column = [analysis.vectorizers for analysis in analyses]
    vectorizers = [it for found in by_column for at in (column, None) for it in found.get(at, ())]
    known = [analysis.lexicons[column] for analysis in analyses if column in analysis.lexicons]
    if len(known) == len(vectorizers) and len({it.tokenizer for it in known}) == 1:
        return Lexicon((word for it in known for word in it.words), known[0].tokenizer)
    return guessed_lexicon(texts, vectorizers)
