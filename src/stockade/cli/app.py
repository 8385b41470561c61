"""The `stockade` command: its subcommands, and how a run ends."""

import atexit
import gc
import traceback
from collections.abc import Callable, Sequence
from typing import Annotated

import typer

import stockade
from stockade._util.errors import InputError
from stockade._util.interrupts import interruptible
from stockade.cli.audit import audit
from stockade.cli.classify import classify
from stockade.cli.harden import harden
from stockade.cli.monitor import monitor
from stockade.cli.options import grouped
from stockade.cli.probe import probe
from stockade.cli.serve import serve
from stockade.cli.streams import complain, is_debugging, show
from stockade.cli.threat import threat
from stockade.cli.watchdog import INTERRUPTED, ended_by_ctrl_c

_COMMANDS: tuple[Callable[..., None], ...] = (
    audit,
    harden,
    probe,
    classify,
    monitor,
    serve,
    threat,
)
_BAD_INPUT = 2


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status."""
    # Reading and tokenising make millions of objects, and hardly any cycles.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)  # A last collection would only delay the exit.
    try:
        with ended_by_ctrl_c(), interruptible():
            return int(_app()(arguments, prog_name="stockade", standalone_mode=False) or 0)
    except (KeyboardInterrupt, typer.Abort):
        return INTERRUPTED
    except Exception as error:
        if is_debugging():
            traceback.print_exc()
        # Python's own status for a crash is 1, which would pass for a failed gate.
        complain(f"stockade: {_message_for(error)}")
        return _BAD_INPUT


def _message_for(error: Exception) -> str:
    if isinstance(error, InputError):
        return str(error)
    if isinstance(error, typer.TyperException):
        return error.format_message()
    if isinstance(error, MemoryError):
        return "out of memory; try fewer samples, with --limit"
    return f"unexpected {type(error).__name__}: {error} (STOCKADE_DEBUG=1 shows where)"


def _app() -> typer.Typer:
    app = typer.Typer(
        add_completion=False, context_settings={"help_option_names": ["-h", "--help"]}
    )
    app.callback(invoke_without_command=True)(_root)
    for command in _COMMANDS:
        app.command()(grouped(command))
    return app


def _root(
    context: typer.Context,
    version: Annotated[
        bool, typer.Option("--version", metavar="", help="Print the version.")
    ] = False,
) -> None:
    """How many changes does it take to slip past your spam, phishing, fraud or malware detector?

    To see it work: stockade audit --example mail --out out
    """
    if version:
        show(f"stockade {stockade.__version__}\n")
        raise typer.Exit
    if context.invoked_subcommand is None:
        raise InputError("name a command, as in: stockade audit --example mail (or see --help)")
