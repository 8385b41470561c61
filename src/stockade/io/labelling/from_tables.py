"""From the tables of one or more files to a data set."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from stockade._util.arrays import Ints
from stockade._util.errors import InputError
from stockade._util.formatting import listed, quoted, quoted_list
from stockade.io.labelling.classes import Classes, classes_by_name, classes_of
from stockade.io.labelling.giveaways import giveaway_warnings
from stockade.io.labelling.path_labels import is_malicious_name, labels_by_name
from stockade.io.options import ReadOptions
from stockade.io.schema import Schema, folded
from stockade.io.tables import roles
from stockade.io.tables.columns import typed, without_rows
from stockade.io.tables.features import Features, choose_features, features_around
from stockade.io.tables.filler import without_filler_rows
from stockade.io.tables.matching import ColumnMatcher, resolved
from stockade.io.tables.numbers import notations_in, unit_notes
from stockade.io.tables.raw_table import RawTable, holds_text
from stockade.io.tables.split_columns import groups_in, times_in
from stockade.samples.dataset import Dataset
from stockade.samples.labels import YES, spelling


def dataset_from_tables(
    tables: Sequence[RawTable], options: ReadOptions, schema: Schema | None
) -> Dataset:
    """Join the tables, and work out their label, features and identifiers together."""
    where = listed([table.source.name for table in tables], 3)
    tables = _aligned([_trimmed(table) for table in tables], options.drop, must_agree=not schema)
    options = resolved(options, tables, where)
    cells, notes = _joined(tables, options, respells=not schema)
    file_of_row = np.repeat(np.arange(len(tables)), [len(table.cells) for table in tables])
    inputs = (*options.text, *(schema.found_in(cells).values() if schema else ()))
    label, classes = _find_classes(cells, tables, file_of_row, inputs, options, where)
    notes += classes.row_notes(f"column {quoted(label)}" if label else "the files' names")
    is_test = np.array([table.source.is_test for table in tables])[file_of_row]
    rows = (name for table in tables for name in table.source.row_names(len(table.cells)))
    names = list(compress(rows, classes.is_kept))
    cells = without_rows(cells.drop(columns=[label] if label else []), ~classes.is_kept)
    cells = cells.reset_index(drop=True)
    tables = [
        replace(table, cells=without_rows(table.cells, ~classes.is_kept[file_of_row == at]))
        for at, table in enumerate(tables)
    ]
    file_of_row = file_of_row[classes.is_kept]
    times, groups, split_notes = _times_and_groups(tables, options)
    if schema:
        unread = _unread_split_columns(schema, tables[0], cells, options)
        options = replace(options, label=label or "", drop=(*options.drop, *unread))
        features = _for_model(schema, tables, cells, file_of_row, options)
    else:
        features = choose_features(cells, file_of_row, options.text, partial(_place, tables))
    frame, texts = features.frame, features.text_columns
    if frame.columns.empty:
        raise InputError(
            f"{where}: no column is left to learn from. {' '.join(features.notes)}".strip()
        )
    is_one_text = len(frame.columns) == len(texts) == 1 and (not schema or schema.is_text)
    return classes.dataset(
        frame[texts[0]].tolist() if is_one_text else frame,
        features.identifiers or names,
        is_test,
        text_columns=() if is_one_text else texts,
        notes=tuple(dict.fromkeys([*notes, *split_notes, *features.notes])),
        gap_places=_gap_places(frame, tables) if schema else None,
        warnings=giveaway_warnings(frame, classes.is_malicious),
        times=times,
        groups=groups,
        split_columns=options.split_columns,
    )


def _times_and_groups(
    tables: Sequence[RawTable], options: ReadOptions
) -> tuple[Ints | None, Ints | None, list[str]]:
    times, groups, notes = None, None, []
    if options.time is not None:
        times = times_in(tables, options.time, partial(_place, tables))
        notes.append(f"Took the times from column {quoted(options.time)}.")
    if options.group is not None:
        groups, gaps = groups_in(tables, options.group)
        notes += [f"Took the groups from column {quoted(options.group)}.", *gaps]
    return times, groups, notes


def _unread_split_columns(
    schema: Schema, table: RawTable, others: Any, options: ReadOptions
) -> list[str]:
    """The columns of times and groups that a model has no room for, if it takes them in order."""
    if schema.names and table.has_header:
        return []
    room = len(schema.columns) - sum(not roles.is_identifier_name(name) for name in others)
    numbers_first = sorted(options.split_columns, key=lambda name: holds_text(table.cells[name]))
    return numbers_first[max(room, 0) :]


def _for_model(
    schema: Schema, tables: Sequence[RawTable], cells: Any, file_of_row: Ints, options: ReadOptions
) -> Features:
    """The model's columns, read as for scoring. The others stay, since a threat may name them."""
    tables = [table for table in tables if len(table.cells)]
    matchers = [ColumnMatcher(schema, table, options) for table in tables]
    frames, strays, done = [], defaultdict(list), 0
    for table, matcher in zip(tables, matchers, strict=True):
        frame, found = matcher.frame(table)
        frames.append(frame)
        for name, stray in found.items():
            strays[name].append(stray.set_axis(done + frame.index.get_indexer(stray.index)))
        done += len(frame)
    inputs = pd.concat(frames, ignore_index=True)
    for name in schema.optional:
        inputs[name], _ = typed(inputs[name], is_kept=True)
    theirs = {name: str(name) for name in inputs} | matchers[0].chosen
    features = features_around(
        inputs.rename(columns=theirs),
        {theirs[name] for matcher in matchers for name in matcher.texts},
        {theirs[name]: pd.concat(parts) for name, parts in strays.items()},
        cells,
        file_of_row,
    )
    frame = features.frame if schema.names or schema.is_text else features.frame[[*theirs.values()]]
    # Where the model has an underscore for a space, people know the column as the file spells it.
    ours = {
        theirs[name]: name
        for name in schema.names
        if folded(name) == folded(theirs[name]) or not tables[0].has_header
    }
    notes = [] if schema.is_text else [note for matcher in matchers for note in matcher.notes]
    namesakes = [it for it in ours.values() if it in frame and it not in ours]
    return replace(
        features,
        frame=frame.drop(columns=namesakes).rename(columns=ours),
        text_columns=tuple(ours.get(name, name) for name in features.text_columns),
        notes=(*notes, *features.notes),
    )


