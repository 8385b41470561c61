"""The threat model: what an attacker may change, and at what price."""

from os import PathLike
from typing import Any, Self

from stockade._util.errors import InputError
from stockade.threat.containers.wrapping import container_of
from stockade.threat.declaration import Declaration
from stockade.threat.describe import spelled_out
from stockade.threat.toml import read_threat, threat_text


class ThreatModel(Declaration):
    """What an attacker may change, and what each change costs.

    Whatever is left out is inferred from the data and the model.

    Parameters
    ----------
    norm : {"l0", "l1", "l2"}
        `l0` charges `cost` for each changed column, `l1` for each `step` (or unit) moved, and `l2`
        takes the Euclidean length of the moves, each times its `cost`.
    low, high : float, optional
        A changed value stays within these.
    step : float, optional
        Moves are whole steps from the sample's value. 0 declares a column continuous.
    direction : {"any", "up", "down", "fixed"}, optional
        Which way a value may move.
    cost : float, optional
        The price of a change, as `norm` counts it.
    columns : dict, optional
        Exceptions to the above, by name or position. A category lists its `values`.
    words : dict, optional
        Prices to `add` one occurrence of a word and to `disguise` a word throughout a message.
        Each is 1 unless given, and `False` forbids it. `keep` lists words that are never disguised,
        and `vocabulary` the only words that may be added.
    blank : bool, optional
        Whether a value may be left empty. By default it may, if the model accepts that, unless the
        column was never seen missing and `low`, `high`, `values` or `direction` is declared, or a
        rule speaks of it.
    relations : list of str, optional
        Conditions that every evasion obeys, such as ``"amount >= 0.5 * old(amount)"``.
    derived : dict, optional
        For some columns, a formula by which they follow the others at no cost, such as
        ``{"total": "net + tax"}``.
    actions : dict, optional
        Acts that move several columns and may be repeated, each with its `cost` and `changes`,
        such as ``{"add_page": {"cost": 1, "changes": {"pages": 1, "objects": 3}}}``.
    inferred_rules : collection of str
        Set by `infer`, to tell the rules that it wrote from those that you declare.
    one_hot : list of lists, or False, optional
        Groups of dummy columns, by name or position. Each is one category, and a switch is one
        change. They add to the groups that are recognised; `False` recognises none.

    Examples
    --------
    >>> threat = ThreatModel(direction="up", columns={"account_age": {"direction": "fixed"}})
    >>> threat.default
    {'direction': 'up'}
    """

    @classmethod
    def infer(cls, X: Any, norm: str = "l0") -> Self:
        """Write out the limits that some samples suggest.

        A column's rule counts as declared once you edit it.

        Parameters
        ----------
        X : array, sparse matrix, data frame or list of texts
            Samples of both classes.
        norm : {"l0", "l1", "l2"}
            How changes are priced.

        Returns
        -------
        ThreatModel
            With a rule for each column.

        Examples
        --------
        >>> ThreatModel.infer([[0, 2.5], [3, 4.0]]).columns
        {0: {'low': 0, 'high': 3, 'step': 1}, 1: {'low': 2.5, 'high': 4}}
        """
        return spelled_out(container_of(X), cls(norm))

    @classmethod
    def from_toml(cls, path: str | PathLike[str]) -> Self:
        """Read a threat file.

        Parameters
        ----------
        path : str or path
            The file.

        Returns
        -------
        ThreatModel
            What the file declares.

        Examples
        --------
        >>> import pathlib, tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     path = pathlib.Path(folder, "threat.toml")
        ...     _ = path.write_text("columns.age.direction = 'fixed'")
        ...     ThreatModel.from_toml(path).columns
        {'age': {'direction': 'fixed'}}
        """
        return read_threat(path, cls)

    def to_toml(self) -> str:
        """Write the threat model as a threat file.

        Returns
        -------
        str
            The file's text, which `from_toml` reads back.

        Examples
        --------
        >>> ThreatModel(direction="up").to_toml().splitlines()[-2:]
        ['[default]', 'direction = "up"']
        """
        return threat_text(self)


def threat_or_default(threat: ThreatModel | None) -> ThreatModel:
    """The `threat` argument of a public function, checked."""
    if threat is not None and not isinstance(threat, ThreatModel):
        raise InputError(
            f"threat must be a ThreatModel, not {type(threat).__name__}; "
            "ThreatModel.from_toml(path) reads one from a file"
        )
    return threat or ThreatModel()
