"""From svmlight files to a sparse data set."""

from collections.abc import Sequence
from itertools import compress

import numpy as np
import pandas as pd

from stockade._util.errors import InputError
from stockade._util.formatting import counted, listed
from stockade.io.formats.sparse_columns import SparseMatcher, as_table_if_far_too_wide
from stockade.io.formats.svmlight import SparseRows
from stockade.io.labelling.classes import classes_of
from stockade.io.labelling.giveaways import giveaway_warnings
from stockade.io.options import ReadOptions
from stockade.io.schema import Schema
from stockade.samples.containers import take_rows
from stockade.samples.dataset import Dataset


def dataset_from_svmlight(
    parts: Sequence[SparseRows], options: ReadOptions, schema: Schema | None
) -> Dataset:
    """Stack the files' rows at one width, which is the model's if there is one."""
    where = listed([part.source.name for part in parts], 3)
    if empty := [part.source.name for part in parts if not part.matrix.nnz]:
        raise InputError(f"{empty[0]} holds no rows with features")
    labels = pd.Series(np.concatenate([part.labels for part in parts]))
    classes = classes_of(labels, options.malicious, where)
    matcher = SparseMatcher(schema or Schema(), parts, options, where)
    samples, notes = matcher.samples(parts)
    if not schema and isinstance(samples := as_table_if_far_too_wide(samples), pd.DataFrame):
        used = counted(samples.shape[1], "column")
        notes.append(f"Kept only the {used} with values, as a table; their names count from 0.")
    samples = take_rows(samples, np.flatnonzero(classes.is_kept))
    is_test = np.repeat([it.source.is_test for it in parts], [len(it.labels) for it in parts])
    names = (name for it in parts for name in it.source.row_names(len(it.labels)))
    if options.drop:
        notes.append(f"Emptied the columns numbered {listed(options.drop)} from 0, as asked.")
    return classes.dataset(
        samples,
        list(compress(names, classes.is_kept.tolist())),
        is_test,
        notes=(*classes.row_notes("the start of each line"), *notes),
        warnings=giveaway_warnings(samples, classes.is_malicious),
        first_column=matcher.first_column,
    )
