"""Data, clocks and tables for the benchmarks."""

import os
import re
import statistics
import subprocess
import tempfile
import time
from itertools import chain
from pathlib import Path

import numpy as np

from stockade.io.options import ReadOptions
from stockade.io.read import read_dataset
from stockade.samples.splits import split

ROOT = Path(__file__).resolve().parents[1]
DATA = Path(os.environ.get("STOCKADE_DATA", ROOT.parent / "shared" / "data"))
PEERS = Path(__file__).parent / "peers"
SECML_PYTHON = os.environ.get("SECML_PYTHON", ROOT / ".venv" / "secml" / "bin" / "python")
GROOT_PYTHON = os.environ.get("GROOT_PYTHON", ROOT / ".venv" / "groot" / "bin" / "python")
OMLT_PYTHON = os.environ.get("OMLT_PYTHON", ROOT / ".venv" / "omlt" / "bin" / "python")
FROUROS_PYTHON = os.environ.get("FROUROS_PYTHON", ROOT / ".venv" / "frouros" / "bin" / "python")
# In the phishing table: what the registry, the certificate and the rest of the web say of a site.
BEYOND_CONTROL = """Abnormal_URL DNSRecord Domain_registeration_length Google_Index
Links_pointing_to_page Page_Rank SSLfinal_State Statistical_report age_of_domain web_traffic"""


def halves(*files, seed=0, **options):
    """The training and held-out parts of a public data set."""
    return split(read_dataset([DATA / file for file in files], ReadOptions(**options)), seed)


def timed(work, repeats=1, clock=time.perf_counter):
    """The result of `work`, and its median time in seconds."""
    times = []
    for _ in range(repeats):
        start = clock()
        result = work()
        times.append(clock() - start)
    return result, statistics.median(times)


def wanted(cases):
    """All cases, or those whose name matches the regular expression in `ROWS`."""
    return [case for case in cases if re.search(os.environ.get("ROWS", ""), case.name)]


def in_secml(script, **arrays):
    return in_peer(SECML_PYTHON, script, **arrays)


def in_peer(python, script, **arrays):
    """Run a script in a peer's environment; arrays go in and come back through a file."""
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "arrays.npz"
        np.savez(file, **arrays)
        subprocess.run(
            [python, "-W", "ignore", PEERS / script, file],
            env=os.environ | {"SECML_HOME_DIR": folder},
            stdout=subprocess.DEVNULL,
            check=True,
        )
        with np.load(file) as answer:
            return dict(answer)


def print_table(header, rows):
    for row in chain([header, ["---"] * len(header)], rows):
        print("|", " | ".join(map(str, row)), "|", flush=True)
