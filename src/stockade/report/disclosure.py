"""What an output may show of the samples.

Every report is described from what a `disclosed` function returns. Unless the user asked to see
samples, that holds positions in place of names, no excerpt or old value, and masked words, new
values and notes.
"""

import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from stockade._util.formatting import word_set
from stockade._util.privacy import ADDRESS, LONG_RUN, NUMBER, masked, stretches
from stockade.attacks.evasions import Alteration, Evasions, on_broken_rules
from stockade.evaluation.levers import Lever, levers
from stockade.evaluation.result import AuditResult
from stockade.evaluation.undeclared_rules import UndeclaredRule
from stockade.report.audit_report import AuditReport, fields_of
from stockade.samples.summary import DataSummary
from stockade.threat.describe import (
    Action,
    ColumnGroup,
    DerivedColumn,
    OneHotSummary,
    ThreatSummary,
    summarise,
)
from stockade.threat.space import Space
from stockade.threat.text.kinds import text_edit_names
from stockade.threat.text.rewording import Piece

if TYPE_CHECKING:
    from stockade.monitoring.findings import AlarmFindings
    from stockade.probing.result import ProbeResult

GOOD_WORDS_SHOWN = 20
_DIGITS_OF_A_POSITION = 8
# `log.csv, row 3`, alone or in brackets after an identifier.
_PLACE = r"((?:[^()]|\([^()]*\))*)(, (?:row|line|message) \d+)"
_POSITION = re.compile(rf"{_PLACE}|.* \({_PLACE}\)")
_HOST = re.compile(r"(?:[\w-]+\.)+[^\W\d_]{2,}")
# Parts of addresses that tell nothing about whose they are.
_IN_ANY_ADDRESS = word_set("http https ftp www com org net html htm php")


def disclosed(report: AuditReport) -> AuditReport:
    """The report of an audit or a hardening, as its outputs show it."""
    if report.data.shows_samples:
        return replace(report, results=tuple(_named(it, report.names) for it in report.results))
    hardening = report.hardening
    return replace(
        report,
        data=_data(report.data),
        results=tuple(_MaskedResult.of(it, report.positions) for it in report.results),
        names=report.positions,
        hardening=hardening and replace(hardening, notes=_each_masked(hardening.notes)),
    )


def disclosed_probing(probing: "ProbeResult") -> "ProbeResult":
    """What probing found, as its outputs show it."""
    if probing.data.shows_samples:
        return probing
    models = (
        replace(
            it,
            not_watched=it.not_watched and masked(it.not_watched),
            not_retrained=it.not_retrained and masked(it.not_retrained),
        )
        for it in probing.models
    )
    return replace(
        probing,
        data=_data(probing.data),
        models=tuple(models),
        threat=_threat(probing.threat),
        axes=probing.axes and (_masked_column(probing.axes[0]), _masked_column(probing.axes[1])),
    )


def disclosed_findings(findings: "AlarmFindings", show_samples: bool) -> "AlarmFindings":
    """A monitor's findings, as its outputs show them."""
    if show_samples:
        return findings
    moved, used = (
        [replace(it, column=_masked_column(it.column)) for it in shifts]
        for shifts in (findings.moved, findings.used)
    )
    suspects = [
        replace(it, name=it.name and position_of(it.name, it.position)) for it in findings.suspects
    ]
    shifted = {_masked_column(name): way for name, way in findings.shifted.items()}
    return replace(findings, suspects=suspects, moved=moved, used=used, shifted=shifted)


def disclosed_evasion(
    evasions: Evasions, at: int, show_samples: bool
) -> tuple[list[Alteration], list[tuple[int, list[Piece]]]]:
    """One sample's changes, and its edited texts by column, as the page shows them.

    Unless samples are shown, there is no text, and the way that a cell moved replaces its `old`.
    """
    changes, space, edits = evasions.changes(at), evasions.space, evasions.edits
    if show_samples:
        return changes, list(space.pieces(int(edits.rows[at]), edits.changes(at)))
    words = _masked_words([it.name for it in changes if it.action in text_edit_names()], space)

    def disclosed(change: Alteration) -> Alteration:
        if change.action in text_edit_names():
            return replace(change, name=words[change.name])
        change = replace(change, name=_masked_column(change.name))
        if change.action == "set":
            return replace(change, old=_direction(change), new=_value(change.new))
        # What a derived cell becomes would give away the cells that it is made from.
        return replace(change, old=_direction(change).removesuffix(" to"), new="not shown")

    return list(map(disclosed, changes)), []


def position_of(name: str | None, index: int) -> str:
    """Where a sample is: in its file if its name says that, or else among all that were read.

    >>> position_of("alice (log.csv, line 3)", 1), position_of("spam/alice.eml", 1)
    ('log.csv, line 3', 'sample 2')
    """
    if match := _POSITION.fullmatch(name or ""):
        file, place = match.group(1, 2) if match[2] else match.group(3, 4)
        return masked(file) + place
    return f"sample {index + 1}"


def _masked_column(name: str) -> str:
    """A column's name, masked since it may be a value. A mere position stays as it is."""
    return name if name.isdecimal() and len(name) <= _DIGITS_OF_A_POSITION else masked(name)


