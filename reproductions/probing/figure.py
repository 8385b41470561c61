"""Figure 15: what a randomised answer costs a naive attacker, and one who retries."""

from matplotlib.figure import Figure

from reproductions.probing.tables import COLUMNS, table


def randomisation(runs):
    names = list(COLUMNS["Figure 15"])
    means, deviations = (table(runs, "Figure 15", it)[names] for it in ("mean", "std"))
    figure = Figure(figsize=(7, 3.2), layout="constrained")
    axes = figure.subplots()
    means.plot.bar(ax=axes, yerr=deviations, rot=0, width=0.75, capsize=2, legend=False)
    axes.set(xlabel="", ylabel="Effective attack rate", ylim=(0, 1.05))
    figure.legend(loc="outside upper center", ncols=len(names), frameon=False)
    return figure
