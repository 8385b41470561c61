"""Which of the keywords in some PDFs become the columns of a table. Labels have no say."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from stockade._util.errors import InputError
from stockade._util.formatting import counted
from stockade.samples.dataset import Dataset, Keywords

# As in Zhang et al. (2016), so that outliers do not dominate.
COUNT_CAP = 100
_FEWEST_FILES = 2
_LEAST_PERCENT = 1
_MOST_COLUMNS = 1000
_KEYWORD = re.compile(r"/[^\s/]*")
# A random tag marks the subset of a font, as in /EOODIA+Poetica.
_SUBSET_FONT = re.compile(r"/[A-Z]{6}\+")


def is_keyword(name: str) -> bool:
    return _KEYWORD.fullmatch(name) is not None


def common_keywords(files: Sequence[Keywords]) -> list[str]:
    """The keywords that enough files share, sorted. Most others are names that a writer made up."""
    spread = Counter(keyword for keywords in files for keyword in keywords)
    fewest = _fewest(len(files))
    common = [it for it, count in spread.items() if count >= fewest and not _SUBSET_FONT.match(it)]
    common.sort(key=lambda keyword: (-spread[keyword], keyword))
    return sorted(common[:_MOST_COLUMNS])


def count_table(files: Sequence[Keywords], columns: Sequence[str]) -> pd.DataFrame:
    """A row for each file, with how often it has each of these keywords, up to the cap."""
    counts = np.zeros((len(files), len(columns)), dtype=np.int64)
    for row, keywords in zip(counts, files, strict=True):
        row[:] = [keywords.get(column, 0) for column in columns]
    return pd.DataFrame(counts.clip(max=COUNT_CAP), columns=columns)


def with_training_columns(training: Dataset, *others: Dataset) -> list[Dataset]:
    """All these data sets, with columns that only the training PDFs had a part in choosing."""
    if training.keywords is None:
        return [training, *others]
    columns = [it for it in common_keywords(training.keywords) if it not in training.dropped]
    if not columns:
        raise InputError("the training PDFs share no keyword to learn from")
    note = (
        f"Took as columns the {counted(len(columns), 'commonest keyword')}, "
        f"each in at least {_fewest(len(training)):,} of the {len(training):,} training PDFs."
    )

    def with_columns(data: Dataset) -> Dataset:
        samples = count_table(data.keywords or [], columns)
        ceded = None if data.ceded is None else with_columns(data.ceded)
        return replace(data, samples=samples, notes=(*data.notes, note), ceded=ceded)

    return [with_columns(it) for it in (training, *others)]


def _fewest(files: int) -> int:
    return max(_FEWEST_FILES, -(-files * _LEAST_PERCENT // 100))
