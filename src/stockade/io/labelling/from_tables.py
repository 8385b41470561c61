"""From the tables of one or more files to a data set."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from stockade._util.arrays import Bools, Ints
from stockade._util.errors import InputError
from stockade._util.formatting import listed, quoted, quoted_list
from stockade.io.formats.layout import is_total_row
from stockade.io.labelling.classes import Classes, classes_by_name, classes_of
from stockade.io.labelling.giveaways import giveaway_warnings
from stockade.io.labelling.path_labels import is_malicious_name, labels_by_name
from stockade.io.options import ReadOptions
from stockade.io.tables import roles
from stockade.io.tables.columns import without_rows
from stockade.io.tables.features import Features, choose_features
from stockade.io.tables.numbers import respell_numbers
from stockade.io.tables.raw_table import UNNAMED, RawTable, find_column, folded, holds_text
from stockade.samples.dataset import Dataset
from stockade.samples.labels import YES, spelling


def dataset_from_tables(tables: Sequence[RawTable], options: ReadOptions) -> Dataset:
    """Join the tables, and work out their label, features and identifiers together."""
    where = listed([table.source.name for table in tables], 3)
    tables = _aligned([_trimmed(table) for table in tables], options.drop)
    wanted_names = options.keep
    options = resolved(options, tables, where)
    cells, notes = _joined(tables, options)
    file_of_row = np.repeat(np.arange(len(tables)), [len(table.cells) for table in tables])
    label, classes = _find_classes(cells, tables, file_of_row, options, where)
    notes += classes.row_notes(f"column {quoted(label)}" if label else "the files' names")
    cells = without_rows(cells.drop(columns=[label] if label else []), ~classes.is_labelled)
    file_of_row = file_of_row[classes.is_labelled]
    features = choose_features(cells.reset_index(drop=True), file_of_row, options, where)
    frame = features.frame.rename(columns=dict(zip(options.keep, wanted_names, strict=True)))
    text_columns = tuple(frame.columns[features.frame.columns.isin(features.text_columns)])
    is_one_text = len(frame.columns) == len(text_columns) == 1 and not options.keep
    is_test = np.array([table.source.is_test for table in tables])
    return Dataset(
        samples=frame[text_columns[0]].tolist() if is_one_text else frame,
        is_malicious=classes.is_malicious,
        names=_row_names(tables, classes, features),
        malicious_label=classes.malicious_label,
        benign_label=classes.benign_label,
        text_columns=() if is_one_text else text_columns,
        notes=tuple(dict.fromkeys([*notes, *features.notes])),
        warnings=giveaway_warnings(frame, classes.is_malicious),
        unlabelled=classes.unlabelled,
        is_test=is_test[file_of_row] if is_test.any() else None,
        had_infinity=tuple(frame.columns[features.frame.columns.isin(features.had_infinity)]),
    )


def _trimmed(table: RawTable) -> RawTable:
    """Without filler rows, and without columns that have neither name nor values."""
    table = without_filler_rows(table)
    nameless = (name for name in table.cells if not table.has_header or name.startswith(UNNAMED))
    padding = [name for name in nameless if table.cells[name].isna().all()]
    return replace(table, cells=table.cells.drop(columns=padding))


def without_filler_rows(table: RawTable) -> RawTable:
    """Without empty rows, repeats of the header and a closing row of totals."""
    cells, notes = table.cells, table.notes
    is_empty = np.ones(len(cells), dtype=bool)
    for _, column in cells.items():
        if is_empty.any():
            is_empty[is_empty] = _is_blank(column[is_empty])
    cells = without_rows(cells, is_empty)
    if table.has_header and (is_header := _repeats_header(cells)).any():
        cells = without_rows(cells, is_header)
        notes = (*notes, f"{table.source.name}: passed over rows that repeat the header.")
    if len(cells) > 1 and is_total_row(cells.iloc[-1].tolist()):
        cells = without_rows(cells, np.arange(len(cells)) == len(cells) - 1)
        notes = (*notes, f"{table.source.name}: passed over the closing row of totals.")
    if cells.empty:
        raise InputError(f"{table.source.name} holds no rows of data")
    return replace(table, cells=cells, notes=notes)


def _repeats_header(cells: Any) -> Bools:
    """Files that were joined keep their headers, each perhaps behind a byte-order mark."""
    named = [name for name in cells if not name.startswith(UNNAMED)]
    repeats = np.full(len(cells), len(named) > 1 and all(holds_text(cells[it]) for it in named))
    for name in named:
        if repeats.any():
            repeats[repeats] = cells[name][repeats].astype(str).str.strip('\ufeff" ') == name
    return repeats


def _is_blank(column: Any) -> Any:
    is_blank = column.isna()
    return (is_blank | (column.astype(str).str.strip() == "")) if holds_text(column) else is_blank


def _aligned(tables: list[RawTable], dropped: Sequence[str]) -> list[RawTable]:
    """The tables, each calling its columns what the first one calls them."""
    first, *others = tables
    names = list(first.cells.columns)
    by_folded = {folded(name): name for name in names}
    aligned = [first]
    for table in others:
        own = [it if it in names else by_folded.get(folded(it), it) for it in table.cells.columns]
        if not table.has_header and len(own) == len(names):
            own = names
        odd = [it for it in sorted({*own} ^ {*names}) if folded(it) not in map(folded, dropped)]
        if odd or len(set(own)) < len(own):
            raise InputError(
                f"{first.source.name} and {table.source.name} differ in the columns "
                f"{quoted_list(odd or own)}; give matching files, or leave these out with --drop"
            )
        aligned.append(replace(table, cells=table.cells.set_axis(own, axis="columns")))
    return aligned


def resolved(options: ReadOptions, tables: Sequence[RawTable], where: str) -> ReadOptions:
    """The options, with each column spelled as the tables spell it."""
    columns = list(dict.fromkeys(name for table in tables for name in table.cells.columns))

    def find(names: Sequence[str], asked_by: str) -> tuple[str, ...]:
        return tuple(find_column(name, columns, asked_by, where) for name in names)

    def ignored(names: Sequence[str]) -> list[str]:
        return [it for it in names if not options.is_shared or folded(it) in map(folded, columns)]

    label = find(ignored([] if options.label is None else [options.label]), "--label")
    text, drop = find(options.text, "--text"), find(ignored(options.drop), "--drop")
    keep = find(options.keep, "the model's input")
    if clash := {*drop} & {*label, *text, *keep}:
        raise InputError(f"{where}: cannot --drop {quoted_list(sorted(clash))}, which is needed")
    if clash := {*label} & {*text, *keep}:
        raise InputError(f"{where}: --label {quoted_list(clash)} cannot also be a feature")
    known = dict(zip(find([*options.known], "the model"), options.known.values(), strict=True))
    label_name = label[0] if label else None
    options = replace(options, known=known, numbers=find(options.numbers, "the model"))
    return replace(options, label=label_name, text=text, drop=drop, keep=keep)


def _joined(tables: Sequence[RawTable], options: ReadOptions) -> tuple[Any, list[str]]:
    frames, notes = [], []
    for table in tables:
        wanted = [name for name in table.cells if name not in options.drop]
        numeric = [name for name in wanted if name not in (*options.text, *options.known)]
        cells, unit_notes = respell_numbers(table, numeric, {*options.keep} - {*options.numbers})
        frames.append(cells[wanted])
        notes += [*table.notes, *unit_notes]
    if not tables[0].has_header:
        notes.append("There is no header, so the columns are named by position, from 0.")
    if options.drop:
        notes.append(f"Left out {quoted_list(options.drop)}, as asked.")
    return pd.concat(frames, ignore_index=True), notes


def _find_classes(
    cells: Any, tables: Sequence[RawTable], file_of_row: Ints, options: ReadOptions, where: str
) -> tuple[str | None, Classes]:
    """The label column, or None if the files' names are the labels, and each row's class."""
    candidates = [name for name in cells if name not in (*options.text, *options.keep)]
    label = options.label or roles.named_label(cells, candidates, where)
    if label is None:
        by_name = labels_by_name([table.source.path for table in tables], options.malicious)
        if len({is_malicious_name(name) for name in by_name if name}) == 2:
            labels = [by_name[file] for file in file_of_row.tolist()]
            return None, classes_by_name(labels, options.malicious, where)
        if not candidates:
            raise InputError(f"{where}: no column is left to be the label; add one")
        label = roles.likely_label(cells, candidates, tables[0], options, where)
    advice = "" if options.label else "; if another column is the label, name it with --label"
    where = f"{where}, column {quoted(label)}"
    classes = classes_of(cells[label], options.malicious, where, advice)
    takes_yes = options.malicious is None and spelling(classes.malicious_label) in YES
    if takes_yes and roles.names_the_benign_class(label):
        raise InputError(
            f"{where}: by its name, {classes.malicious_label} may mean benign here; "
            f"name the malicious label, as in --malicious {classes.benign_label}"
        )
    return label, classes


def _row_names(tables: Sequence[RawTable], classes: Classes, features: Features) -> list[str]:
    if features.identifiers is not None:
        return features.identifiers
    names = (name for table in tables for name in numbered_rows(table))
    return list(compress(names, classes.is_labelled.tolist()))


def numbered_rows(table: RawTable) -> list[str]:
    return [f"{table.source.name}, row {row}" for row in range(1, len(table.cells) + 1)]
