import json
import re
from dataclasses import replace
from math import inf

import pytest
from bs4 import BeautifulSoup
from matplotlib.figure import Figure

from stockade.evaluation.metrics import Estimate
from stockade.report.audit_report import AuditReport
from stockade.report.formatting import cost_between, interval
from stockade.report.result_json import audit_json
from tests.report.audits import loosened, of_costs, report_html, summary, with_draws


def rows_in_each_output(result):
    """For the terminal, repr, report and notebook: the first figure beside each label."""
    report = AuditReport.of(result)
    for text in (summary(report), repr(result)):
        lines = (re.split(r" {3,}", line.strip()) for line in text.splitlines())
        yield {cells[0]: cells[1] for cells in lines if cells[1:]}
    for html in (report_html(report), result._repr_html_()):
        rows = (list(it.select("th, td")) for it in BeautifulSoup(html, "html.parser").select("tr"))
        yield {
            next(cells[0].stripped_strings): next(cells[1].stripped_strings, "")
            for cells in rows
            if cells[1:]
        }


@pytest.mark.parametrize(
    ("cost", "lower_bound", "hardness", "median", "detected"),
    [
        ([20] + [inf] * 59, [0] * 60, "at most 49.5", "unknown", "at most 100%"),
        ([2, 8], [1, 6], "3.5 to 5", "1 to 2", "50.0%"),
        ([2, 8], [2, 8], "5", "2", "50.0%"),
        ([20, inf, inf], [20, 51, inf], "40", "over 50", "100%"),
    ],
)
def test_bracketed_figures_are_intervals(cost, lower_bound, hardness, median, detected):
    for rows in rows_in_each_output(loosened(of_costs([1] * len(cost)), cost, lower_bound)):
        assert rows["Hardness, in changed columns"] == hardness
        assert rows["Median cost, in changed columns"] == median
        assert rows["Detected after 5 changed columns"] == detected


def test_a_limited_attacker_that_fails_shows_no_bare_figure():
    result = with_draws(of_costs([1, 2]), [inf, inf])
    assert re.findall(r"Hardness, in changed columns +(.*)", repr(result)) == ["1.5 to 50", "1.5"]


def test_a_rate_that_cannot_be_bounded_says_so_and_gives_no_interval_from_0():
    result = replace(of_costs([1]), detection_at_fpr=Estimate(0.95, 0, 0.988))
    page = report_html(AuditReport.of(result))
    assert ("too few benign samples" in page, "98.8%" in page) == (True, False)


def test_costs_that_count_nothing_get_no_unit():
    text = repr(of_costs([2], threat={"cost": 1.5}))
    assert ("Detected at cost 1 " in text, "changed column" in text) == (True, False)


def test_json_has_both_ends():
    (model,) = json.loads(audit_json(AuditReport.of(loosened(of_costs([2, 8]), None, [1, 6]))))[
        "models"
    ]
    assert (model["certified_hardness"], model["hardness"]) == (3.5, 5)
    assert (model["certified_median_cost"], model["median_cost"]) == (1, 2)


@pytest.mark.parametrize(
    ("lower_bound", "price"),
    [(0, "At most 3 changed columns"), (1.5, "2 to 3 changed columns"), (3, "3 changed columns")],
)
def test_the_cost_of_a_sample_is_an_interval(lower_bound, price):
    page = report_html(AuditReport.of(loosened(of_costs([3]), None, [lower_bound])))
    assert BeautifulSoup(page, "html.parser").select_one(".title b").text == price


def test_a_step_past_the_threshold_opens_no_interval():
    assert interval(2.344999, 2.345001) == "2.35"
    assert cost_between(2, 2.000001) == "2.01"


def test_neither_edge_of_a_band_outweighs_the_other():
    found, certified = loosened(of_costs([2]), [inf], [0]).plot(Figure().subplots()).lines
    assert found.get_linewidth() == certified.get_linewidth()
