"""Looks at how a model reads its samples, and lays out what an attacker may do to them."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from stockade._util.errors import InputError
from stockade.attacks.survey.acceptance import with_accepted_values
from stockade.attacks.survey.outer_splits import limits_for_trees
from stockade.detectors.detector import Detector
from stockade.detectors.pipeline.analysis import PipelineAnalysis
from stockade.detectors.pipeline.feature_map import Dependence
from stockade.detectors.pipeline.parts import transformed
from stockade.detectors.pipeline.vectorizers import guessed_lexicon
from stockade.detectors.views.committees import committee_of
from stockade.detectors.views.linear import feature_steps, linear_head
from stockade.detectors.views.surfaces import surface_of
from stockade.detectors.views.tree_models import forest_of
from stockade.filters.base import MailFilter
from stockade.samples.containers import as_container
from stockade.samples.dataset import take_rows
from stockade.threat.containers.cells import Role
from stockade.threat.containers.containers import container_of
from stockade.threat.inference import Encoded, resolve
from stockade.threat.model import ThreatModel
from stockade.threat.space import Space
from stockade.threat.text.words import Lexicon

# By what was surveyed: the steps, kept alive so that their identity stays theirs, and the space.
Surveys = dict[Any, tuple[Any, Space]]


def survey(
    detector: Detector,
    X: Any,
    threat: ThreatModel | None,
    reference: Any = None,
    remembered: Surveys | None = None,
) -> tuple[PipelineAnalysis, Space]:
    """The model's trace, and the space with all that the model knows or accepts.

    `remembered` holds surveys of these same samples, which models with the same steps share.
    """
    X, remembered = as_container(X), {} if remembered is None else remembered
    models, traces, encoded = _readings(detector, X)
    steps = [step for it in (detector, *models) for step in feature_steps(it)]
    inner = traces[-len(models) :]
    numbers = {at for it in zip(models, inner, strict=True) for at in _read_as_numbers(*it, X)}
    if (key := (*map(id, steps), repr(encoded), *numbers)) not in remembered:
        remembered[key] = steps, _space(traces, encoded, X, threat, reference, numbers)
    space = remembered[key][1]
    if isinstance(head := detector.anatomy.head, MailFilter) and not head.ignores_case:
        as_written = guessed_lexicon(space.table.texts[0], (), lowercase=False)
        space = replace(space, lexicons={0: as_written})
    for model, trace in zip(models, inner, strict=True):
        space = replace(space, limits=limits_for_trees(model, trace, space))
    return traces[0], with_accepted_values(detector, space, inner, encoded)


def survey_steps(
    steps: Sequence[Any], X: Any, threat: ThreatModel | None, reference: Any = None
) -> tuple[PipelineAnalysis, Space]:
    """As `survey`, as far as a model's transformers alone tell."""
    X = as_container(X)
    trace = PipelineAnalysis(steps, _width(X))
    return trace, _space([trace], trace.encoded, X, threat, reference)


def categories_of(detector: Detector, X: Any) -> dict[int, Encoded]:
    """The columns of these samples that the model reads as categories."""
    return _readings(detector, as_container(X))[2]


def _width(X: Any) -> int:
    return int(X.shape[1]) if len(getattr(X, "shape", ())) == 2 else 1


def _readings(
    detector: Detector, X: Any
) -> tuple[list[Detector], list[PipelineAnalysis], dict[int, Encoded]]:
    """The model or else its members; its trace and then any members'; and all their categories."""
    committee = None if forest_of(detector) else committee_of(detector)
    members = committee.members if committee else []
    traces = [PipelineAnalysis(feature_steps(it), _width(X)) for it in (detector, *members)]
    texts = {column for trace in traces for column in trace.vectorizers}
    encoded: dict[int, Encoded] = {}
    for model, trace in zip((detector, *members), traces, strict=True):
        for column, reading in (*trace.encoded.items(), *_split_categories(model, trace, X)):
            if column not in texts:
                encoded[column] = encoded.get(column, reading) | reading
    for column, blank in (it for trace in traces for it in trace.imputed.items()):
        if column < _width(X) and (blank is None or not pd.isna(blank)):
            # A number that marks a blank must lie in range, as a known code does.
            known = [blank] if isinstance(blank, Real) and column not in encoded else []
            reading = encoded.get(column, Encoded(known, False, is_also_number=True))
            encoded[column] = replace(reading, blanks=(*reading.blanks, blank))
    return members or [detector], traces, encoded


