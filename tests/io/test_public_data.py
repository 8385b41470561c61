"""Public data sets, read as they are published."""

import pytest

from stockade._util.errors import InputError
from stockade.io.labelling.contents import read_contents
from stockade.io.options import ReadOptions
from stockade.io.read import read_dataset


@pytest.mark.parametrize(
    ("names", "samples", "malicious", "columns"),
    [
        ("enron-spam-preprocessed.tar.xz", 33_715, 17_170, None),
        ("spamassassin-public-corpus.tar.xz", 6_046, 1_896, None),
        ("smsspamcollection.zip", 5_574, 747, None),
        ("phishing-websites.arff", 11_055, 4_898, 30),
        ("spambase.data", 4_601, 1_813, 57),
        ("contagio-ben.csv contagio-mal.csv", 9_999, 4_999, 135),
        ("PDFMalware2022.csv", 10_025, 5_557, 31),
        ("hidost.libsvm.gz", 6_146, 3_448, 3_511),
        ("hidost-path-counts-114.csv.gz", 19_336, 10_344, 114),
    ],
)
def test_counts(shared_data, names, samples, malicious, columns):
    options = ReadOptions(malicious="-1" if names.startswith("phishing") else None)
    dataset = read_dataset([shared_data / name for name in names.split()], options)
    assert (len(dataset), dataset.is_malicious.sum()) == (samples, malicious)
    assert len(dataset.names) == samples
    assert dataset.unlabelled == (names == "PDFMalware2022.csv")
    if columns is None:
        assert isinstance(dataset.samples, list)
    else:
        assert dataset.samples.shape == (samples, columns)


def test_ten_classes_are_refused(shared_data):
    with pytest.raises(InputError, match="found 10 classes"):
        read_dataset([shared_data / "pendigits.tra", shared_data / "pendigits.tes"])


def test_every_sample_message_decodes(shared_data):
    mails, _ = read_contents([shared_data / "mail-samples"], (), ReadOptions(), None)
    assert len({mail.source for mail in mails}) == 29 + 4
    assert sum("unmunged" in mail.name for mail in mails) == 2
    for mail in mails:
        assert mail.sample.strip(), mail.name
        assert not {"\ufffd", "\x1b"} & set(mail.sample), mail.name
        if "multi_charset" in mail.name:
            assert max(mail.sample) > "\u3000", mail.name