class _MaskedResult(AuditResult):
    """An audit with the same figures, whose words, notes and limits give no sample away."""

    @classmethod
    def of(cls, result: AuditResult, positions: list[str] | None) -> AuditResult:
        added = [word for curve in result.good_words for word in curve.words[:GOOD_WORDS_SHOWN]]
        words = _masked_words(added, result.evasions.space)
        good_words = (
            replace(curve, words=tuple(words[word] for word in curve.words[:GOOD_WORDS_SHOWN]))
            for curve in result.good_words
        )
        return replace(
            cls(**fields_of(result)),
            caveats=_notes(result.notes, result.evasions, positions, masked),
            perfect=result.perfect and cls.of(result.perfect, positions),
            good_words=tuple(good_words),
        )

    @property
    def notes(self) -> tuple[str, ...]:
        return self.caveats

    @property
    def undeclared_rules(self) -> tuple[UndeclaredRule, ...]:
        return tuple(map(_undeclared, super().undeclared_rules))

    @cached_property
    def levers(self) -> list[Lever]:
        found, edits = levers(self.evasions), text_edit_names()
        words = _masked_words([it.name for it in found if it.action in edits], self.evasions.space)
        return [
            replace(it, name=words[it.name] if it.action in edits else _masked_column(it.name))
            for it in found
        ]

    @cached_property
    def broken_already(self) -> list[dict[str, Any]]:
        return [it | {"rule": masked(it["rule"])} for it in super().broken_already]

    @cached_property
    def threat(self) -> ThreatSummary:
        return _threat(summarise(self.evasions.space))


def _named(result: AuditResult, names: list[str] | None) -> AuditResult:
    """An audit whose notes call the samples as the report does."""
    if not result.evasions.broken_already:
        return result
    perfect = result.perfect and _named(result.perfect, names)
    return replace(
        result, caveats=_notes(result.caveats, result.evasions, names, str), perfect=perfect
    )


def _notes(
    notes: Iterable[str], evasions: Evasions, names: list[str] | None, shown: Callable[[str], str]
) -> tuple[str, ...]:
    named = dict(
        zip(on_broken_rules(evasions), on_broken_rules(evasions, names, shown), strict=True)
    )
    return tuple(named.get(note) or shown(note) for note in notes)


def _undeclared(rule: UndeclaredRule) -> UndeclaredRule:
    statement, line = (
        it and not rule.names_category and masked(it) for it in (rule.rule, rule.line)
    )
    columns = tuple(map(_masked_column, rule.columns))
    return replace(rule, rule=statement or None, line=line or None, columns=columns)


def _each_masked(texts: Iterable[str]) -> tuple[str, ...]:
    return tuple(map(masked, texts))


def _data(data: DataSummary) -> DataSummary:
    return replace(
        data,
        sources=_each_masked(data.sources),
        notes=_each_masked(data.notes),
        warnings=_each_masked(data.warnings),
    )


def _threat(threat: ThreatSummary) -> ThreatSummary:
    return replace(
        threat,
        columns=tuple(map(_group, threat.columns)),
        one_hot=tuple(map(_one_hot, threat.one_hot)),
        relations=_each_masked(threat.relations),
        derived=tuple(
            DerivedColumn(_masked_column(it.name), masked(it.formula)) for it in threat.derived
        ),
        actions=tuple(map(_action, threat.actions)),
    )


def _action(action: Action) -> Action:
    changes = {_masked_column(name): change for name, change in action.changes.items()}
    return Action(_masked_column(action.name), action.cost, changes)


def _one_hot(group: OneHotSummary) -> OneHotSummary:
    """The group with its names masked, since those of dummy columns hold values."""
    columns, fixed = (tuple(map(_masked_column, it)) for it in (group.columns, group.fixed))
    return replace(group, name=_masked_column(group.name), columns=columns, fixed=fixed)


def _group(group: ColumnGroup) -> ColumnGroup:
    """The columns' rule without inferred categories or exact inferred ends, which are cells."""
    rule = dict(group.rule)
    if "values" in rule:
        rule["values"] = [] if group.inferred else list(map(_value, rule["values"]))
    for end in ("low", "high"):
        if group.inferred and isinstance(exact := rule.get(end), int | float):
            rule[end] = type(exact)(float(f"{exact:.4g}"))
    return replace(group, names=tuple(map(_masked_column, group.names)), rule=rule)


def _direction(change: Alteration) -> str:
    if not all(type(value) in (int, float) for value in (change.old, change.new)):
        return "set to"
    return "raised to" if change.new > change.old else "lowered to"


def _value(value: Any) -> Any:
    if isinstance(value, str):
        return ADDRESS if _HOST.fullmatch(value) else masked(value)
    is_long = isinstance(value, int | float) and abs(value) >= 10 ** (LONG_RUN - 1)
    return NUMBER if is_long else value


def _masked_words(words: Iterable[str], space: Space) -> dict[str, str]:
    """What to show for each word.

    A tokenizer cuts `alice@example.org` and `4111 1111 ...` into pieces that look harmless, so a
    word is also masked if the texts have it only inside addresses and long numbers.
    """
    shown = {word: _value(word) for word in words}
    doubtful = {word for word in shown if shown[word] == word} - _IN_ANY_ADDRESS
    for column, lexicon in space.lexicons.items():
        tokens = lexicon.tokenizer
        for text in space.table.texts[column]:
            if not doubtful:
                return shown
            normal = tokens.normalise(text)
            present = {word for word in doubtful if word in normal}
            if not present or present.isdisjoint(tokens(text)):
                continue
            for stretch, mask in stretches(text):
                for word in present.intersection(tokens(stretch), doubtful):
                    shown[word] = mask or word
                    if mask is None:
                        doubtful.remove(word)
    # Digits that only the training texts had may be part of a number too.
    return shown | {word: NUMBER for word in doubtful if shown[word].isdecimal()}
