"""The options that every study with repeats has."""

import argparse
from pathlib import Path


def parser_for(description: str | None, repeats: int) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--out", type=Path, default=Path("out"), metavar="DIR")
    parser.add_argument("--repeats", type=_positive, default=repeats, help="default: %(default)s")
    parser.add_argument("--jobs", type=_positive, help="processes to share the repeats")
    parser.add_argument("--scheduler", metavar="ADDRESS", help="a Dask cluster to share them")
    return parser


def _positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError("must be 1 or more")
    return int(text)
