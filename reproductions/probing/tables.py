"""The paper's tables, as means over the repeats, and the effects that it draws from them."""

import pandas as pd

# Each column is a design, an attacker and a measure.
COLUMNS = {
    "Table 3": {
        "EAR, two-class": ("two-class", "anchor", "attack_rate"),
        "EAR, one-class": ("around-benign", "anchor", "attack_rate"),
        "Leak, two-class": ("two-class", "anchor", "data_leak"),
        "Leak, one-class": ("around-benign", "anchor", "data_leak"),
        "AMD, two-class": ("two-class", "anchor", "margin_density"),
        "AMD, one-class": ("around-benign", "anchor", "margin_density"),
        "Cube inside one-class": ("around-benign", "anchor", "open"),
    },
    "Table 4": {
        "EAR, simple": ("simple", "anchor", "attack_rate"),
        "EAR, ensemble": ("ensemble", "anchor", "attack_rate"),
        "EAR, AP-HC": ("ensemble", "confident", "attack_rate"),
        "AMD, simple": ("simple", "anchor", "margin_density"),
        "AMD, ensemble": ("ensemble", "anchor", "margin_density"),
        "AMD, AP-HC": ("ensemble", "confident", "margin_density"),
    },
    "Figure 15": {
        "Majority": ("ensemble", "anchor", "attack_rate"),
        "Randomised": ("randomised", "anchor", "attack_rate"),
        "Randomised, retrying": ("randomised", "retrying", "attack_rate"),
    },
    "Table 5": {
        "Accuracy, all": ("ensemble", "confident", "accuracy"),
        "Accuracy, hiding": ("hidden", "confident", "accuracy"),
        "EAR, all": ("ensemble", "confident", "attack_rate"),
        "EAR, hiding": ("hidden", "confident", "attack_rate"),
        "AMD, all": ("ensemble", "confident", "margin_density"),
        "AMD, hiding": ("hidden", "confident", "margin_density"),
    },
    "Table 6": {
        "EAR, public": ("hidden", "confident", "attack_rate"),
        "EAR, hidden": ("hidden", "confident", "hidden_attack_rate"),
    },
    "From benign samples": {
        "EAR, public": ("hidden", "benign", "attack_rate"),
        "EAR, hidden": ("hidden", "benign", "hidden_attack_rate"),
        "AMD": ("hidden", "benign", "margin_density"),
    },
}

# A table, a column, the column to take from it, and what the paper states of the difference.
EFFECTS = [
    ("Table 3", "EAR, one-class", "EAR, two-class", "-0.46"),
    ("Table 3", "Leak, one-class", "Leak, two-class", "+0.49"),
    ("Table 4", "EAR, ensemble", "EAR, simple", "0.01 apart"),
    ("Table 4", "AMD, AP-HC", "AMD, ensemble", "-0.38"),
    ("Figure 15", "Randomised", "Majority", "-0.229"),
    ("Figure 15", "Randomised, retrying", "Randomised", "+0.167"),
    ("Figure 15", "Randomised, retrying", "Majority", "0.051 apart"),
    ("Table 5", "AMD, hiding", "AMD, all", "+0.28"),
    ("Table 5", "Accuracy, hiding", "Accuracy, all", "within 0.05 on each set"),
    ("Table 5", "EAR, hiding", "EAR, all", "comparable"),
    ("Table 6", "EAR, hidden", "EAR, public", "lower"),
]


def table(runs, title, statistic="mean"):
    """One row for each data set. `No seed` counts the attacks that the row leaves out."""
    attacks = runs.groupby(["design", "attacker"])
    columns, failures = {}, {}
    for name, (design, attacker, measure) in COLUMNS[title].items():
        by_data = attacks.get_group((design, attacker)).groupby("data", sort=False)
        columns[name] = by_data[measure].agg(statistic)
        failures[design, attacker] = by_data["no_seed"].sum()
    return pd.DataFrame(columns | {"No seed": sum(failures.values())})


def effects(runs):
    """Each difference, as its mean over the data sets and its extremes among them."""
    rows = {}
    for title, column, baseline, stated in EFFECTS:
        means = table(runs, title)
        gaps = means[column] - means[baseline]
        rows[f"{title}: {column} less {baseline}"] = stated, gaps.mean(), gaps.min(), gaps.max()
    return pd.DataFrame(rows.values(), list(rows), ["Paper", "Ours", "Least", "Most"])
