"""The comparison, as Markdown."""

from collections.abc import Iterable, Sequence
from itertools import groupby

import pandas as pd

from reproductions.selection_study.comparison import LEVEL, significant_budgets
from reproductions.selection_study.design import ADVERSARIAL, KNOWLEDGE, ORDINARY


def tables(comparison: pd.DataFrame, repeats: int) -> str:
    legend = (
        f"Repeats: {repeats}. Each pair of means is ordinary / adversarial selection, and * marks "
        f"p < {LEVEL} in Student's two-sided t-test."
    )
    return f"{legend}\n\n{_by_size(comparison)}\n\n{_by_curve(comparison)}\n"


def _by_size(comparison: pd.DataFrame) -> str:
    rows = []
    for size, group in comparison.groupby("size"):
        accuracy = group[group.measure == "accuracy"].iloc[0]
        certified = group[group.measure == "certified hardness"].iloc[0]
        hardness = group[group.measure == "hardness"].set_index("knowledge")
        perfect, limited = (row for _, row in hardness.reindex(KNOWLEDGE).iterrows())
        ratio = f"{perfect[ADVERSARIAL] / perfect[ORDINARY]:.2f}"
        pairs = _pair(accuracy, ".1%"), _pair(perfect), ratio, _pair(certified), _pair(limited)
        rows.append((size, *pairs))
    return _markdown(["Size", "Accuracy", "Hardness", "Ratio", "Certified", "Limited"], rows)


def _by_curve(comparison: pd.DataFrame) -> str:
    curves = comparison[comparison.measure == "detection"].groupby(["knowledge", "size"])
    rows = []
    for knowledge in KNOWLEDGE:
        for size in sorted({size for _, size in curves.groups}):
            curve = curves.get_group((knowledge, size))
            clean = curve[curve.budget == 0].iloc[0]
            attacked = curve[curve.budget > 0][[ORDINARY, ADVERSARIAL]].mean()
            wins = (_ranges(significant_budgets(curve, it)) for it in (ADVERSARIAL, ORDINARY))
            rows.append((knowledge, size, _pair(clean, ".1%"), _pair(attacked, ".1%"), *wins))
    header = ["Knowledge", "Size", "Clean detection", "Mean under attack"]
    return _markdown([*header, "Significantly better at", "Significantly worse at"], rows)


def _pair(row: pd.Series, form: str = ".2f") -> str:
    mark = " *" if row.get("p", 1) < LEVEL else ""
    return f"{row[ORDINARY]:{form}} / {row[ADVERSARIAL]:{form}}{mark}"


def _ranges(numbers: Sequence[int]) -> str:
    """Such as "1 to 4, 7"."""
    runs = [[n for _, n in run] for _, run in groupby(enumerate(numbers), lambda it: it[1] - it[0])]
    return ", ".join(f"{run[0]} to {run[-1]}" if run[1:] else str(run[0]) for run in runs) or "none"


def _markdown(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = (header, ["---"] * len(header), *rows)
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)
