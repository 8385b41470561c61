"""A table as CSV, JSON, ARFF or svmlight is read with its labels, and for a model to score."""

from contextlib import suppress

import atheris
from runner import as_file, fuzz

from stockade._util.errors import InputError

with atheris.instrument_imports(include=["stockade.io"]):
    from stockade.io.read import read_dataset
    from stockade.io.schema import Schema
    from stockade.io.unlabelled.read import read_unlabelled

SCHEMAS = [
    Schema(is_text=True, labels=("ham", "spam")),
    Schema(columns=(0, 1), labels=(0, 1)),
    Schema(columns=("n", "c"), numbers=frozenset("n"), categories={"c": frozenset({"de"})}),
]
SEEDS = [
    "id,n,c,label\na,1.5,de,spam\nb,2,fr,ham\nc,NA,de,ham\n",
    'sep=;\nReport\n\nn;c;day;is_fraud\nkg;;;\n1,5;"de";31.01.24;1\n$2;fr;01.02.24;0\nTotal;3;;\n',
    "spam\twin a prize now\nham\tsee you at noon\n",
    "1 2 0\n3 4 1\n",
    '{"n":1,"c":{"a":[1]},"label":true}\n{"n":2,"c":"de","label":false}\n',
    '{"columns":["n","c","y"],"data":[[1,"de",0],[2,"fr",1]]}',
    "@relation r\n@attribute n real\n@attribute c {ham,spam}\n@data\n1,ham\n{0 2,1 spam}\n",
    "% note\n@RELATION 'a b'\n@attribute 'x y' string\n@attribute d date \"yyyy-MM-dd'T'HH\"\n"
    "@attribute class {'a\\'b',ham}\n@data\n'one, two',2024-01-31T12,ham,{2}\n?,?,'a\\'b'\n",
    "1 1:0.5 2:1\n0 2:3\n",
    "# note\n+1 qid:3 0:1e-3 70000:2 # one\n-1 qid:3 5:-0\n",
]
WORDS = ["label", "text", "id", "Unnamed: 0", "Total", "inf", "1e999", "9" * 25, "true", "null"]
WORDS += ["\ufeff", "\xa0", "²", "٣", "€", '""', "\r\n", "2024-01-31T12:00Z", "train", "\\ud800"]


def read_both_ways(content: bytes) -> None:
    path = as_file(content, "table.csv")
    with suppress(InputError):
        dataset = read_dataset([path])
        assert len(dataset.names) == len(dataset)
    read_unlabelled([path], SCHEMAS[len(content) % len(SCHEMAS)])


fuzz(read_both_ways, (it.encode() + b"\n" * pad for it in SEEDS for pad in range(3)), WORDS)
