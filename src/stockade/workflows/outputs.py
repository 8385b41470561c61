"""What a command leaves in `--out`."""

import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from stockade._util import atomic, progress
from stockade._util.errors import InputError
from stockade.evaluation.result import AuditReport
from stockade.report.files import output_names, write_outputs

if TYPE_CHECKING:
    from stockade.probing.findings import ProbeResult


class WouldReplaceInputError(InputError):
    """An output file is one of the inputs."""


def produce(
    run: Callable[[], AuditReport], out: Path | None, job: object, with_model: bool = False
) -> tuple[AuditReport, list[Path]]:
    """Run a job and write its outputs. A folder that cannot take them fails before the job runs."""
    if out is None:
        return run(), []
    check_outputs(out, output_names(with_model), job)
    study = run()
    with progress.task("Writing the report"):
        return study, write_outputs(study, out)


def produce_probing(
    run: Callable[[], "ProbeResult"], out: Path | None, job: object
) -> tuple["ProbeResult", list[Path]]:
    """As `produce`. The imports are late, so that other commands do not wait for them."""
    from stockade.report.probing.page import probing_html
    from stockade.report.probing.record import probing_json

    if out is None:
        return run(), []
    check_outputs(out, output_names(), job)
    probing = run()
    with progress.task("Writing the report"):
        contents = {"report.html": probing_html(probing), "result.json": probing_json(probing)}
        atomic.write_together(out, contents)
    return probing, [out / name for name in contents]


def check_outputs(out: Path, names: Iterable[str], job: object) -> None:
    """Fail now if these files cannot be written, or if one is an input of the job, by any name."""
    atomic.check_writable(out, names := list(names))
    # Resolving finds the file that writing will reach, even through a folder yet to be made.
    for output in (out / name for name in names if (out / name).resolve().exists()):
        for given in _paths_in(job):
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
            # A repeatable option, such as --good-words, may list files among its names.
            names = (option, *option.split(",")) if isinstance(option, str) else ()
            yield from (Path(name.strip()) for name in names if os.path.isfile(name.strip()))  # noqa: PTH113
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
