"""Each command as a whole process, beside a script that reads the file and fits or predicts."""

import pickle
import tempfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.common import PEERS
from benchmarks.features.library import Setting
from benchmarks.processes import usage_of
from stockade import save


@dataclass(frozen=True)
class Command:
    """In `line`, DATA is a labelled file, STREAM and REFERENCE have no labels, and MODEL is one."""

    name: str
    model: str
    call: str
    line: str

    @property
    def floor(self):
        return f"`{self.call}`, {self.model}"

    def measure(self, size):
        folder = files_for(self.model, size).name
        arguments = [_FILES.get(word, word) for word in self.line.split()]
        until = "workbench is ready" if arguments[0] == "serve" else ""
        # A false alarm ends `monitor` with 1, and so does a model that `harden` finds worse.
        seconds, _ = usage_of(
            "-m", "stockade", *arguments, folder=folder, until=until, statuses=(0, 1)
        )
        floor, _ = usage_of(PEERS / "fit_or_predict.py", self.call, folder=folder)
        return seconds, floor


_FILES = {
    "DATA": "data.csv",
    "STREAM": "stream.csv",
    "REFERENCE": "reference.csv",
    "MODEL": "model.skops",
}


@cache
def files_for(model, size):
    setting, temporary = Setting(model, size), tempfile.TemporaryDirectory()
    folder = Path(temporary.name)
    X, y = setting.unseen
    labelled = framed(X).assign(label=np.array(["benign", "malicious"])[y])
    labelled.to_csv(folder / "data.csv", index=False)
    framed(X).to_csv(folder / "stream.csv", index=False)
    framed(setting.traffic[0]).to_csv(folder / "reference.csv", index=False)
    save(setting.model, folder / "model.skops", trust=True)
    (folder / "model.pickle").write_bytes(pickle.dumps(setting.model))
    return temporary


def framed(X):
    return X if isinstance(X, pd.DataFrame) else pd.DataFrame({"text": X})


COMMANDS = [
    Command("`audit`", "linear", "predict", "audit DATA --model MODEL --out out"),
    Command("`audit`", "LightGBM", "predict", "audit DATA --model MODEL --out out"),
    Command("`audit`", "TF-IDF", "predict", "audit DATA --model MODEL --out out"),
    Command("`audit`, training", "linear", "fit", "audit DATA --out out"),
    Command("`audit`, training", "words", "fit", "audit DATA --out out"),
    Command("`audit --poison`", "words", "fit", "audit DATA --poison --no-tricks --out out"),
    Command("`harden`", "linear", "fit", "harden DATA --model MODEL --out out"),
    Command("`harden`", "LightGBM", "fit", "harden DATA --model MODEL --out out"),
    Command("`harden`", "words", "fit", "harden DATA --out out"),
    Command("`classify`", "LightGBM", "predict", "classify MODEL STREAM"),
    Command("`classify`", "TF-IDF", "predict", "classify MODEL STREAM"),
    Command("`threat`", "linear", "fit", "threat DATA"),
    Command("`probe`", "linear", "fit", "probe DATA --model MODEL --out out"),
    Command("`monitor`", "LightGBM", "fit", "monitor MODEL STREAM --reference REFERENCE"),
    Command("`monitor`", "TF-IDF", "fit", "monitor MODEL STREAM --reference REFERENCE"),
    Command("`serve`, until ready", "words", "fit", "serve DATA --port 0"),
]
