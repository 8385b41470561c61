"""The least that any command must do: read the data and the model, and fit or predict once."""

import pickle
import sys
from pathlib import Path

import pandas as pd

model, table = pickle.loads(Path("model.pickle").read_bytes()), pd.read_csv("data.csv")
labels, X = table.pop("label"), table.get("text", table)
if sys.argv[1] == "fit":
    model.fit(X, labels)
else:
    model.predict(X)
