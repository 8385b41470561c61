"""The data that a command works on."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from stockade._util.errors import InputError
from stockade.io.examples.catalogue import example
from stockade.io.options import ReadOptions
from stockade.io.read import read_dataset
from stockade.io.schema import Schema
from stockade.samples.dataset import Dataset
from stockade.samples.keywords import COUNT_CAP
from stockade.threat.containers.base import Container
from stockade.threat.containers.wrapping import container_of
from stockade.threat.declaration import with_one_hot_among
from stockade.threat.inference import resolve
from stockade.threat.model import ThreatModel
from stockade.threat.rules.resolving import RuledColumns, named_in_rules

# The most that scikit-learn accepts.
_LARGEST_SEED = 2**32 - 1
# Taking an object out of a PDF may break it, but a new revision can add any.
ADD_KEYWORDS = ThreatModel("l1", low=0, high=COUNT_CAP, step=1, direction="up")


@dataclass(frozen=True)
class DataSource:
    """Files, or one of the built-in examples."""

    paths: tuple[Path, ...] = ()
    test: tuple[Path, ...] = ()
    example: str | None = None
    options: ReadOptions = field(default_factory=ReadOptions)

    def __post_init__(self) -> None:
        if self.example is None and not self.paths:
            raise InputError("no data given; name files or folders, or try --example mail")
        for_files = replace(self.options, time=None, group=None) != ReadOptions()
        if self.example is not None and (self.paths or self.test or for_files):
            raise InputError("--example takes the place of files and the options for reading them")

    @property
    def names(self) -> tuple[str, ...]:
        """Without their folders, which a report's readers have no need to know."""
        if self.example:
            return (f"the built-in {self.example} example",)
        return tuple(path.name or path.resolve().name for path in (*self.paths, *self.test))

    def without_folders(self, sample_names: list[str]) -> list[str]:
        """Samples' names, without the folder that all the paths given are in."""
        parents = {path.parent for path in (*self.paths, *self.test)}
        if len(parents) != 1:
            return sample_names
        folder = parents.pop().as_posix() + "/"
        return [name.removeprefix(folder) for name in sample_names]

    def read(self, seed: int, schema: Schema | None = None, **changes: Any) -> Dataset:
        """The labelled samples, read for a model's `schema` and with `changes` to the options."""
        if self.example is not None:
            return example(self.example, seed, self.options.time, self.options.group)
        return read_dataset(self.paths, replace(self.options, **changes), self.test, schema)


def check_seed(seed: int) -> None:
    if not 0 <= seed <= _LARGEST_SEED:
        raise InputError(f"--seed must be from 0 to {_LARGEST_SEED}, not {seed}")


def table_in(data: Dataset) -> Container:
    """The samples as a container that knows which columns hold text."""
    names = getattr(data.samples, "columns", ())
    is_text = {column: name in data.text_columns for column, name in enumerate(names)}
    return container_of(data.samples, is_text)


def threat_on(data: Dataset, threat: ThreatModel | None) -> ThreatModel:
    """The threat model with its columns named as the data names them; a misspelt one fails here.

    Without one, it is the default for such data.
    """
    if threat is None:
        return ThreatModel() if data.keywords is None else ADD_KEYWORDS
    if not (threat.columns or threat.one_hot_groups or threat.has_rules):
        return threat
    # One threat file serves runs with and without --time and --group.
    unused = {*data.split_columns} - {*getattr(data.samples, "columns", ())}
    kept = {key: rule for key, rule in (threat.columns or {}).items() if key not in unused}
    threat = replace(threat, columns=kept)
    table = table_in(data.take(np.arange(1)))
    RuledColumns.of(threat, table)
    for key in named_in_rules(threat):
        # Positions shift when the columns are matched to a model's.
        if (name := str(table.name(table.position(key)))) != key:
            raise InputError(f"a rule gives column {name!r} by its position, {key}; use its name")
    threat = with_one_hot_among(threat, lambda key: table.name(table.position(key)))
    if not threat.columns:
        return threat
    resolve(ThreatModel(columns={name: {} for name in threat.columns}), table, {}, table)
    rules = {table.name(table.position(key)): rule for key, rule in threat.columns.items()}
    return replace(threat, columns=rules)
