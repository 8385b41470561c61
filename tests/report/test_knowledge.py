import json
from dataclasses import replace
from math import inf

import pytest
from bs4 import BeautifulSoup
from matplotlib.figure import Figure

from stockade.report.audit_report import AuditReport
from stockade.report.headline.audit import audit_headline
from stockade.report.plots.security_curves import shown_up_to
from stockade.report.result_json import audit_json
from tests.report.audits import curves_svg, loosened, of_costs, report_html, summary, with_draws


@pytest.fixture(scope="module")
def perfect():
    return of_costs([1, 2], budget=4, name="lr")


@pytest.fixture(scope="module")
def result(perfect):
    return with_draws(perfect, [1, 3], [2, inf], [inf, inf])


def words(html):
    return " ".join(BeautifulSoup(html, "html.parser").text.split())


def test_perfect_knowledge_leads_and_alone_is_called_exact(result):
    found = audit_headline([result])
    assert found.sentence == (
        "If the attacker knows the model, half the spam gets through with 1 changed column."
    )
    assert found.basis == (
        "That is exact: no cheaper attack gets half through. In our attack with limited knowledge, "
        "at least half got through with 2 changed columns (1 to more than 4 in 3 draws)."
    )


def test_a_surrogate_that_fails_makes_no_model_look_safe(perfect):
    failed = with_draws(replace(perfect, name="weak"), [inf, inf])
    found = audit_headline([with_draws(of_costs([3, 4], budget=4, name="strong"), [3, 4]), failed])
    assert found.sentence.startswith("If the attacker knows weak, half the spam gets through")
    assert found.basis.endswith("limited knowledge, 0% got through with up to 4 changed columns.")
    assert "2 (2 can be evaded)" in repr(failed)


def test_every_output_has_both_attackers(result):
    report = AuditReport.of(result)
    pages = words(report_html(report)), words(result._repr_html_())
    for text in (summary(report), repr(result), *pages):
        limited, known = text.rpartition("With limited knowledge")[2].split("With perfect", 1)
        assert "draws 50.0% to 100%" in limited
        assert "50.0%" in known
        assert "500 other samples, trains a surrogate (LinearSVC)" in text
        assert "not thereby safe" in text


def test_a_limited_evasion_is_never_called_cheapest(perfect):
    page = words(report_html(AuditReport.of(with_draws(perfect, [1, 2]))))
    assert "first budget that got through" in page
    assert "cheapest" not in page


def test_notes_on_proofs_say_whose_they_are():
    perfect = loosened(of_costs([2]), lower_bound=[1])
    result = with_draws(replace(perfect, caveats=perfect.evasions.notes), [3])
    assert "Note: (Perfect knowledge) For 1 sample the cost is an upper bound" in repr(result)


def test_plot_shows_the_spread_above_the_perfect_curve(result):
    ax = result.plot(Figure().subplots())
    assert {line.get_label(): line.get_ydata().tolist() for line in ax.lines} == {
        "lr, limited knowledge": [1, 1, 0.5, 0.5, 0.5],
        "lr, perfect knowledge, found": [1, 0.5, 0, 0, 0],
        "lr, certified": [1, 0.5, 0, 0, 0],
    }
    spread = ax.collections[0].get_paths()[0]
    assert spread.contains_points([(2.5, 0.25), (2.5, 0.75), (3.5, 0.25)]).tolist() == [0, 1, 1]


def test_plot_reaches_the_last_draw():
    assert shown_up_to([with_draws(of_costs([1, 2]), [1, 2], [2, 4], [10, inf])]) == 12


def test_many_models_get_a_panel_for_each_attacker(result):
    assert "With limited knowledge" not in curves_svg([result] * 2)
    assert "With limited knowledge" in curves_svg([result] * 3)


def test_json_describes_the_limited_curve(result, perfect):
    (model,), (plain,) = (
        json.loads(audit_json(AuditReport.of(it)))["models"] for it in (result, perfect)
    )
    assert (model["knowledge"], plain["knowledge"]) == ("limited", "perfect")
    assert (model["hardness"], model["unknown"]) == (3, 1)
    assert model["surrogate"] == {"model": "LinearSVC", "samples": 500}
    assert [draw["hardness"] for draw in model["draws"]] == [2, 3, 4]
    assert model["detection_rate"] == model["draws"][1]["detection_rate"] == [1, 1, 0.5, 0.5, 0.5]
    assert model["perfect"].items() <= plain.items()
    assert model["certified_rate"] == plain["certified_rate"]
