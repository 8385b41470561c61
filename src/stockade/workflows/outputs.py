"""What a command leaves in `--out`."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from stockade import atomic, progress
from stockade.evaluation.result import Study
from stockade.report.files import check_writable, write_outputs

if TYPE_CHECKING:
    from stockade.monitoring.findings import Probing


def produce(
    run: Callable[[], Study], out: Path | None, with_model: bool = False
) -> tuple[Study, list[Path]]:
    """Run a job and write its outputs. A folder that cannot take them fails before the job runs."""
    if out is None:
        return run(), []
    check_writable(out, with_model)
    study = run()
    with progress.task("Writing the report"):
        return study, write_outputs(study, out)


def produce_probing(run: Callable[[], "Probing"], out: Path | None) -> tuple["Probing", list[Path]]:
    """As `produce`. The imports are late, so that other commands do not wait for them."""
    from stockade.report.probing.page import probing_html
    from stockade.report.probing.record import probing_json

    if out is None:
        return run(), []
    check_writable(out)
    probing = run()
    with progress.task("Writing the report"):
        contents = {"report.html": probing_html(probing), "result.json": probing_json(probing)}
        atomic.write_together(out, contents)
    return probing, [out / name for name in contents]
