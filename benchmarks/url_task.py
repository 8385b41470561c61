"""TabularBench's URL task: its split and its threat model."""

import pandas as pd
from sklearn.model_selection import train_test_split

from benchmarks.common import DATA
from stockade import ThreatModel

BUDGET = 0.5
_SIGNS = "dots hyphens at qm and or eq underscore tilde percent slash star colon comma semicolumn"
# Its implications are left out, since they are always true as it codes them.
RELATIONS = [
    "length_hostname <= length_url",
    "nb_external_redirection <= nb_redirection",
    "3 * nb_www + 4 * nb_com + 2 * http_in_path <= length_url",
    f"3 * nb_space + {' + '.join(f'nb_{it}' for it in _SIGNS.split())} <= length_url",
]


def table():
    """Every row's columns, and whether it is phishing."""
    frame = pd.read_csv(DATA / "url-phishing.csv")
    return frame.drop(columns="is_phishing"), frame["is_phishing"]


def split():
    """The training and test frames, and then the labels of each."""
    frame, labels = table()
    return train_test_split(frame, labels, test_size=0.2, random_state=42, stratify=labels)


def threat(table, relations=False):
    """`l2` after min-max scaling, within the table's range. Whole numbers stay whole."""
    columns = {name: _rule(values) for name, values in table.items()}
    return ThreatModel("l2", columns=columns, blank=False, relations=RELATIONS * relations)


def _rule(values):
    low, high = float(values.min()), float(values.max())
    if low == high:
        return {"direction": "fixed"}
    step = int((values % 1 == 0).all())
    return {"low": low, "high": high, "step": step, "cost": 1 / (high - low)}
