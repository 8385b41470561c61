"""A request for all four verdicts, beside the models' own `predict` and an empty round trip."""

import http.client
import json
import tempfile
import threading
from pathlib import Path

import numpy as np

from benchmarks.common import halves, print_table, timed
from stockade import ThreatModel
from stockade.hardening.options import HardeningOptions
from stockade.workbench.api import Workbench
from stockade.workbench.panel import PanelTrainer
from stockade.workbench.retraining import PanelRetrainer
from stockade.workbench.server import Listener, application, new_tokens
from stockade.workbench.store import Store

# With the empty requests, these stay under the limit on their rate.
MAILS = 250


def main():
    trainer = PanelTrainer(
        *halves("spamassassin-public-corpus.tar.xz"), HardeningOptions(ThreatModel())
    )
    panel, tokens, listener = trainer.panel([], {}), new_tokens(), Listener.at("127.0.0.1", 0)
    with tempfile.TemporaryDirectory() as folder:
        bench = Workbench(
            PanelRetrainer(panel, None), Store(Path(folder, "workbench.db")), trainer.goal
        )
        server = listener.server(application(bench, tokens))
        threading.Thread(target=server.run, args=[[listener.socket]], daemon=True).start()
        connection = http.client.HTTPConnection(*listener.socket.getsockname())
        headers = {
            "Authorization": f"Bearer {tokens['tester']}",
            "Content-Type": "application/json",
        }

        def send(method, path, body=None):
            connection.request(method, path, body, headers)
            answer = connection.getresponse()
            assert answer.status == 200, answer.read()
            answer.read()

        works = (
            lambda text: send("POST", "/api/verdicts", json.dumps({"text": text})),
            lambda text: [member.model.predict([text]) for member in panel.members.values()],
            lambda _: send("GET", "/api/session"),
        )
        send("GET", "/api/session")
        # Taking turns, so that all three meet the same load on the machine.
        texts = trainer.held_out.samples[:: len(trainer.held_out) // MAILS][:MAILS]
        times = [
            [timed(lambda w=work, t=text: w(t[:100_000]))[1] for work in works] for text in texts
        ]
        server.should_exit = True
    request, predicting, empty = 1000 * np.mean(times, axis=0)
    figures = request, predicting, empty, request / (2 * predicting + empty)
    header = [
        "Request, ms",
        "`predict`, ms",
        "Empty trip, ms",
        "Share of twice `predict` plus the trip",
    ]
    print_table(header, [[f"{it:.2f}" for it in figures]])
