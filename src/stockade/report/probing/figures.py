"""A probed model's figures, with a cell for each attacker."""

from collections.abc import Callable

from stockade.probing.findings import AttackerOutcome, ProbedModel
from stockade.report.formatting import percent
from stockade.report.probing.answers import change

NO_SEED = "no seed found"
_UNDEFINED = "-"

Cell = Callable[[AttackerOutcome], str]


def rows_of(model: ProbedModel) -> dict[str, dict[str, list[str]]]:
    """For each question, the cells of each row. A row with nothing to say is left out."""
    questions: dict[str, dict[str, Cell]] = {
        "evaded": {"Effective attack rate": _attack_rate, "Queries": _shown("queries", _whole)},
        "noticed": {
            "Margin density": _shown("margin_density"),
            "Data leak": _shown("data_leak"),
            "Accepted by the hidden model": _shown("hidden_attack_rate"),
            **({} if model.not_watched else {"Samples until the alarm": _alarm}),
        },
        "recovered": {
            "Same attack rejected": _rejected,
            "Change in clean accuracy": _shown("accuracy_change", change),
            "Attack rate, probing afresh": _afresh,
        },
    }
    return {
        question: {
            label: cells
            for label, cell in rows.items()
            if set(cells := list(map(cell, model.outcomes))) != {_UNDEFINED}
        }
        for question, rows in questions.items()
    }


def _shown(figure: str, form: Callable[[float], str] = percent) -> Cell:
    return lambda outcome: _UNDEFINED if (mean := outcome.mean(figure)) is None else form(mean)


def _whole(count: float) -> str:
    return f"{count:,.0f}"


def _in_runs(cell: str, runs: int, possible: int) -> str:
    return cell if runs == possible else f"{cell} ({runs} of {possible} runs)"


def _attack_rate(outcome: AttackerOutcome) -> str:
    if outcome.attack_rate is None:
        return NO_SEED
    return _in_runs(percent(outcome.attack_rate), outcome.count("found_seed"), len(outcome.runs))


def _alarm(outcome: AttackerOutcome) -> str:
    seeded = outcome.count("found_seed")
    if outcome.alarm_after is None:
        return "no alarm" if seeded else _UNDEFINED
    return _in_runs(_whole(outcome.alarm_after), outcome.count("alarm_after"), seeded)


def _rejected(outcome: AttackerOutcome) -> str:
    if (rejected := outcome.mean("rejected")) is None:
        return _UNDEFINED if outcome.mean("confirmed") is None else "not confirmed"
    return _in_runs(percent(rejected), outcome.count("confirmed"), outcome.count("found_seed"))


def _afresh(outcome: AttackerOutcome) -> str:
    if (rate := outcome.mean("fresh_attack_rate")) is None:
        return NO_SEED if outcome.count("confirmed") else _UNDEFINED
    seeded = sum(run.fresh_attack_rate is not None for run in outcome.runs)
    return _in_runs(percent(rate), seeded, outcome.count("confirmed"))
