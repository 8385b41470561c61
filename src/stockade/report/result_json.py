"""The result.json of an audit or a hardening. docs/results.md lists its keys."""

from dataclasses import asdict
from itertools import repeat
from typing import Any

from stockade.evaluation import curves
from stockade.evaluation.result import AuditResult
from stockade.report.audit_report import AuditReport
from stockade.report.disclosure import disclosed
from stockade.report.json import strict_json
from stockade.report.knowledge import notes_of
from stockade.report.sections import SECTIONS
from stockade.report.sections.figures import STATUSES
from stockade.report.sections.finding import headline_of
from stockade.report.versions import versions

FORMAT = 1


def audit_json(report: AuditReport) -> str:
    report = disclosed(report)
    first = report.results[0]
    labels = {"malicious_label": first.malicious_label, "benign_label": first.benign_label}
    record = {
        "format": FORMAT,
        "headline": headline_of(report).sentence,
        "data": asdict(report.data) | labels,
        "gates": [asdict(verdict) for verdict in report.verdicts],
        "seed": report.seed,
        "versions": versions(),
    }
    for section in SECTIONS:
        record |= section.record(report)
    record["models"] = [_model(result, report.names) for result in report.results]
    return strict_json(record)


def _model(result: AuditResult, names: list[str] | None) -> dict[str, Any]:
    evasions = result.evasions
    return {
        "name": result.name,
        "threshold": result.threshold,
        "threshold_origin": result.threshold_origin,
        "examined": {"malicious": len(evasions), "benign": result.benign_count},
        "false_positive_rate": result.false_positive_rate,
        "false_positives": asdict(result.false_positives),
        "clean_detection": asdict(result.clean_detection),
        "detection_at_fpr": {"fpr": result.fpr, **asdict(result.detection_at_fpr)},
        "auc10": result.auc10,
        "weight_evenness": result.weight_evenness,
        "budget": float(evasions.budget),
        "threat": asdict(result.threat),
        **_knowledge(result, names),
        **_under_attack(result, names),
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
    return {
        "hardness": result.hardness,
        "certified_hardness": result.certified_hardness,
        "median_cost": result.median_cost,
        "certified_median_cost": result.certified_median_cost,
        "unknown": result.unknown,
        "status_counts": {status: (result.evasions.status == status).sum() for status in STATUSES},
        "notes": notes_of(result),
        "budgets": result.budgets,
        "detection_rate": result.detection_rate,
        "certified_rate": result.certified_rate,
        "levers": [asdict(lever) for lever in result.levers],
        "samples": _samples(result, names),
    }


def _samples(result: AuditResult, names: list[str] | None) -> list[dict[str, Any]]:
    evasions = result.evasions
    outcomes = zip(
        names or repeat(None),
        evasions.cost.tolist(),
        evasions.lower_bound.tolist(),
        evasions.status.tolist(),
        strict=False,
    )
    keys = ("name", "cost", "lower_bound", "status")
    return [dict(zip(keys, outcome, strict=True)) for outcome in outcomes]
