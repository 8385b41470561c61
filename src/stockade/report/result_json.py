"""The result.json of an audit or a hardening. docs/results.md lists its keys."""

from dataclasses import asdict
from typing import Any

import numpy as np

from stockade.evaluation import curves
from stockade.evaluation.result import AuditResult
from stockade.report.audit_report import AuditReport
from stockade.report.disclosure import disclosed
from stockade.report.json import Records, attributes, opening, strict_json
from stockade.report.sections import SECTIONS
from stockade.report.sections.figures import STATUSES, notes_of
from stockade.report.sections.finding import headline_of
from stockade.report.sections.tricks import tricks_record


def audit_json(report: AuditReport) -> str:
    report = disclosed(report)
    headline = headline_of(report).sentence
    record = opening(headline, report.data, report.results[0], report.seed, gates=report.verdicts)
    for section in SECTIONS:
        record |= section.record(report)
    record["models"] = [_model(result, report.names) for result in report.results]
    return strict_json(record)


def _model(result: AuditResult, names: list[str] | None) -> dict[str, Any]:
    evasions = result.evasions
    return {
        **attributes(result, "name", "threshold", "threshold_origin"),
        "examined": {"malicious": len(evasions), "benign": result.benign_count},
        **attributes(result, "false_positive_rate", "false_positives", "clean_detection"),
        "detection_at_fpr": {"fpr": result.fpr, **asdict(result.detection_at_fpr)},
        **attributes(result, "auc10", "weight_evenness"),
        "budget": float(evasions.budget),
        "threat": result.threat,
        **_knowledge(result, names),
        **_under_attack(result, names),
        "tricks": tricks_record(result),
    }


def _knowledge(result: AuditResult, names: list[str] | None) -> dict[str, Any]:
    if result.limited is None or result.perfect is None:
        return {"knowledge": "perfect"}
    return {
        "knowledge": "limited",
        "surrogate": {"model": result.limited.surrogate, "samples": result.limited.samples},
        "draws": [
            {"hardness": curves.hardness(draw.cost, draw.budget), "detection_rate": rates}
            for draw, rates in zip(result.limited.draws, result.detection_rates, strict=True)
        ],
        "perfect": _under_attack(result.perfect, names),
    }


def _under_attack(result: AuditResult, names: list[str] | None) -> dict[str, Any]:
    evasions = result.evasions
    columns = attributes(evasions, "cost", "lower_bound", "status")
    return {
        **attributes(result, "hardness", "certified_hardness"),
        **attributes(result, "median_cost", "certified_median_cost", "unknown"),
        "status_counts": {status: (evasions.status == status).sum() for status in STATUSES},
        "notes": notes_of(result),
        "undeclared_rules": result.undeclared_rules,
        "broken_already": result.broken_already,
        **attributes(result, "budgets", "detection_rate", "certified_rate", "levers"),
        "samples": Records({"name": np.full(len(evasions), names or None, object), **columns}),
    }
