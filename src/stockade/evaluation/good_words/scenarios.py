"""Which good-word attacks to run, from what the user wrote."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from stockade._util.decoding import to_text
from stockade._util.errors import InputError
from stockade._util.formatting import quoted
from stockade.detectors.pipeline.parts import model_parts
from stockade.models.multiple_instance.estimator import MultipleInstanceLR

PASSIVE = ("frequent", "indicative", "random")
ACTIVE = ("first", "best")
OWN = "own"
_NAMES = (*PASSIVE, *ACTIVE, "none")
_LARGEST_FILE = 10_000_000


@dataclass(frozen=True)
class Scenario:
    """One good-word attack to run.

    Of the kind `own`, it has the user's words as `text`, in the order to add, and any `file` that
    they came from.
    """

    kind: str
    name: str
    text: str = ""
    file: Path | None = None
    is_default: bool = False


def scenarios_of(wanted: Any) -> tuple[Scenario, ...]:
    """The scenarios for the `good_words` of `audit`: names, files and lists of words."""
    if isinstance(wanted, str | os.PathLike):
        wanted = [wanted]
    elif not isinstance(wanted, Iterable):
        raise InputError(f"good_words must be names, files or words, not {type(wanted).__name__}")
    elif (wanted := list(wanted)) and all(map(_is_plain_word, wanted)):
        wanted = [wanted]
    return named_scenarios(wanted)


def named_scenarios(items: Iterable[Any]) -> tuple[Scenario, ...]:
    """The scenarios of every item, each once. An unknown name is a file, and never a good word."""
    return tuple(dict.fromkeys(it for item in items for it in _scenarios(item)))


def default_scenarios(models: Iterable[Any]) -> tuple[Scenario, ...]:
    """The scenarios to run unasked: only for multiple-instance models, made to resist them."""
    has_bags = any(isinstance(model_parts(model).head, MultipleInstanceLR) for model in models)
    names = ("random", "indicative") if has_bags else ()
    return tuple(Scenario(name, name, is_default=True) for name in names)


def _is_plain_word(item: Any) -> bool:
    return isinstance(item, str) and item not in _NAMES and not set(item) & set(",./\\")


def _scenarios(item: Any) -> Iterator[Scenario]:
    if isinstance(item, os.PathLike) or (isinstance(item, str) and "," in item and _is_file(item)):
        yield _from_file(Path(item))
    elif isinstance(item, str):
        for name in map(str.strip, item.split(",")):
            if name not in _NAMES:
                yield _from_file(Path(name))
            elif name != "none":
                yield Scenario(name, name)
    elif isinstance(item, Iterable):
        yield Scenario(OWN, "own words", " ".join(map(str, item)))
    else:
        raise InputError(f"good_words holds {quoted(item)}; give names, files or lists of words")


def _is_file(path: str | Path) -> bool:
    # Path.is_file raises on a name that is too long, as a list of words may be.
    return os.path.isfile(path)  # noqa: PTH113


def _from_file(path: Path) -> Scenario:
    if not _is_file(path):
        raise InputError(
            f"good words come from {', '.join(_NAMES[:-1])} or a file of words, and "
            f"{quoted(path)} is none of these; in Python, own words go in a nested list"
        )
    try:
        if path.stat().st_size > _LARGEST_FILE:
            raise InputError(f"{quoted(path)} is over 10 MB; keep only the words to add first")
        return Scenario(OWN, path.name, to_text(path.read_bytes()), path)
    except OSError as error:
        raise InputError(f"cannot read good words from {quoted(path)}: {error.strerror}") from error
