"""The results of `audit` and `harden`: plain findings, with the methods that present them.

Each method imports its renderer when it is called, so that an audit waits for none of them.
"""

from abc import ABC, abstractmethod
from dataclasses import replace
from os import PathLike
from typing import Any

from stockade._util.atomic import write_one
from stockade.evaluation.result import AuditResult
from stockade.hardening.outcome import Hardened
from stockade.report.audit_report import AuditReport, fields_of


class Reportable(ABC):
    """A result that can be printed, shown in a notebook, plotted, and written to a file."""

    @abstractmethod
    def _report(self) -> AuditReport: ...

    def plot(self, ax: Any = None) -> Any:
        """Draw the security curves: detection against the cost of changes.

        Parameters
        ----------
        ax : matplotlib axes, optional
            Where to draw; several results can share them. By default, a new pyplot figure.

        Returns
        -------
        matplotlib axes
            Those drawn on.
        """
        from stockade.report.plots.security_curves import plot_curves

        return plot_curves(self._report().results, ax)

    def to_html(self, path: str | PathLike[str], show_samples: bool = False) -> None:
        """Write the full report, as one page that runs nothing and loads nothing.

        Parameters
        ----------
        path : str or path
            The file to write or replace.
        show_samples : bool
            Whether to quote the samples. By default they are withheld, and addresses and long
            numbers are masked.
        """
        from stockade.report.html import as_page
        from stockade.report.sections import audit_blocks

        write_one(path, as_page(audit_blocks(self._report().showing(show_samples))))

    def to_json(self, path: str | PathLike[str], show_samples: bool = False) -> None:
        """Write every figure as strict JSON, with the keys that docs/results.md lists.

        Parameters
        ----------
        path : str or path
            The file to write or replace.
        show_samples : bool
            Whether to leave words, values and notes unmasked.
        """
        from stockade.report.result_json import audit_json

        write_one(path, audit_json(self._report().showing(show_samples)))

    def __repr__(self) -> str:
        from stockade.report.sections import audit_blocks
        from stockade.report.terminal import as_text

        return as_text(audit_blocks(self._report()))

    def _repr_html_(self) -> str:
        from stockade.report.html import as_notebook
        from stockade.report.sections import audit_blocks

        return as_notebook(audit_blocks(self._report()))


class ReportableAudit(AuditResult, Reportable):
    """What `audit` returns: an `AuditResult` with `plot`, `to_html`, `to_json` and a summary.

    Examples
    --------
    >>> from stockade import audit
    >>> result = audit(lambda X: X[:, 0], [[1], [0]], ["spam", "ham"], name="links")
    >>> print(result)  # doctest: +ELLIPSIS
    All the spam gets through with 1 changed column.
    ...
    >>> from matplotlib.figure import Figure
    >>> [line.get_label() for line in result.plot(Figure().subplots()).lines]
    ['links, found', 'links, certified']
    >>> from tempfile import TemporaryDirectory
    >>> with TemporaryDirectory() as folder:
    ...     result.to_html(f"{folder}/report.html")
    ...     result.to_json(f"{folder}/result.json")
    """

    @classmethod
    def of(cls, result: AuditResult) -> "ReportableAudit":
        return replace(cls(**fields_of(result)), perfect=result.perfect and cls.of(result.perfect))

    def _report(self) -> AuditReport:
        return AuditReport.of(self)


class ReportableHardening(Hardened, Reportable):
    """What `harden` returns: a `Hardened` with `plot`, `to_html`, `to_json` and a summary.

    They are used as on a `ReportableAudit`, and show the baseline beside the hardened model.

    Examples
    --------
    >>> from stockade import harden
    >>> X = [[at % 2, at % 7, at % 11] for at in range(200)]
    >>> hardened = harden(X, [row[0] for row in X], budget=2)
    >>> print(hardened)  # doctest: +ELLIPSIS
    No defence helped, so the model is the baseline.
    ...
    """

    before: ReportableAudit
    after: ReportableAudit

    @classmethod
    def of(cls, hardened: Hardened) -> "ReportableHardening":
        before, after = map(ReportableAudit.of, (hardened.before, hardened.after))
        return replace(cls(**fields_of(hardened)), before=before, after=after)

    def _report(self) -> AuditReport:
        data = self.data or AuditReport.of(self.after).data
        return AuditReport(data, (self.before, self.after), hardening=self)
