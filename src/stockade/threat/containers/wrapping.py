"""Chooses the container for some samples."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import sparse

from stockade._util.errors import InputError
from stockade.mail.editing.message import RawMail
from stockade.samples.containers import are_texts, as_container
from stockade.samples.foreign import foreign
from stockade.threat.containers.base import Container
from stockade.threat.containers.cells import Role
from stockade.threat.containers.dense import DenseMatrix
from stockade.threat.containers.folded import FoldedTable
from stockade.threat.containers.frame import ForeignFrame, Frame
from stockade.threat.containers.made import WithMadeColumns
from stockade.threat.containers.mail import MailList
from stockade.threat.containers.sparse import SparseMatrix
from stockade.threat.containers.texts import TextList


def container_of(
    X: Any, is_text: Mapping[int, bool] | None = None, roles: Mapping[int, Role] | None = None
) -> Container:
    """Wrap samples. `is_text` settles, by position, which columns of strings are free text."""
    X, roles = as_container(X), roles or {}
    if sparse.issparse(X):
        return SparseMatrix(X)
    if isinstance(X, list) and isinstance(X[0], RawMail):
        return MailList(X)
    if are_texts(X):
        return TextList(X)
    if isinstance(X, np.ndarray) and X.dtype.kind in "biuf" and "label" not in roles.values():
        return DenseMatrix(X)
    return (Frame if foreign(X) is None else ForeignFrame)(X, is_text or {}, roles)


def container_like(table: Container, X: Any) -> Container:
    """Wrap other samples with the same columns, read in the same way as `table`."""
    if isinstance(table, MailList):
        # Mail has no limits to infer, so other messages need not be parsed.
        return table
    if isinstance(table, WithMadeColumns):
        whole = container_like(table.whole, table.widen(X := as_container(X)))
        return WithMadeColumns(whole, X, table.widen)
    if table.one_hot:
        return FoldedTable(container_like(table.unfolded, X), table.one_hot)
    is_text = dict.fromkeys(table.labels, False) | dict.fromkeys(table.texts, True)
    other = container_of(X, is_text, table.roles)
    if (other.width, other.names) != (table.width, table.names):
        raise InputError("the reference samples have other columns than the samples examined")
    return other
