import json
import re
from dataclasses import replace

import numpy as np
import pytest
from bs4 import BeautifulSoup
from matplotlib.figure import Figure

from stockade import load
from stockade.api.results import ReportableHardening
from stockade.attacks.tricks.outcome import TrickOutcome
from stockade.evaluation.metrics import Estimate
from stockade.hardening.outcome import Trial
from stockade.hardening.statistics import DetectionLoss
from stockade.report.audit_report import AuditReport
from stockade.report.files import write_outputs
from stockade.report.headline.hardening import hardening_headline
from stockade.report.plots.trade_off import draw_trade_off
from tests.report.audits import linear, loosened, of_costs

TRIALS = (
    Trial("logistic regression", {"C": 1.0}, 0.98, 0.0, 2.0, 2.0),
    Trial("bounded weights", {"bound": 0.1}, 0.98, 0.0, 4.0, 4.0),
    Trial("retraining", {"rounds": 2}, 0.95, 0.03, 3.0, 3.0),
    Trial("bounded weights", {"bound": 0.03}, 0.975, 0.005, 7.0, 7.0),
    Trial("retraining", {"rounds": 4}, 0.9, 0.08, 5.0, 5.0),
    Trial("bounded weights", {"bound": 0.01}, 0.68, 0.3, 9.0, 9.0),
)
GAIN = "Evading the model now takes 6 changed columns on average, up from"
LOSS = "percentage points of detection at equal false positives, over the limit of 1 point"


def audited(name, costs, detection):
    result = of_costs(costs, budget=10)
    return replace(result, name=name, detection_at_fpr=Estimate(detection, 0, 1))


def hardened(before=(1, 3), after=(5, 7), loss=0.004, chosen=3, **changes):
    audits = audited("baseline", before, 0.9), audited("hardened", after, 0.9 - loss)
    outcome = ReportableHardening(
        linear([1], 0), *audits, TRIALS, TRIALS[chosen], 0.01, DetectionLoss(loss, 0.01)
    )
    return replace(outcome, **changes)


@pytest.mark.parametrize(
    ("case", "sentence"),
    [
        ({}, f"{GAIN} 2. Without attack it detects 0.4 percentage points less, at equal false"),
        ({"loss": 0.01}, f"{GAIN} 2. Without attack it detects 1 percentage point less"),
        ({"loss": -0.1}, f"{GAIN} 2. Without attack it detects no less"),
        ({"before": (0, 0)}, f"{GAIN} 0. Without"),
        ({"loss": 0.025}, f"Hardening lost 2.5 {LOSS}, though"),
        ({"loss": 0.03}, f"Hardening lost 3 {LOSS}, and by"),
        ({"own_loss": DetectionLoss(0.05, 0.01)}, "Hardening lost 5 percentage points"),
        ({"loss": 0.05, "own_loss": DetectionLoss(0, 0.01)}, "Hardening raised false positives"),
        ({"after": (1, 2)}, "Hardening did not help: on held-out samples, evasion takes 1.5 "),
        ({"after": (1, 3), "chosen": 0}, "No defence helped, so the model is the baseline."),
        (
            {"chosen": 0, "measured": "model"},
            "No defence helped, so your model comes back unchanged.",
        ),
    ],
)
def test_the_finding_comes_first(case, sentence):
    assert repr(hardened(**case)).startswith(sentence)


def test_where_nothing_helps_the_nearest_miss_is_named():
    miss = "With retraining, hardness was 5 for a loss of 8 points. If that is worth it, raise"
    assert miss in repr(hardened(chosen=0))
    assert "--max-loss" not in repr(hardened(chosen=0, trials=TRIALS[:3]))


@pytest.mark.parametrize(
    ("case", "is_worse"),
    [
        ({"loss": 0.025}, False),
        ({"after": (1, 2)}, False),
        ({"loss": 0.03}, True),
        ({"after": (1, 2), "loss": 0.025}, True),
        ({"after": (1, 2), "got_softer": True}, True),
    ],
)
def test_a_model_that_is_shown_to_be_worse_is_not_to_be_used(case, is_worse):
    outcome = hardened(**case)
    assert outcome.is_worse is is_worse
    assert ("Do not use this model." in repr(outcome)) is is_worse


def test_both_kinds_of_bad_news_are_told():
    sentence = hardening_headline(hardened(after=(1, 2), loss=0.05)).sentence
    assert "did not help" in sentence
    assert "lost 5 percentage points" in sentence


def test_unknown_samples_earn_nothing():
    outcome = hardened()
    outcome = replace(outcome, after=loosened(outcome.after, [float("inf")] * 2, [1, 1]))
    assert outcome.after.hardness == 10
    assert "evasion takes 1 to 10 changed columns on average, against 2 before." in repr(outcome)
    assert "did not help" in repr(outcome)


def test_a_gain_is_over_the_most_that_a_bracketed_baseline_may_be():
    outcome = hardened()
    outcome = replace(outcome, before=loosened(outcome.before, [1, float("inf")], [1, 1]))
    assert repr(outcome).startswith(f"{GAIN} at most 5.5.")
    assert not replace(outcome, after=audited("hardened", (4, 6), 0.9)).helped
    assert "The gain above is certified" in repr(outcome)
    assert "may need less" not in repr(outcome)


