"""Writes reports whole or not at all."""

import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from stockade.errors import InputError
from stockade.evaluation.result import Study
from stockade.report.html import report_html
from stockade.report.record import study_json

_RENDERERS = {"report.html": report_html, "result.json": study_json}


def write_html(study: Study, path: str | os.PathLike[str]) -> None:
    _write_one(Path(path), report_html(study))


def write_json(study: Study, path: str | os.PathLike[str]) -> None:
    _write_one(Path(path), study_json(study))


def write_outputs(study: Study, folder: Path) -> list[Path]:
    """Write the report and the JSON, and return their paths."""
    _write_together(folder, {name: render(study) for name, render in _RENDERERS.items()})
    return [folder / name for name in _RENDERERS]


def check_writable(folder: Path) -> None:
    """Fail now if `write_outputs` would, and leave no trace."""
    with _staged(folder, dict.fromkeys(_RENDERERS, "")):
        pass


def _write_one(path: Path, text: str) -> None:
    target = Path(os.path.realpath(path))
    _write_together(target.parent, {target.name: text})


def _write_together(folder: Path, texts: Mapping[str, str]) -> None:
    with _staged(folder, texts) as (staged, home), ExitStack() as undo:
        for new in list(staged.iterdir()):
            target, earlier = home / new.name, staged.parent / f"earlier-{new.name}"
            if target.exists():
                shutil.copy2(target, earlier)
                shutil.copymode(target, new)
            new.replace(target)
            undo.callback(_restore, target, earlier)
        undo.pop_all()


def _restore(target: Path, earlier: Path) -> None:
    if earlier.exists():
        earlier.replace(target)
    else:
        target.unlink()


@contextmanager
def _staged(folder: Path, texts: Mapping[str, str]) -> Iterator[tuple[Path, Path]]:
    """Yield a scratch folder that holds the files, and the folder that its entries belong in.

    That is the nearest one that exists, so that new folders arrive complete, by one rename.
    """
    try:
        real = Path(os.path.realpath(folder))
        home = next(place for place in (real, *real.parents) if place.exists())
        with TemporaryDirectory(prefix=".stockade-", dir=home) as scratch:
            staged = Path(scratch, "new")
            inside = staged / real.relative_to(home)
            inside.mkdir(parents=True)
            for name, text in texts.items():
                if (real / name).exists() and not (real / name).is_file():
                    raise InputError(f"cannot write {folder / name}: it exists, and is not a file")
                (inside / name).write_text(text, encoding="utf-8", newline="\n")
            yield staged, home
    except OSError as error:
        raise InputError(f"cannot write to {folder}: {error.strerror or error}") from error
