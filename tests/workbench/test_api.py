import csv
import io
import threading
import time
from dataclasses import replace

import pytest

from stockade import InputError, ThreatModel, load
from stockade.io.read import read_dataset
from stockade.workbench import api, guard
from stockade.workbench.api import LONGEST_TEXT
from stockade.workbench.panel import Panel
from stockade.workbench.tricking import TRICK_LABELS, tricked

OPEN_TO_TESTERS = {
    ("get", "/api/session"),
    *(("post", f"/api/{it}") for it in ("verdicts", "messages", "mail")),
}


def finished(client):
    while (progress := client.get("/api/training").json())["is_running"]:
        time.sleep(0.2)
    return progress


def teach(served, text, label):
    number = served.tester.post("/api/messages", json={"text": text}).json()["id"]
    served.administrator.put(
        f"/api/messages/{number}/label", json={"label": label}
    ).raise_for_status()


def test_every_route_checks_the_token_and_the_role(served):
    paths = served.stranger.get("/openapi.json").json()["paths"]
    routes = {(method, path) for path in paths for method in paths[path]}
    assert routes > OPEN_TO_TESTERS
    for method, path in routes:
        request = {"method": method, "url": path.format(number=1), "json": {"text": "a"}}
        wrong = {"Authorization": f"Bearer {served.tokens['administrator'][:-1]}"}
        assert served.stranger.request(**request).status_code == 401
        assert served.stranger.request(**request, headers=wrong).status_code == 401
        is_refused = served.tester.request(**request).status_code == 403
        assert is_refused == ((method, path) not in OPEN_TO_TESTERS)


def test_a_tester_gets_verdicts_alone_and_is_counted(served, spam):
    served.tester.post("/api/verdicts", json={"text": ""})
    verdicts = [{"model": it, "flagged": True} for it in ("SVM", "LR", "MILR", "Hardened")]
    answer = served.tester.post("/api/verdicts", json={"text": spam}).json()
    assert answer == {"verdicts": verdicts, "queries": 2}
    scores = served.administrator.post("/api/scores", json={"text": spam}).json()
    assert (scores["queries"], scores["tester_queries"]) == (1, 2)
    assert all(it["score"] > it["threshold"] for it in scores["verdicts"])


@pytest.mark.parametrize("model", ["SVM", "LR", "MILR", "Hardened"])
def test_the_explanation_is_true_to_the_model(served, spam, model):
    def score(text):
        verdicts = served.administrator.post("/api/scores", json={"text": text}).json()["verdicts"]
        return next(it for it in verdicts if it["model"] == model)

    answer = served.administrator.post(
        "/api/explanation", json={"text": spam, "model": model}
    ).json()
    assert "".join(it["text"] for it in answer["stretches"]) == spam
    top = max(answer["stretches"], key=lambda it: it["effect"])
    rest = "".join(
        it["text"] for it in answer["stretches"] if it["text"].lower() != top["text"].lower()
    )
    assert score(spam)["score"] - score(rest)["score"] == pytest.approx(top["effect"])
    assert not score(answer["evasion"]["text"])["flagged"]
    assert answer["instances"] or model != "MILR"


def test_a_passage_has_decided_only_if_it_is_flagged_alone(served, trainer):
    outcomes = set()
    for text in trainer.held_out.samples[:40]:
        answer = served.administrator.post("/api/scores", json={"text": text}).json()
        (passage,), flagged = answer["passages"], answer["verdicts"][-1]["flagged"]
        outcomes.add((passage["model"], flagged, passage["decided"]))
        if passage["decided"]:
            assert served.workbench.retrainer.panel.judge(passage["text"])[-1].flagged
    assert outcomes - {("Hardened", True, False)} == {("Hardened", it, it) for it in (True, False)}


@pytest.mark.parametrize("trick", TRICK_LABELS)
def test_tricks_beat_a_plain_model_and_show_no_training_mail(panel, trainer, spam, trick):
    found = tricked(panel, "LR", spam, trick, trainer.goal, LONGEST_TEXT)
    assert panel.judge(found.text)[1].flagged == (trick == "hidden_html")
    assert ("LR" in found.delivered_by) == (trick != "hidden_html")
    assert "benign text" not in found.variant
    assert not any(text[:100] in found.text for text in trainer.seen.samples if text != spam)