@pytest.mark.parametrize("certified", [0.0, 1.0])
def test_the_headline_says_if_detection_under_a_trick_is_unproven(certified):
    yes = np.ones(2, bool)
    samples = yes, yes & bool(certified), np.ones(2)
    tricks = {"spacing": TrickOutcome("spacing", 1.0, certified, *samples, {}, 2, 0, ~yes, None)}
    outcome = hardened()
    before, after = (replace(it, tricks=tricks) for it in (outcome.before, outcome.after))
    said = repr(hardening_headline(replace(outcome, before=before, after=after)))
    assert "detection is 100%" in said
    assert ("not proven" in said) == (not certified)


def test_the_summary_names_the_choice_and_both_detection_rates():
    text = repr(hardened(notes=("Selection was left out.",)))
    assert "Chosen from 5 candidates: bounded weights." in text
    assert "the same two models then detect 90.0% and 89.6%" in text
    assert "so even the baseline's differ from the held-out figures" in text
    assert "the baseline detects 100% with 0% false positives" in text
    assert "Note: Selection was left out." in text


def test_the_best_of_a_defence_respects_the_limit():
    def leading(outcome):
        return re.findall(r"^- .*?\((.*?)\): .* points(?: \((.*)\))?,", repr(outcome), re.M)

    assert leading(hardened()) == [
        ("C 1", ""),
        ("bound 0.03", "chosen"),
        ("rounds 2", "over the limit"),
    ]
    assert leading(hardened(chosen=4)) == [
        ("C 1", ""),
        ("bound 0.03", ""),
        ("rounds 4", "chosen, over the limit"),
    ]


def test_json(tmp_path):
    hardened(before=(0, 0), loss=0.02).to_json(tmp_path / "r.json")
    record = json.loads((tmp_path / "r.json").read_text(), parse_constant=pytest.fail)
    found = record["hardening"]
    assert [model["name"] for model in record["models"]] == ["baseline", "hardened"]
    assert record["headline"].startswith("Hardening lost 2 percentage points")
    assert found["hardness"] == {"before": 0, "after": 6, "ratio": None}
    assert (found["helped"], found["within_limit"]) == (True, False)
    assert (found["lost_too_much"], found["loss_error"], found["fpr"]) == (False, 0.01, 0.01)
    assert found["chosen"] == found["trials"][3]
    assert found["chosen"]["settings"] == {"bound": 0.03}
    assert [it["within_limit"] for it in found["trials"]] == [True, True, False, True, False, False]


def test_the_page_lists_every_candidate_and_keeps_text_as_text(tmp_path):
    odd = Trial("<script>x", {"<img": "\x1b[2J$"}, 0.5, 0.48, 1.0, 1.0)
    outcome = hardened(trials=(*TRIALS, odd), notes=("<script>y",))
    outcome.to_html(tmp_path / "r.html")
    page = (tmp_path / "r.html").read_text()
    assert page.count("<svg") == 4
    assert all(f"bound {bound}" in page for bound in (0.1, 0.03, 0.01))
    assert "&lt;script&gt;x" in page
    assert not any(raw in page for raw in ("<script", "<img", "\x1b"))
    assert "\x1b" not in repr(outcome)


def test_a_baseline_alone_still_makes_a_page(tmp_path):
    hardened(chosen=0, trials=TRIALS[:1]).to_html(tmp_path / "r.html")
    assert "There was no defence to try." in (tmp_path / "r.html").read_text()


def test_the_trade_off_shows_every_candidate_and_the_limit():
    ax = Figure().subplots()
    draw_trade_off(hardened(), ax)
    drawn = {tuple(point) for line in ax.lines for point in line.get_xydata().tolist()}
    assert drawn >= {(100 * trial.loss, trial.hardness) for trial in TRIALS}
    assert [1, 1] in [list(line.get_xdata()) for line in ax.lines]
    assert {it.get_text(): it.xy for it in ax.texts} == {"baseline": (0, 2), "chosen": (0.5, 7)}
    assert ax.get_xlim()[1] > 30


def test_plot_and_notebook_show_both_models():
    outcome = hardened()
    labels = {line.get_label() for line in outcome.plot(Figure().subplots()).lines}
    assert labels >= {"baseline, found", "hardened, found"}
    rows = BeautifulSoup(outcome._repr_html_(), "html.parser").select("tr")
    assert ["2", "6"] in [[it.text for it in row.select("b")] for row in rows]


def test_the_model_is_written_with_the_report(tmp_path):
    outcome = hardened()
    written = write_outputs(replace(AuditReport.of(outcome.after), hardening=outcome), tmp_path)
    assert sorted(written) == sorted(tmp_path.iterdir())
    assert load(tmp_path / "model.skops").predict([[-1], [1]]).tolist() == [0, 1]


def test_the_report_says_what_was_dropped_and_on_how_many_samples(tmp_path):
    baseline, softer, lossy, chosen = (replace(it, attacked=500) for it in TRIALS[:4])
    softer = replace(softer, attacked=100, dropped="it trailed the best")
    lossy = replace(lossy, attacked=0, dropped="it clearly lost too much")
    outcome = replace(hardened(trials=(baseline, softer, lossy, chosen)), chosen=chosen)
    outcome.to_html(tmp_path / "r.html")
    page = (tmp_path / "r.html").read_text()
    for words in ("dropped as it trailed", "on 100 samples", "not attacked", "on 500 samples"):
        assert words in page
