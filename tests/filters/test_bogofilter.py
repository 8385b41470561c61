import os
import subprocess

import numpy as np
import pytest

from stockade import ThreatModel, audit, evade
from stockade._util.errors import InputError
from stockade.attacks.problem import Problem
from stockade.attacks.searches.mail_filters.ranking import Ranking
from stockade.detectors.detector import Detector
from stockade.filters import Bogofilter
from stockade.threat.edits import Edits


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_the_command_audits_it_and_leaves_the_database_alone(run, mail, wordlist, monkeypatch):
    monkeypatch.setenv("BOGOFILTER_DIR", str(wordlist))
    before = contents(wordlist)
    folders = mail / "test/ham", mail / "test/spam"
    record = run("audit", *folders, "--filter", "bogofilter", "--json", "--out", "out").record
    (model,) = record["models"]
    assert model["name"] == "bogofilter"
    assert model["detection_rate"][0] > 0.3 > 0.1 > model["detection_rate"][-1]
    tricks = {name: it["detection_rate"] for name, it in model["tricks"].items()}
    assert max(tricks["padding"], tricks["hidden_html"]) < 0.1
    assert tricks["invisible"] < model["detection_rate"][0]
    assert all(it["queries"] <= 20 * it["tried"] for it in model["tricks"].values())
    assert contents(wordlist) == before


def test_the_curve_is_no_higher_than_with_the_most_indicative_words(unseen, wordlist):
    messages, labels = unseen
    bogofilter = Bogofilter(wordlist, os.devnull)
    result = audit(bogofilter, messages, labels, budget=30)

    detector, spam = Detector(bogofilter), np.flatnonzero(np.array(labels) == "spam")
    problem = Problem.of(detector, messages, None, budget=30, targets=spam)
    space, words = problem.space, Ranking(problem).indicative
    plain = [
        detector.judge(space.samples(Edits.of(spam, [words[:count]] * len(spam))))[1].mean()
        for count in range(31)
    ]
    assert plain[30] < plain[0]
    assert (result.detection_rate <= plain).all()
    assert result.detection_rate.sum() < 0.8 * sum(plain)


def test_evasions_pass_bogofilter_itself_and_keep_to_the_threat(unseen, wordlist):
    threat = ThreatModel(words={"disguise": False})
    found = evade(Bogofilter(wordlist, os.devnull), unseen[0], threat, effort=0.2)
    evaded = np.flatnonzero(found.status == "evaded")
    assert len(evaded) > 10
    assert found.queries <= 2 * len(found) + 50 * (found.cost > 0).sum() + 600
    for at in evaded:
        assert {change.action for change in found.changes(at)} == {"add"}
        command = ["bogofilter", "-C", "-d", wordlist]
        assert subprocess.run(command, input=found.samples[at]).returncode in (1, 2)


@pytest.mark.parametrize(
    "setting",
    [
        "update_as_scored=yes",
        " Register-Spam = yes",
        "db_transaction=yes",
        "#" * 199 + "register-ham=yes",
    ],
    ids=lambda setting: setting.strip("# "),
)
def test_settings_count_but_cannot_make_it_learn(unseen, wordlist, tmp_path, setting):
    (tmp_path / "settings").write_text(f"{setting}\npassthrough=yes\nspam_cutoff=0.6\n")
    before = contents(wordlist)
    scores, flagged = Bogofilter(wordlist, tmp_path / "settings").judge(unseen[0])
    assert flagged.tolist() == (scores >= 0.6).tolist() != (scores >= 0.99).tolist()
    assert contents(wordlist) == before


def test_a_missing_database_is_an_error(run, mail, wordlist, tmp_path, monkeypatch):
    monkeypatch.setenv("BOGOFILTER_DIR", str(tmp_path))
    run("audit", mail / "test", "--filter", "bogofilter").assert_refused("BOGOFILTER_DIR")
    assert not contents(tmp_path)


def test_decoded_texts_are_refused(wordlist):
    with pytest.raises(InputError, match="list of bytes"):
        audit(Bogofilter(wordlist), ["cheap pills", "agenda"], ["spam", "ham"])


def test_a_limited_attacker_and_good_words(unseen, wordlist):
    options = {"knowledge": "limited", "surrogate_draws": 1, "good_words": "indicative,first"}
    result = audit(Bogofilter(wordlist, os.devnull), *unseen, budget=40, effort=0.3, **options)
    assert result.detection_rate[-1] < result.detection_rate[0]
    assert result.good_words[0].detection_rate[-1] < 0.1
