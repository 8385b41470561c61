"""What probing found, as strict JSON."""

from dataclasses import asdict, fields
from typing import Any

from stockade.probing.findings import AttackerOutcome, ProbedModel, ProbeResult, Run
from stockade.report.disclosure import disclosed_probing
from stockade.report.probing import answers
from stockade.report.record import strict_json
from stockade.report.versions import versions

FORMAT = 1
_COUNTED = {"found_seed": "seeds_found", "alarm_after": "alarms", "confirmed": "confirmations"}


def probing_json(probing: ProbeResult) -> str:
    probing = disclosed_probing(probing)
    labels = {"malicious_label": probing.malicious_label, "benign_label": probing.benign_label}
    return strict_json(
        {
            "format": FORMAT,
            "headline": answers.headline(probing),
            "data": asdict(probing.data) | labels,
            "parts": probing.parts,
            "seed": probing.seed,
            "versions": versions(),
            "adversary": answers.adversary(probing),
            "threat": asdict(probing.threat),
            "caveats": list(answers.CAVEATS),
            "models": list(map(_model, probing.models)),
            "timelines": list(map(asdict, probing.timelines)),
        }
    )


def _model(model: ProbedModel) -> dict[str, Any]:
    return {
        **{it.name: getattr(model, it.name) for it in fields(model) if it.name != "outcomes"},
        "answers": answers.answers(model),
        "attackers": list(map(_outcome, model.outcomes)),
    }


def _outcome(outcome: AttackerOutcome) -> dict[str, Any]:
    return {
        "name": outcome.attacker,
        **{key: outcome.count(figure) for figure, key in _COUNTED.items()},
        **{it.name: outcome.mean(it.name) for it in fields(Run) if it.name not in _COUNTED},
        "alarm_after": outcome.alarm_after,
        "runs": list(map(asdict, outcome.runs)),
    }
