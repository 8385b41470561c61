"""What `classify` and `monitor` share: a saved model, and giving it unlabelled samples."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

import pandas as pd

from stockade._util.errors import InputError
from stockade._util.options import check_given
from stockade.detectors.detector import classes_of
from stockade.detectors.input_spec import input_spec_of
from stockade.io.options import ReadOptions
from stockade.io.unlabelled.samples import Unlabelled
from stockade.samples.containers import stacked
from stockade.samples.labels import AllBut, malicious_label
from stockade.storage.files import read_model
from stockade.storage.functions import names_function
from stockade.workflows.matching import check_usable, first_column_for, refusal_of

Result = TypeVar("Result")


@dataclass(frozen=True)
class ScoringJob:
    """The options of `stockade classify`, which `stockade monitor` has too."""

    model: Path
    paths: tuple[Path, ...]
    options: ReadOptions
    trust_pickle: bool = False
    threshold: float | None = None

    def __post_init__(self) -> None:
        check_given(threshold=self.threshold)


class SavedModel:
    """A model from a file, with its classes and the `schema` and `options` to read for it by."""

    def __init__(self, job: ScoringJob) -> None:
        if names_function(job.model):
            raise InputError(
                f"{job.model}: no such file; a function does not say what it reads, so only "
                "audit, probe and threat take one"
            )
        self.model = read_model(job.model, job.trust_pickle)
        check_usable(self.model)
        self.classes = classes_of(self.model) or [0, 1]
        self.expected = expected = input_spec_of(self.model)
        self.schema = expected.schema(self.classes)
        self.options = replace(job.options, first_column=first_column_for(expected, job.options))
        named = expected.malicious if job.options.malicious is None else job.options.malicious
        has_many = len(self.classes) > 2 and isinstance(named, AllBut)
        try:
            self.malicious = named if has_many else malicious_label(self.classes, named)
        except InputError as error:
            raise InputError(f"the model's classes: {error}") from None
        self._first_rows: pd.DataFrame | None = None

    def typed(self, samples: Any) -> Any:
        """The samples with the types that a text file loses."""
        if not isinstance(samples, pd.DataFrame):
            return samples
        # Only samples can show which columns a booster has as categories, and a batch may have few.
        if self._first_rows is not None:
            both = self.expected.typed(stacked(self._first_rows, samples))
            return both.iloc[len(self._first_rows) :].reset_index(drop=True)
        typed = self.expected.typed(samples)
        if self.expected.boosters:
            self._first_rows = samples
        return typed

    def apply(self, work: Callable[[Unlabelled], Result], batch: Unlabelled) -> Iterator[Result]:
        """Do `work` on a batch. One that fails is halved, down to the sample at fault."""
        try:
            result = work(batch)
        except (ValueError, TypeError) as error:
            if len(batch) == 1:
                [place], optional = batch.places, self.schema.optional
                raise refusal_of(batch.samples, place, error, optional) from error
            for half in (range(len(batch) // 2), range(len(batch) // 2, len(batch))):
                yield from self.apply(work, batch.take(half))
            raise  # The fault shows only in many samples together.
        yield result
