"""`stockade monitor`."""

from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from stockade._util.atomic import check_writable
from stockade.cli import options
from stockade.cli.options import argument, reading, running
from stockade.cli.streams import complain, show, working

if TYPE_CHECKING:
    from stockade.workflows.monitor import Watch


@dataclass(frozen=True, kw_only=True)
class StreamOptions(options.ScoringOptions):
    data: Annotated[
        list[Path] | None,
        argument("STREAM", "Unlabelled tables, mail or texts; - is standard input."),
    ] = None


def monitor(
    given: StreamOptions,
    *,
    reference: Annotated[
        list[Path] | None,
        reading("DATA", "Unattacked traffic that the model never saw. Repeatable."),
    ] = None,
    false_alarm_rate: Annotated[
        float, running("RATE", "The chance of any false alarm within the horizon.")
    ] = 0.01,
    horizon: Annotated[
        int, running("N", "The number of clean samples that the rate is for.")
    ] = 10_000,
    state: Annotated[Path | None, running("FILE", "Resume from this file, and save to it.")] = None,
    threat: options.Threat = None,
    seed: options.Seed = 0,
    out: Annotated[
        Path | None, running("DIR", "Write the JSON, a page and metrics for Prometheus here.")
    ] = None,
    json: options.Json = False,
    show_samples: options.ShowSamples = False,
) -> None:
    """Watch unlabelled traffic for signs of evasion. Exits with 1 on an alarm."""
    with ExitStack() as whole_run:
        with working():
            from stockade.monitoring.state_files import locked
            from stockade.workflows.monitor import METRICS, PAGE, RESULT, MonitorJob, Watch
            from stockade.workflows.outputs import check_outputs

            references = tuple(reference or ())
            job = MonitorJob(
                given.job(),
                references,
                false_alarm_rate,
                horizon,
                state,
                seed,
                show_samples,
                threat,
            )
            if out:
                check_outputs(out, [RESULT, PAGE, METRICS], job)
            if state:
                check_writable(state.parent, [state.name])
                whole_run.enter_context(locked(state))
            watch = Watch(job, out)
        _follow(watch, json)
    if watch.fault:
        raise watch.fault
    raise typer.Exit(int(watch.monitor.alarm))


def _follow(watch: "Watch", json: bool) -> None:
    """Read the stream to its end, and report there, and at an alarm or a shift on a pipe."""
    from stockade.report.sections.monitor import headline

    try:
        while _pauses_at_news(watch):
            watch.write_outputs()
            if json:
                complain(headline(watch.monitor))
            else:
                show(watch.as_text() + "\n")
    finally:
        # Neither a bad row nor Ctrl-C may hide what was seen before it.
        if not watch.fault or watch.new_samples or watch.monitor.alarm:
            show(watch.as_json() if json else watch.as_text())
            watch.write_outputs()


def _pauses_at_news(watch: "Watch") -> bool:
    with working() as tell:
        return watch.run(tell)