def _read_as_numbers(model: Detector, trace: PipelineAnalysis, X: Any) -> list[int]:
    """The columns that are typed as labels, but that the model turns into numbers."""
    if not trace.wiring or not isinstance(X, pd.DataFrame | np.ndarray) or X.ndim == 1:
        return []
    types = X.dtypes if isinstance(X, pd.DataFrame) else [X.dtype] * X.shape[1]
    labels = {at for at, dtype in enumerate(types) if dtype.kind in "OU"}
    if not (labels and (linear_head(model) or forest_of(model) or surface_of(model))):
        return []
    return sorted(labels & set(trace.wiring.source[~trace.wiring.is_coded].tolist()))


def _split_categories(
    detector: Detector, trace: PipelineAnalysis, X: Any
) -> list[tuple[int, Encoded]]:
    """The columns that reach trees as they are, to be split as categories."""
    forest, wiring = forest_of(detector), trace.wiring
    if forest is None or wiring is None:
        return []
    nodes, codes = forest.nodes[0], dict[int, set[int]]()
    for node, members in nodes.categories.items():
        codes.setdefault(int(nodes.feature[node]), set()).update(members.tolist())
    known: dict[int, Sequence[Any]] = {feature: sorted(it) for feature, it in codes.items()}
    reading, typed = forest.reading, {}
    if known or reading.codes or reading.frame_codes:
        first = transformed(detector.anatomy.steps, take_rows(X, np.zeros(1, np.int64)))
        typed = reading.categories_in(first)
    strict = typed if reading.refuses_others and reading.frame_codes else ()
    uses = np.bincount(wiring.source[wiring.varies & ~wiring.is_coded], minlength=_width(X))
    return [
        (column := int(wiring.source[at]), Encoded(values, at in strict, bool(uses[column] > 1)))
        for at, values in (known | typed).items()
        if at < len(wiring) and wiring.shape[at] == Dependence.RAW
    ]


def _space(
    traces: list[PipelineAnalysis],
    encoded: Mapping[int, Encoded],
    X: Any,
    threat: ThreatModel | None,
    reference: Any,
    numbers: Collection[int] = (),
) -> Space:
    threat = ThreatModel() if threat is None else threat
    if not isinstance(threat, ThreatModel):
        raise InputError(f"threat must be a ThreatModel, not {type(threat).__name__}")
    read_as_text = {column for it in traces for column in it.vectorizers if column is not None}
    is_text = dict.fromkeys(encoded, False) | dict.fromkeys(read_as_text, True)
    coded = {at for at, it in encoded.items() if not it.is_also_number}
    roles: dict[int, Role] = dict.fromkeys(set(numbers) - coded, "number")
    roles |= {at: "label" for at in coded if not _fits_floats(encoded[at])}
    table = container_of(X, is_text, roles)
    lexicons = dict(traces[0].lexicons)
    for column in sorted(table.texts.keys() - lexicons.keys()):
        lexicons[column] = _lexicon(traces, column, table.texts[column])
    seen = table if reference is None else table.alike(reference)
    return Space(table, threat, resolve(threat, table, encoded, seen), lexicons)


def _fits_floats(reading: Encoded) -> bool:
    values = (*reading.known, *reading.blanks)
    return all(isinstance(it, Real) and float(it) == it for it in values)


def _lexicon(traces: list[PipelineAnalysis], column: int, texts: list[str]) -> Lexicon:
    """The words of a committee's members, if they agree on what a word is; else a guess."""
    readers = [
        it for trace in traces for at in (column, None) for it in trace.vectorizers.get(at, ())
    ]
    known = [trace.lexicons[column] for trace in traces if column in trace.lexicons]
    if len(known) == len(readers) and len({it.tokenizer for it in known}) == 1:
        return Lexicon((word for it in known for word in it.words), known[0].tokenizer)
    return guessed_lexicon(texts, readers)
