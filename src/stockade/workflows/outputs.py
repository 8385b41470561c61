"""What a command leaves in `--out`."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import TypeVar

from stockade._util import atomic, progress
from stockade._util.errors import InputError

Result = TypeVar("Result")


class WouldReplaceInputError(InputError):
    """An output file is one of the inputs."""


def produce(
    run: Callable[[], Result],
    write: Callable[[Result, Path], list[Path]],
    out: Path | None,
    names: Iterable[str],
    options: object,
) -> tuple[Result, list[Path]]:
    """Run a job and write its files to any `out`. A folder that cannot take them fails first."""
    if out is None:
        return run(), []
    check_outputs(out, names, options)
    result = run()
    with progress.task("Writing the report"):
        return result, write(result, out)


def check_outputs(out: Path, names: Iterable[str], options: object) -> None:
    """Fail now if these files cannot be written, or if one is among the inputs, by any name."""
    atomic.check_writable(out, names := list(names))
    # Resolving finds the file that writing will reach, even through a folder yet to be made.
    for output in (out / name for name in names if (out / name).resolve().exists()):
        for given in _paths_in(options):
            if any(map(output.resolve().samefile, _files_at(given))):
                raise WouldReplaceInputError(
                    f"writing {output} would replace a file that is read as input ({given}); "
                    "give --out another folder"
                )


def _paths_in(options: object) -> Iterator[Path]:
    """Every path among a job's options, so that a new option is protected without a word here."""
    if isinstance(options, Path):
        yield options
    elif isinstance(options, tuple):
        for option in options:
            yield from _paths_in(option)
    elif is_dataclass(options):
        for field in fields(options):
            yield from _paths_in(getattr(options, field.name))


def _files_at(path: Path) -> Iterator[Path]:
    """The file, or all those in the folder. Links are followed, as they are in reading."""
    waiting, visited = [path], set()
    while waiting:
        if (path := waiting.pop()).is_file():
            yield path
        elif path.is_dir() and (real := path.resolve()) not in visited:
            visited.add(real)
            waiting += path.glob("*")
