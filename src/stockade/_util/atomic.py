"""Writes files whole or not at all."""

import os
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from stockade._util.errors import InputError
from stockade._util.interrupts import stop_if_interrupted, uninterrupted

# What a file holds, or the chunks of a large one.
Content = str | bytes | Iterator[bytes]


def write_one(path: str | os.PathLike[str], content: Content) -> None:
    """Write one file. A symbolic link is followed, and stays a link."""
    target = Path(os.path.realpath(path))
    write_together(target.parent, {target.name: content})


def check_writable(folder: Path, names: Iterable[str]) -> None:
    """Fail now if writing these files would, and leave no trace."""
    with uninterrupted(), _staged(folder, dict.fromkeys(names, "")):
        pass


def write_together(folder: Path, contents: Mapping[str, Content]) -> None:
    """Write all the files into a folder, or on any failure leave it as it was."""
    # What was computed after a swallowed Ctrl-C may be half done.
    stop_if_interrupted()
    with uninterrupted(), _staged(folder, contents) as (staged, home), ExitStack() as undo:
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
def _staged(folder: Path, contents: Mapping[str, Content]) -> Iterator[tuple[Path, Path]]:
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
            for name, content in contents.items():
                if (real / name).exists() and not (real / name).is_file():
                    raise InputError(f"cannot write {folder / name}: it exists, and is not a file")
                data = content.encode() if isinstance(content, str) else content
                with (inside / name).open("wb") as file:
                    file.writelines([data] if isinstance(data, bytes) else data)
            yield staged, home
    except OSError as error:
        raise InputError(f"cannot write to {folder}: {error.strerror or error}") from error
