"""Runs a harness under atheris, with its corpus and its faults in a temporary folder."""

import os
import sys
import time
import traceback
import warnings
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from tempfile import mkdtemp

import atheris

from stockade._util.errors import InputError

FOLDER = Path(mkdtemp(prefix="stockade-fuzz-"))


def as_file(content: bytes, name: str) -> Path:
    (FOLDER / name).write_bytes(content)
    return FOLDER / name


def fuzz(
    target: Callable[[bytes], None], seeds: Iterable[bytes], words: Iterable[str] = ()
) -> None:
    """`words` are spliced into inputs, since the fuzzer cannot see into regular expressions."""
    warnings.simplefilter("ignore")
    argument = sys.argv[1] if len(sys.argv) > 1 else "120"
    if not argument.isdecimal():
        return target(Path(argument).read_bytes())
    (FOLDER / "corpus").mkdir()
    for number, seed in enumerate(seeds):
        as_file(seed, f"corpus/{number}")
    escaped = ("".join(f"\\x{byte:02x}" for byte in word.encode()) for word in words)
    dictionary = as_file("".join(f'"{word}"\n' for word in escaped).encode(), "words")
    options = [f"-dict={dictionary}"] * bool(dictionary.stat().st_size)
    options += [f"-artifact_prefix={FOLDER}/", "-timeout=20", "-verbosity=0"]
    atheris.Setup([sys.argv[0], f"{FOLDER}/corpus", *options], _persistent(target, int(argument)))
    return atheris.Fuzz()


def _persistent(target: Callable[[bytes], None], seconds: int) -> Callable[[bytes], None]:
    """The target, going on past faults so that the first does not hide the rest."""
    deadline, runs, places = time.monotonic() + seconds, 0, set()

    def attempt(content: bytes) -> None:
        nonlocal runs
        runs += 1
        try:
            with suppress(InputError):
                target(content)
        except Exception as error:
            frame = traceback.extract_tb(error.__traceback__)[-1]
            if (place := (type(error), frame.filename, frame.lineno)) not in places:
                places.add(place)
                traceback.print_exc()
                print("Input:", as_file(content, f"fault-{len(places)}"), file=sys.stderr)
        if time.monotonic() > deadline:
            print(f"{runs:,} runs, {len(places)} faults; see {FOLDER}", flush=True)
            os._exit(bool(places))  # libFuzzer would take SystemExit for a crash.

    return attempt
