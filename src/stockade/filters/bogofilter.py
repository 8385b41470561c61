"""bogofilter, in its bulk mode."""

import os
import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from stockade._util.errors import InputError
from stockade.filters.base import Answer, MailFilter, QueryAllowance
from stockade.filters.programs import Finished, account_name, failure_of, run

# A configuration file may hold any long option. These write to the database, convert it, change
# what is read or printed, or name another such file.
_UNSAFE_SETTING = re.compile(
    rb"\s*(update|(un)?register|classify|passthrough|(in|out)put|verbos|debug|dataframe|query"
    rb"|report|quiet|terse|fixed|use.syslog|db.(transaction|log)|((user|no).)?config)",
    re.I,
)
# bogofilter reads the rest of a longer line, even of a comment, as a setting of its own.
_LONGEST_LINE = 198
_USER_FILE = re.compile(rb"^\s*user.config.file[\s=]+([^\s#]+)", re.I | re.M)
_CUTOFF = re.compile(rb"^spam_cutoff\s*=\s*([\d.]+)", re.M)
_SCORE = re.compile(rb"^.*[/\\](\d+)\.eml ([\d.]+)$", re.M)


class Bogofilter(MailFilter):
    """The bogofilter program, with your word lists and settings.

    A message is spam from `spam_cutoff` up, so "unsure" counts as delivered. Settings that would
    change the word lists are left out.

    Parameters
    ----------
    directory : path, optional
        Where the word lists are. By default `BOGOFILTER_DIR`, or where bogofilter would look.
    config : path, optional
        A file of settings, in place of the system's and the user's `bogofilter.cf`.
    timeout : float, default=120
        Seconds to wait for each batch of messages.

    Examples
    --------
    Nothing runs until the filter is given to `audit` or `evade`, or `judge` is called.

    >>> bogofilter = Bogofilter("/var/lib/bogofilter", timeout=30)
    >>> bogofilter.__name__, bogofilter.timeout
    ('bogofilter', 30)
    """

    allowance = QueryAllowance(per_sample=250, on_words=3000, per_trick=20)
    batch_size = 500
    ignores_case = False

    def __init__(
        self,
        directory: str | os.PathLike[str] | None = None,
        config: str | os.PathLike[str] | None = None,
        timeout: float = 120,
    ) -> None:
        super().__init__("bogofilter", timeout)
        self._directory = directory or os.environ.get("BOGOFILTER_DIR")
        self._config = config

    def check(self) -> None:
        with _temporary_folder() as folder:
            finished = self._run(folder, "-Q")
        if not (cutoff := _CUTOFF.search(finished.stdout)):
            raise InputError(f"bogofilter does not start ({failure_of(finished)}); check its setup")
        self.threshold = float(cutoff[1])

    def _scan(self, messages: Sequence[bytes]) -> list[Answer]:
        with _temporary_folder() as folder:
            paths = [folder / f"{number}.eml" for number in range(len(messages))]
            for path, message in zip(paths, messages, strict=True):
                path.write_bytes(message)
            names = b"".join(bytes(path) + b"\n" for path in paths)
            finished = self._run(folder, "-TT", "-b", stdin=names)
        scores = {int(number): float(score) for number, score in _SCORE.findall(finished.stdout)}
        if finished.returncode not in (0, 1, 2) or len(scores) != len(messages):
            raise InputError(
                f"bogofilter scored {len(scores)} of {len(messages)} messages "
                f"({failure_of(finished)}); name a trained word list's folder, in BOGOFILTER_DIR "
                "or as bogofilter:DIR"
            )
        return [(score, score >= self.threshold) for _, score in sorted(scores.items())]

    def _run(self, folder: Path, *options: str, stdin: bytes = b"") -> Finished:
        """Run bogofilter on a copy of the settings that lacks the unsafe ones, and on no other."""
        settings = _read(Path(self._config)) if self._config else _usual_settings()
        config = folder / "bogofilter.cf"
        config.write_bytes(_safe_settings(settings))
        where = ["-d", os.fspath(self._directory)] if self._directory else []
        return run(["bogofilter", "-C", "-c", str(config), *where, *options], stdin, self.timeout)


def _safe_settings(settings: bytes) -> bytes:
    lines = [line.partition(b"#")[0].strip() for line in settings.splitlines()]
    lines = [line for line in lines if line and not _UNSAFE_SETTING.match(line)]
    if any(len(line) > _LONGEST_LINE for line in lines):
        raise InputError(
            f"bogofilter would misread a setting of over {_LONGEST_LINE} characters; shorten it"
        )
    return b"".join(line + b"\n" for line in lines)


def _usual_settings() -> bytes:
    """The system's settings and then the user's, from where bogofilter would look."""
    prefix = Path(shutil.which("bogofilter") or "/").parent.parent
    places = (root / "etc/bogofilter.cf" for root in (prefix, Path("/")))
    system = next((_read(path) for path in places if path.is_file()), b"")
    user = _expanded(os.fsdecode([b"~/.bogofilter.cf", *_USER_FILE.findall(system)][-1]))
    return system + b"\n" + (_read(user) if os.access(user, os.R_OK) else b"")


def _expanded(path: str) -> Path:
    """The path with `~` expanded as bogofilter does it: by the account, and not by HOME."""
    if (account := account_name()) is None:
        return Path(path)
    return Path(f"~{account}{path[1:]}" if path.startswith("~/") else path).expanduser()


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read bogofilter's settings, {path}: {error.strerror}") from error


@contextmanager
def _temporary_folder() -> Iterator[Path]:
    try:
        with TemporaryDirectory(prefix="stockade-") as folder:
            yield Path(folder)
    except OSError as error:
        raise InputError(
            f"cannot write messages for bogofilter: {error.strerror}; set TMPDIR to another folder"
        ) from error
