"""The messages under some paths, without labels."""

from collections.abc import Sequence
from pathlib import Path
from types import SimpleNamespace

from stockade.io.labelling import contents
from stockade.io.options import ReadOptions


def read_contents(paths: Sequence[Path], raw_mail: bool) -> SimpleNamespace:
    """Each message's name, bytes and text, as `mails`."""
    texts, raws = (
        contents.read_contents(paths, (), ReadOptions(raw_mail=it), None)[0]
        for it in (False, raw_mail)
    )
    pairs = zip(texts, raws, strict=True)
    mails = [SimpleNamespace(name=it.name, text=it.sample, raw=raw.sample) for it, raw in pairs]
    return SimpleNamespace(mails=mails)
