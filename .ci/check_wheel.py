"""Checks an installed wheel. `make wheel` runs this in an empty folder, without any extra."""

import io
import re
import subprocess
import sys
from contextlib import redirect_stderr
from pathlib import Path

import stockade
from stockade.cli import main

SOURCE = Path(__file__).resolve().parents[1] / "src" / "stockade"
INSTALLED = Path(stockade.__file__).resolve().parent

# Just enough of each format to be recognised.
FILES = {
    "table.parquet": b"PAR1\0\0\0\0PAR1",
    "benign/a.pdf": b"%PDF-1.4\n1\n%%EOF\n",
    "malicious/b.pdf": b"%PDF-1.4\n2\n%%EOF\n",
    "lightgbm.txt": b"tree\nend of parameters\n",
    "xgboost.json": b'{"learner": {}}',
}
CURES = {
    "audit table.parquet": ".[parquet]",
    "audit benign malicious": ".[pdf]",
    "serve --example mail --port 0": ".[web]",
    "audit --example mail --scheduler tcp://127.0.0.1:0": ".[dask]",
    "audit --example mail --model lightgbm.txt": "lightgbm",
    "audit --example mail --model xgboost.json": "xgboost",
}


def check_contents() -> None:
    assert INSTALLED != SOURCE, "this is the checkout, not the wheel"
    for path in SOURCE.rglob("*.*"):
        name = path.relative_to(SOURCE)
        if "__pycache__" not in name.parts and not path.name.startswith("."):
            assert (INSTALLED / name).exists(), f"the wheel lacks {name}"


def check_audit() -> None:
    command = Path(sys.executable).with_name("stockade")
    subprocess.run([command, "audit", "--example", "mail", "--out", "out"], check=True)
    assert "<svg" in Path("out/report.html").read_text(encoding="utf-8"), "the report has no curve"


def check_cures() -> None:
    for name, content in FILES.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_bytes(content)
    for command, requirement in CURES.items():
        with redirect_stderr(io.StringIO()) as complaint:
            status = main(command.split())
        said = complaint.getvalue()
        assert status == 2, f"{command} ended with {status}"
        assert re.search(f"pip install ['\"]?{re.escape(requirement)}", said), f"{command}: {said}"


if __name__ == "__main__":
    check_contents()
    check_audit()
    check_cures()
    print("The wheel is complete, runs the audit, and names the cure for each missing extra.")
