from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from matplotlib.figure import Figure
from sklearn.linear_model import LogisticRegression

from stockade import Monitor
from stockade.monitoring.state import STRETCHES
from stockade.report.plots.evidence import draw_evidence
from stockade.report.plots.svg import set_margins
from stockade.report.prometheus import as_metrics
from stockade.report.sections.monitor import as_page, as_text


@pytest.fixture(scope="module")
def monitor():
    y = np.arange(900) % 2
    X = np.random.default_rng(0).normal(y[:, None], 0.4, (900, 3))
    monitor = Monitor(LogisticRegression().fit(X[:200], y[:200]), X[200:800])
    monitor.update(X[800:])
    return monitor


def test_the_figures_are_explained(monitor):
    text = as_text(monitor)
    assert "shares of accepted samples" in text
    assert "up to" in next(it for it in text.splitlines() if it.startswith("Probing"))
    assert "above 150% as 150%" in as_page(monitor)


@pytest.mark.parametrize("samples", [1, 3, 2_011, 30_000_000])
def test_counts_on_the_axis_are_distinct_and_whole_on_a_phone(monitor, samples):
    figure = Figure((3.7, 3.1))
    set_margins(figure, top=0.08)
    state = replace(monitor.state, samples=samples, stretch=-(-samples // STRETCHES))
    draw_evidence(state, figure)
    figure.draw_without_rendering()
    labels = [it for it in figure.axes[0].get_xticklabels() if it.get_position()[0] <= samples]
    boxes = [it.get_window_extent() for it in labels]
    assert len({it.get_text() for it in labels}) == len(labels) > 1
    assert all(left.x1 < right.x0 for left, right in pairwise(boxes))
    assert boxes[-1].x1 <= figure.bbox.x1


def test_the_plotted_evidence_holds_while_samples_are_flagged():
    y = np.arange(900) % 2
    X = np.random.default_rng(0).normal(y[:, None], 0.4, (900, 3))
    monitor = Monitor(LogisticRegression().fit(X[:200], y[:200]), X[200:])
    monitor.update(np.repeat([[0.45] * 3, [1] * 3], 20, axis=0))
    tally = monitor.state.tallies["pile-up"]
    assert tally.evidence > 0
    assert tally.history[19:40] == pytest.approx(tally.evidence, abs=1e-3)


@pytest.mark.parametrize(("count", "is_small"), [(300, True), (1600, False)])
def test_silence_on_a_small_reference_is_said_to_mean_little(count, is_small):
    y = np.arange(count + 200) % 2
    X = np.random.default_rng(0).normal(y[:, None], 0.4, (len(y), 3))
    monitor = Monitor(LogisticRegression().fit(X[:200], y[:200]), X[200:])
    assert ("a larger reference" in " ".join(as_text(monitor).split())) == is_small


def test_a_monitors_name_stays_one_label(monitor):
    lines = as_metrics(monitor, 'a\\"} 1\nb').splitlines()
    assert r'stockade_monitor_alarm{monitor="a\\\"} 1\nb"} 0' in lines
