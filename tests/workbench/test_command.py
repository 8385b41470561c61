import re
import subprocess
import sys
from contextlib import contextmanager

import httpx

from stockade import save
from stockade.cli import main
from stockade.workbench.server import Listener


@contextmanager
def command(folder, *arguments):
    """Yields the administrator's client, and ends by killing the server."""
    words = [sys.executable, "-m", "stockade", "serve", "--port", "0", *arguments]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(words, cwd=folder, text=True, **pipes) as process:
        try:
            line = next(line for line in process.stdout if "administrator:" in line)
            url, token = re.search(r"(http://127\.0\.0\.1:\d+/)#token=(\w+)", line).groups()
            headers = {"Authorization": f"Bearer {token}"}
            with httpx.Client(base_url=url, headers=headers, timeout=60, trust_env=False) as client:
                yield client
                client.get(f"/api/nothing?token={token}")
        finally:
            process.kill()
        assert not process.stdout.read().strip()


def test_labels_survive_a_kill_and_are_learnt_at_the_next_start(panel, spam, tmp_path):
    save(panel.members["Hardened"].model, tmp_path / "mine.skops")
    with command(tmp_path, "--model", "mine.skops") as client:
        receipt = client.post("/api/messages", json={"text": f"{spam} again"}).json()
        assert receipt["verdicts"] == [{"model": "mine.skops", "flagged": True}]
        client.put("/api/messages/1/label", json={"label": "spam"})
        assert "DATA" in client.post("/api/training").text
    with command(tmp_path, "--example", "mail", "--limit", "150", "--budget", "5") as client:
        assert [it["label"] for it in client.get("/api/messages").json()] == ["spam"]
        assert client.get("/api/training").json()["taught"] == 1


def test_clear_refusals(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    with Listener.at("127.0.0.1", 0).socket as taken:
        port = str(taken.getsockname()[1])
        for arguments, reason in (
            (["--example", "mail", "--port", port], "try --port"),
            (["--example", "digits", "--port", "0"], "for mail"),
            ([], "no data given"),
            (["--model", "mine.skops", "--effort", "-1"], "effort (--effort) must be"),
        ):
            assert main(["serve", *arguments]) == 2
            assert reason in capfd.readouterr().err