def _place(tables: Sequence[RawTable], position: int) -> str:
    """Where a row of the joined tables is."""
    for table in tables:
        if position < len(table.cells):
            break
        position -= len(table.cells)
    return table.place(table.cells.index[position])


def _gap_places(frame: Any, tables: Sequence[RawTable]) -> dict[int, str]:
    is_gap = frame.isna().to_numpy()
    rows = np.unique(is_gap.argmax(axis=0)[is_gap.any(axis=0)])
    return {row: _place(tables, row) for row in rows.tolist()}


def _trimmed(table: RawTable) -> RawTable:
    """Without filler rows, and without columns that have neither name nor values."""
    table = without_filler_rows(table, may_end_in_totals=True)
    if table.cells.empty:
        raise InputError(f"{table.source.name} holds no rows of data")
    padding = [it for it in table.cells if table.is_nameless(it) and table.cells[it].isna().all()]
    return replace(table, cells=table.cells.drop(columns=padding))


def _aligned(tables: list[RawTable], dropped: Sequence[str], must_agree: bool) -> list[RawTable]:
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
        if len(set(own)) < len(own) and not must_agree:
            own = list(table.cells.columns)
        elif must_agree and (odd or len(set(own)) < len(own)):
            raise InputError(
                f"{first.source.name} and {table.source.name} differ in the columns "
                f"{quoted_list(odd or own)}; give matching files, or leave these out with --drop"
            )
        aligned.append(replace(table, cells=table.cells.set_axis(own, axis="columns")))
    return aligned


def _joined(
    tables: Sequence[RawTable], options: ReadOptions, respells: bool
) -> tuple[Any, list[str]]:
    """Numbers are respelled file by file, because each file has its own habits."""
    frames, notes = [], []
    for table in tables:
        cells = table.cells.drop(columns=[*options.drop, *options.split_columns], errors="ignore")
        notations = notations_in(table, (it for it in cells if respells and it not in options.text))
        for name, notation in notations.items():
            cells[name] = notation.respelled(table, name)
        frames.append(cells)
        notes += [*table.notes, *unit_notes(notations)]
    if not tables[0].has_header:
        notes.append("There is no header, so the columns are named by position, from 0.")
    if options.drop:
        notes.append(f"Left out {quoted_list(options.drop)}, as asked.")
    return pd.concat(frames, ignore_index=True), notes


def _find_classes(
    cells: Any,
    tables: Sequence[RawTable],
    file_of_row: Ints,
    inputs: Sequence[str],
    options: ReadOptions,
    where: str,
) -> tuple[str | None, Classes]:
    """The label column, or None if the files' names are the labels, and each row's class."""
    candidates = [name for name in cells if name not in inputs]
    label = options.label or roles.named_label(cells, candidates, where)
    if label is None:
        paths = [table.source.path for table in tables]
        by_name = labels_by_name(paths, options.malicious)
        if len({is_malicious_name(name) for name in by_name if name}) == 2:
            labels = [by_name[file] for file in file_of_row.tolist()]
            return None, classes_by_name(labels, paths, options.malicious, where)
        if not candidates:
            raise InputError(f"{where}: no column is left to be the label; add one")
        label = roles.likely_label(cells, candidates, tables[0], options, where)
    if lacking := [table.source.name for table in tables if label not in table.cells]:
        raise InputError(
            f"{lacking[0]} lacks the label column {quoted(label)}; give matching files"
        )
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
