"""What a command leaves in `--out`."""

from collections.abc import Callable
from pathlib import Path

from stockade import progress
from stockade.evaluation.result import Study
from stockade.report.files import check_writable, write_outputs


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
