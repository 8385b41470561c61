"""Retraining in the background."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, replace

from stockade._util.errors import InputError
from stockade.workbench.panel import HeldOutCurve, Panel


@dataclass(frozen=True)
class Progress:
    """The state of retraining.

    `after` are the curves of the models in use, and `before` those of the ones they replaced.
    `taught` is how many labelled messages those in use have learnt from, and `generation` how often
    they have been replaced.
    """

    can_retrain: bool
    is_running: bool
    error: str | None
    taught: int
    before: list[HeldOutCurve]
    after: list[HeldOutCurve]
    generation: int = 0


class PanelRetrainer:
    """Retrains in a thread, and replaces the panel in use only with one that is complete."""

    def __init__(self, panel: Panel, retrain: Callable[[], Panel] | None) -> None:
        self.panel, self._retrain, self._lock = panel, retrain, threading.Lock()
        self.progress = Progress(retrain is not None, False, None, panel.taught, [], panel.curves)

    def start(self) -> None:
        if self._retrain is None:
            raise InputError("there is no mail to train on; start the workbench with DATA")
        with self._lock:
            if self.progress.is_running:
                raise InputError("the models are already being retrained")
            self.progress = replace(self.progress, is_running=True, error=None)
        threading.Thread(target=self._run, args=[self._retrain], daemon=True).start()

    def _run(self, retrain: Callable[[], Panel]) -> None:
        try:
            new = retrain()
        except Exception as error:
            reason = (
                str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
            )
            self.progress = replace(self.progress, is_running=False, error=reason)
        else:
            old, self.panel = self.panel, new
            count = self.progress.generation + 1
            self.progress = Progress(True, False, None, new.taught, old.curves, new.curves, count)
