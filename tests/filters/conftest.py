import os

import numpy as np
import pytest

from stockade.io.options import ReadOptions
from stockade.io.read import read_dataset
from tests.cli.conftest import run  # noqa: F401
from tests.filters import daemons


@pytest.fixture(scope="session")
def corpus(shared_data):
    archive = shared_data / "spamassassin-public-corpus.tar.xz"
    return read_dataset([archive], ReadOptions(raw_mail=True))


@pytest.fixture(scope="session")
def mail(corpus, tmp_path_factory):
    """`train` has 100 messages of each class, and `test` has 40 others."""
    root = tmp_path_factory.mktemp("mail")
    random = np.random.default_rng(0)
    for label, chosen in (("ham", ~corpus.is_malicious), ("spam", corpus.is_malicious)):
        rows = random.permutation(np.flatnonzero(chosen))
        for name, part in (("train", rows[:100]), ("test", rows[100:140])):
            (root / name / label).mkdir(parents=True)
            for row in part:
                (root / name / label / f"{row}.eml").write_bytes(corpus.samples[row])
    return root


@pytest.fixture(scope="session")
def unseen(mail):
    paths = sorted((mail / "test").glob("*/*"))
    return [path.read_bytes() for path in paths], [path.parent.name for path in paths]


@pytest.fixture(scope="session")
def wordlist(mail, tmp_path_factory):
    folder = tmp_path_factory.mktemp("bogofilter")
    for flag, label in (("-n", "ham"), ("-s", "spam")):
        files = sorted((mail / "train" / label).iterdir())
        daemons.call("bogofilter", "-c", os.devnull, "-d", folder, flag, "-B", *files)
    return folder
