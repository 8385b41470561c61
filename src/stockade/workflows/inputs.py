"""The data that a command works on."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import pandas as pd
from scipy import sparse

from stockade.data.dataset import Dataset, ReadOptions
from stockade.data.examples import example
from stockade.data.read import read_dataset
from stockade.data.wording import quoted_list
from stockade.detectors.expectations import Expectations
from stockade.errors import InputError


@dataclass(frozen=True)
class Source:
    """Files, or one of the built-in examples."""

    paths: tuple[Path, ...] = ()
    test: tuple[Path, ...] = ()
    example: str | None = None
    options: ReadOptions = field(default_factory=ReadOptions)

    @property
    def names(self) -> tuple[str, ...]:
        """Without their folders, which a report's readers have no need to know."""
        if self.example:
            return (f"the built-in {self.example} example",)
        return tuple(path.resolve().name for path in (*self.paths, *self.test))

    def read(self, seed: int, keep: tuple[str, ...] = ()) -> Dataset:
        if self.example is None and not self.paths:
            raise InputError("no data given; name files or folders, or try --example mail")
        if self.example is None:
            return read_dataset(self.paths, replace(self.options, keep=keep), self.test)
        if self.paths or self.test or self.options != ReadOptions():
            raise InputError(
                "--example takes the place of files and of the options for reading them"
            )
        return example(self.example, seed)


def fitted_to(expected: Expectations, data: Dataset) -> Dataset:
    """The samples in the columns, order and width that a user's model was trained on."""
    samples = data.samples
    if sparse.issparse(samples) and expected.width and samples.shape[1] < expected.width:
        # An svmlight file does not show the columns that are empty in all its rows.
        parts = (samples.data, samples.indices, samples.indptr)
        return replace(data, samples=type(samples)(parts, (samples.shape[0], expected.width)))
    if not isinstance(samples, pd.DataFrame):
        return data
    if expected.reads_text:
        raise InputError(
            f"the model reads one text, but the data has the columns {quoted_list(samples.columns)};"
            " choose one with --text and leave out the rest with --drop"
        )
    if expected.names is None:
        if expected.width not in (None, samples.shape[1]):
            raise InputError(
                f"the model takes {expected.width} columns, but the data has {samples.shape[1]}"
            )
        return replace(data, samples=expected.typed(samples))

    # LightGBM stores names with underscores for spaces.
    by_name: dict[str, Any] = {name.replace(" ", "_"): name for name in samples.columns}
    by_name |= {name: name for name in samples.columns}
    if missing := [name for name in expected.names if name not in by_name]:
        raise InputError(f"the model needs columns that the data lacks: {quoted_list(missing)}")
    used = [by_name[name] for name in expected.names]
    unused = [name for name in samples.columns if name not in used]
    notes = [f"Left out, since the model does not read them: {quoted_list(unused)}."] * bool(unused)
    return replace(data, samples=expected.typed(samples[used]), notes=(*data.notes, *notes))
