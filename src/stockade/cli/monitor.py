"""`stockade monitor`."""

from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from stockade._util.atomic import check_writable, write_together
from stockade.cli import options
from stockade.cli.classify import Each, Label, Model
from stockade.cli.options import FirstColumn, Threshold
from stockade.cli.streams import complain, show, working

if TYPE_CHECKING:
    from stockade.workflows.monitor import Watch

_RESULT = "monitor.json"

Stream = Annotated[
    list[Path] | None,
    typer.Argument(metavar="STREAM", help="Unlabelled tables, mail or texts; - is standard input."),
]
Reference = Annotated[
    list[Path] | None,
    options.reading(
        metavar="DATA", help="Unattacked traffic that the model never saw. Repeatable."
    ),
]
FalseAlarmRate = Annotated[
    float, options.running(metavar="RATE", help="The chance of any false alarm within the horizon.")
]
Horizon = Annotated[
    int, options.running(metavar="N", help="The number of clean samples that the rate is for.")
]
State = Annotated[
    Path | None, options.running(metavar="FILE", help="Resume from this file, and save to it.")
]
Out = Annotated[Path | None, options.running(metavar="DIR", help=f"Write {_RESULT} here.")]


def monitor(
    model: Model,
    stream: Stream = None,
    reference: Reference = None,
    label: Label = None,
    malicious: options.Malicious = None,
    text: options.Text = None,
    drop: options.Drop = None,
    each: Each = None,
    first_column: FirstColumn = None,
    trust_pickle: options.TrustPickle = False,
    threshold: Threshold = None,
    false_alarm_rate: FalseAlarmRate = 0.01,
    horizon: Horizon = 10_000,
    state: State = None,
    seed: options.Seed = 0,
    out: Out = None,
    json: options.Json = False,
    show_samples: options.ShowSamples = False,
) -> None:
    """Watch unlabelled traffic for signs of evasion. Exits with 1 on an alarm."""
    with ExitStack() as whole_run:
        with working():
            from stockade.io.options import ReadOptions
            from stockade.monitoring.state_files import locked
            from stockade.workflows.monitor import MonitorJob, Watch
            from stockade.workflows.outputs import check_outputs
            from stockade.workflows.scoring import ScoringJob

            reading = ReadOptions(
                label, malicious, tuple(text or ()), tuple(drop or ()), each, first_column
            )
            scoring = ScoringJob(model, tuple(stream or ()), reading, trust_pickle, threshold)
            job = MonitorJob(
                scoring,
                tuple(reference or ()),
                false_alarm_rate,
                horizon,
                state,
                seed,
                show_samples,
            )
            if out:
                check_outputs(out, [_RESULT], job)
            if state:
                check_writable(state.parent, [state.name])
                whole_run.enter_context(locked(state))
            watch = Watch(job)
        _follow(watch, out, json)
    if watch.fault:
        raise watch.fault
    raise typer.Exit(int(watch.monitor.alarm))


def _follow(watch: "Watch", out: Path | None, json: bool) -> None:
    """Read the stream to its end, and report at an alarm on a pipe and at the end."""
    from stockade.report.sections.monitor import headline

    try:
        while _pauses_at_alarm(watch):
            _write(watch, out)
            if json:
                complain(headline(watch.monitor))
            else:
                show(watch.as_text() + "\n")
    finally:
        # Neither a bad row nor Ctrl-C may hide what was seen before it.
        if not watch.fault or watch.new_samples or watch.monitor.alarm:
            show(watch.as_json() if json else watch.as_text())
            _write(watch, out)


def _pauses_at_alarm(watch: "Watch") -> bool:
    with working() as tell:
        return watch.run(tell)


def _write(watch: "Watch", out: Path | None) -> None:
    if out:
        write_together(out, {_RESULT: watch.as_json()})