def test_a_trick_that_cannot_be_tried_is_refused(served, panel, trainer, spam):
    for change, reason in (
        ({"trick": "magic"}, "no such trick"),
        ({"model": "magic"}, "no such model"),
        ({"text": " "}, "empty"),
        ({"text": "a " * (LONGEST_TEXT // 2)}, "would exceed"),
    ):
        asked = {"text": spam, "model": "SVM", "trick": "padding"} | change
        assert reason in served.administrator.post("/api/trick", json=asked).json()["detail"]
    goal = replace(trainer.goal, threat=ThreatModel(words={"add": False}))
    with pytest.raises(InputError, match="does not allow padding"):
        tricked(panel, "SVM", spam, "padding", goal, LONGEST_TEXT)


def test_a_saved_model_is_tricked_without_any_mail(panel, trainer, spam):
    alone = Panel({"mine": panel.members["SVM"]})
    found = tricked(alone, "mine", spam, "padding", trainer.goal, LONGEST_TEXT)
    assert not alone.judge(found.text)[0].flagged


@pytest.mark.parametrize("text", ["", ">>>>>>", "\N{GRINNING FACE}", "None", "a \0"])
def test_odd_texts_get_an_outcome(served, text):
    asked = {"text": text, "model": "MILR", "trick": "all"}
    for path in ("verdicts", "scores", "explanation", *["trick"] * bool(text)):
        assert served.administrator.post(f"/api/{path}", json=asked).status_code == 200


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "evil.example"}, 400),
        ({"Host": "localhost.evil.example:8000"}, 400),
        ({"Origin": "http://evil.example"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
        ({"Host": "localhost:8000", "Origin": "http://localhost:8000"}, 200),
    ],
)
def test_hosts_and_origins(served, headers, status):
    assert served.administrator.get("/api/messages", headers=headers).status_code == status


def test_size_and_rate_have_limits(served, monkeypatch):
    long = served.tester.post("/api/verdicts", json={"text": "a" * (LONGEST_TEXT + 1)})
    assert (long.status_code, "100,000" in long.text, len(long.text) < 200) == (422, True, True)
    monkeypatch.setattr(guard, "LARGEST_BODY", 1000)
    monkeypatch.setattr(guard, "LARGEST_MAIL", 2000)
    monkeypatch.setattr(api, "_MOST_TEXT_BYTES", 1500)
    for path, limit in (("/api/verdicts", 1000), ("/api/mail", 2000)):
        for content in (b"a" * (limit + 1), iter([b"a" * (limit - 1)] * 2)):
            assert served.tester.post(path, content=content).status_code == 413
    for length, status in ((1400, 200), (1600, 413)):
        mail = b"From: a@example.org\n\n" + b"a" * length
        assert served.tester.post("/api/mail", content=mail).status_code == status
    monkeypatch.setattr(guard, "BURST", 3)
    monkeypatch.setattr(guard, "RATE", 1e-6)
    assert [served.tester.get("/api/session").status_code for _ in range(4)] == [200, 200, 200, 429]
    assert served.administrator.get("/api/session").status_code == 200


def test_a_mail_file_becomes_its_text(served):
    mail = b"From: a@example.org\nSubject: Hi\nContent-Type: text/html\n\ncaf&eacute;<img src=x>"
    assert served.tester.post("/api/mail", content=mail).json() == {"text": "Hi\n\ncafé"}
    assert served.tester.post("/api/mail", content=b"\0\1\2").status_code == 400
    assert "no text" in served.tester.post("/api/mail").text


def test_the_export_is_inert_and_audit_reads_it(served, tmp_path):
    texts = [
        '=HYPERLINK("x") cheap pills',
        "@SUM(1) notes\n+1 on it;=2+2",
        "see you at the lunch",
        "buy it, now",
    ]
    for text, label in zip(texts, ["spam", "ham", "ham", "spam"], strict=True):
        teach(served, text, label)
    served.tester.post("/api/messages", json={"text": "not labelled"})
    (tmp_path / "labelled.csv").write_bytes(
        content := served.administrator.get("/api/labelled.csv").content
    )
    for delimiter in ",;":
        rows = csv.reader(io.StringIO(content.decode("utf-8-sig")), delimiter=delimiter)
        assert not any(cell.startswith(tuple("=+-@")) for row in rows for cell in row)
    data = read_dataset([tmp_path / "labelled.csv"])
    assert (data.is_malicious.tolist(), data.samples[2:]) == ([True, False, False, True], texts[2:])


def test_retraining_learns_the_labels_but_no_held_out_mail_or_conflict(served, spam, tmp_path):
    trick = "zebra quokka narwhal axolotl pangolin okapi"
    for number in range(8):
        teach(served, f"{trick} {number}", "spam")
    teach(served, f"{spam}\r\n", "ham")
    teach(served, "copies that disagree", "spam")
    teach(served, "copies that\ndisagree", "ham")
    assert served.administrator.get("/api/conflicts").json() == [[10, 11]]
    old = served.workbench.retrainer.panel.judge(trick)
    assert served.administrator.post("/api/training").status_code == 202
    progress = finished(served.administrator)
    assert (progress["error"], progress["taught"], len(progress["before"])) == (None, 8, 4)
    new = served.workbench.retrainer.panel.judge(trick)
    assert new[0].score > old[0].score + 0.5
    (tmp_path / "model.skops").write_bytes(served.administrator.get("/api/model.skops").content)
    assert load(tmp_path / "model.skops").decision_function([trick])[0] == new[-1].score


def test_verdicts_go_on_and_a_failure_keeps_the_old_models(serve, spam):
    release = threading.Event()

    def retrain():
        release.wait()
        raise MemoryError("full")

    with serve(retrain) as served:
        served.administrator.post("/api/training")
        assert "already" in served.administrator.post("/api/training").text
        during = served.tester.post("/api/verdicts", json={"text": spam}).json()["verdicts"]
        release.set()
        assert finished(served.administrator)["error"] == "MemoryError: full"
        assert served.tester.post("/api/verdicts", json={"text": spam}).json()["verdicts"] == during
