"""`stockade probe`: from files to what probing finds."""

from pathlib import Path

from stockade._util.options import check_given
from stockade.probing.probe import ProbeOptions, probe_split
from stockade.probing.result import ProbeResult
from stockade.report.files import write_files
from stockade.report.sections.probing import probing_blocks, probing_json
from stockade.storage.files import read_model
from stockade.workflows.job import Job


def run_probe(job: Job, options: ProbeOptions) -> ProbeResult:
    """Probe the user's model, or else the designs, trained on the data."""
    check_given(threshold=options.threshold)
    options.check(has_model=job.model is not None)
    model = read_model(job.model, job.trust_pickle) if job.model else None
    (whole, threat), seen, held_out = job.read_split(model)
    summary = job.report(whole, held_out, []).data
    return probe_split(whole, seen, held_out, summary, threat, options, model, job.model_name)


def write_probing(result: ProbeResult, folder: Path) -> list[Path]:
    """Write the report and the JSON, and return their paths."""
    return write_files(folder, probing_blocks(result), probing_json(result))
