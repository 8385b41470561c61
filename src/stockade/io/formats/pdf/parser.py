"""Hands PDFs to a worker process, so that one which hangs or crashes it costs that file alone."""

import json
import subprocess
import sys
import time
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from stockade._util import size_limits
from stockade._util.errors import missing_extra
from stockade.io.sources.files import File, Location
from stockade.samples.dataset import Keywords

# Not multiprocessing, which on macOS and Windows runs the user's script again.
_WORKER = Path(__file__).with_name("worker.py")
_CHECK_SECONDS = 0.02
_START_SECONDS = 120


@dataclass(frozen=True)
class Pdf:
    """One file's keywords, or else the fault that kept us from reading all of them."""

    source: Location
    keywords: Keywords = field(default_factory=dict)
    fault: str | None = None


class PdfParser:
    """Starts a worker when one is needed, and another whenever one is lost. Close it after use."""

    def __init__(self) -> None:
        self._worker: _Worker | None = None
        # If no worker can start, the words that lead up to the missing extra.
        self._obstacle: str | None = None

    def read(self, file: File) -> Pdf:
        """Never raises, since a PDF may turn out to be no part of the data."""
        try:
            answer = json.loads(self._ready_worker().ask(file.data))
        except _Lost as loss:
            self.close()
            return Pdf(file.source, fault=str(loss))
        if isinstance(answer, str):
            return Pdf(file.source, fault=answer)
        if len(answer) > size_limits.PDF_NAMES:
            return Pdf(file.source, fault="over the limit of distinct names")
        return Pdf(file.source, {sys.intern(name): count for name, count in answer.items()})

    def check(self) -> None:
        """Raise if PDFs went unread through no fault of their own."""
        if self._obstacle:
            raise missing_extra(self._obstacle, "pdf")

    def close(self) -> None:
        if self._worker:
            self._worker.close()
            self._worker = None

    def _ready_worker(self) -> "_Worker":
        if not (self._worker or self._obstacle) and find_spec("pikepdf") and find_spec("psutil"):
            try:
                self._worker = _Worker()
                self._worker.await_greeting()
            except (_Lost, OSError):
                self.close()
                self._obstacle = f"{sys.executable} failed to load pikepdf or psutil; reading PDFs"
        if self._worker is None:
            self._obstacle = self._obstacle or "reading PDFs"
            raise _Lost(self._obstacle)
        return self._worker


class _Lost(Exception):
    """The worker gave no answer, for this reason."""


class _Worker:
    """A process, watched from outside: neither macOS nor Windows has a working `setrlimit`."""

    def __init__(self) -> None:
        import psutil  # type: ignore[import-untyped, unused-ignore]

        self._process: Any = psutil.Popen(
            [sys.executable, "-P", str(_WORKER), str(2 * size_limits.PDF_SECONDS)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
        self._gone = psutil.Error
        # Windows cannot poll a pipe, so a thread waits on it.
        self._thread = ThreadPoolExecutor(1)

    def await_greeting(self) -> None:
        self._watched(self._thread.submit(self._process.stdout.readline), _START_SECONDS)

    def ask(self, data: bytes) -> bytes:
        return self._watched(self._thread.submit(self._exchange, data), size_limits.PDF_SECONDS)

    def close(self) -> None:
        for process in self._family():
            with suppress(self._gone):
                process.kill()
        self._thread.shutdown()
        self._process.communicate()

    def _exchange(self, data: bytes) -> bytes:
        with suppress(OSError):
            self._process.stdin.writelines([b"%d\n" % len(data), data])
            self._process.stdin.flush()
        return bytes(self._process.stdout.readline())

    def _watched(self, line: Future[bytes], seconds: float) -> bytes:
        deadline = time.monotonic() + seconds
        while not wait([line], _CHECK_SECONDS).done:
            if self._memory() > size_limits.PDF_MEMORY:
                raise _Lost("over the memory limit")
            if time.monotonic() > deadline:
                raise _Lost("over the time limit")
        if not line.result().endswith(b"\n"):
            raise _Lost("crashed the parser")
        return line.result()

    def _memory(self) -> int:
        with suppress(self._gone):
            return sum(process.memory_info().rss for process in self._family())
        return 0

    def _family(self) -> list[Any]:
        """In a virtual environment on Windows, what we started is only a launcher."""
        with suppress(self._gone):
            return [*self._process.children(), self._process]
        return []
