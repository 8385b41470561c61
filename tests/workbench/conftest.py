import threading
from contextlib import contextmanager
from dataclasses import dataclass

import httpx
import pytest

from stockade import ThreatModel
from stockade.hardening.options import HardeningOptions
from stockade.io.examples.catalogue import example
from stockade.samples.splits import draw, split
from stockade.workbench.api import Workbench
from stockade.workbench.panel import PanelTrainer
from stockade.workbench.retraining import PanelRetrainer
from stockade.workbench.server import Listener, application, new_tokens
from stockade.workbench.store import Store


@dataclass
class Served:
    url: str
    tokens: dict
    workbench: Workbench
    tester: httpx.Client
    administrator: httpx.Client
    stranger: httpx.Client


@pytest.fixture(scope="session")
def trainer():
    return PanelTrainer(
        *split(draw(example("mail", 0), 400, 0), 0), HardeningOptions(ThreatModel(), budget=20)
    )


@pytest.fixture(scope="session")
def panel(trainer):
    return trainer.panel([], {})


@pytest.fixture(scope="session")
def spam(trainer, panel):
    """A message that every model flags."""
    texts = trainer.held_out.samples
    return next(text for text in texts if all(it.flagged for it in panel.judge(text)))


@pytest.fixture
def serve(trainer, panel, tmp_path):
    """Runs a real server on loopback, with a database of its own."""

    @contextmanager
    def serve(retrain=None, port=0):
        store, tokens = Store(tmp_path / "workbench.db"), new_tokens()
        retrainer = PanelRetrainer(panel, retrain or (lambda: trainer.panel(store.labelled(), {})))
        workbench = Workbench(retrainer, store, trainer.goal)
        listener = Listener.at("127.0.0.1", port)
        server = listener.server(application(workbench, tokens))
        thread = threading.Thread(target=server.run, args=[[listener.socket]])
        thread.start()
        headers = [{"Authorization": f"Bearer {token}"} for token in tokens.values()]
        clients = [
            httpx.Client(base_url=listener.url, headers=it, timeout=60, trust_env=False)
            for it in (*headers, {})
        ]
        try:
            yield Served(listener.url, tokens, workbench, *clients)
        finally:
            for client in clients:
                client.close()
            server.should_exit = True
            thread.join()

    return serve


@pytest.fixture
def served(serve):
    with serve() as served:
        yield served
