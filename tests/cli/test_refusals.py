"""`audit --model`, `classify` and `monitor` refuse a bad row with the same line and cause."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from stockade import save
from stockade.cli import main

ROWS = "".join(f"{row % 2 + row / 100},{row},{row % 2}\n" for row in range(60))
ARFF = "@relation r\n@attribute a real\n@attribute b real\n@attribute label {0,1}\n@data\n"


@pytest.mark.parametrize("command", ["audit", "classify", "monitor"])
@pytest.mark.parametrize(
    ("name", "text", "refusal"),
    [
        ("t.csv", f"a,b,label\n\n1,2,1\n1,,0\n{ROWS}", "line 4 has no value for 'b'"),
        ("t.arff", f"{ARFF}% one\n1,2,1\n?,2,0\n{ROWS}", "line 8 has no value for 'a'"),
        ("t.csv", f"a,b,label\n{ROWS}b,a,label\n{ROWS}", "line 62 repeats the header in another"),
    ],
    ids=["gap", "gap in ARFF", "joined files"],
)
def test_each_command_names_the_line(tmp_path, monkeypatch, capsys, command, name, text, refusal):
    monkeypatch.chdir(tmp_path)
    frame = pd.DataFrame(np.random.default_rng(0).random((200, 2)), columns=["a", "b"])
    frame["a"] += np.arange(200) % 2 * 9
    frame.to_csv("usual.csv", index=False)
    save(LogisticRegression().fit(frame, (frame.a > 5).astype(int)), "m.skops")
    (tmp_path / name).write_text(text)
    arguments = {
        "audit": [name, "--model", "m.skops"],
        "classify": ["m.skops", name],
        "monitor": ["m.skops", name, "--reference", "usual.csv"],
    }
    assert main([command, *arguments[command]]) == 2
    assert f"{name}, {refusal}" in capsys.readouterr().err
