"""Ends the command when Ctrl-C does not: Python cannot interrupt native code, such as an SVM's."""

import multiprocessing
import os
import signal
import socket
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import NoReturn

from stockade._util import interrupts

INTERRUPTED = 130
_SECONDS_TO_STOP = 3.0
_STDERR = 2
_SHOW_CURSOR = b"\x1b[?25h\n"


@contextmanager
def ended_by_ctrl_c() -> Iterator[None]:
    """Exit the process if this block still runs a few seconds after Ctrl-C."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    with ExitStack() as stack:
        # Python writes each signal's number here at once, even while native code runs.
        receiver, sender = (stack.enter_context(end) for end in socket.socketpair())
        sender.setblocking(False)
        terminal = os.dup(_STDERR) if os.isatty(_STDERR) else None
        if terminal is not None:
            stack.callback(os.close, terminal)
        done = threading.Event()
        watching = threading.Thread(target=_watch, args=(receiver, done, terminal), daemon=True)
        watching.start()
        stack.callback(watching.join)
        stack.callback(sender.shutdown, socket.SHUT_WR)
        stack.callback(done.set)
        stack.callback(signal.set_wakeup_fd, signal.set_wakeup_fd(sender.fileno()))
        yield


def exit_at_once() -> NoReturn:
    """Stop the worker processes, and leave without waiting for any thread."""
    for worker in multiprocessing.active_children():
        worker.kill()
    os._exit(INTERRUPTED)


def _watch(receiver: socket.socket, done: threading.Event, terminal: int | None) -> None:
    while signal.SIGINT not in (numbers := receiver.recv(1)):
        if not numbers:
            return
    while not done.wait(_SECONDS_TO_STOP):
        if not interrupts.is_deferring():
            if terminal is not None:
                os.write(terminal, _SHOW_CURSOR)  # The progress bars hid it.
            exit_at_once()
