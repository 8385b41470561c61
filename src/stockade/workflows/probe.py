"""`stockade probe`: from files to what probing finds."""

from pathlib import Path

from stockade._util.options import check_given
from stockade.models.storage.files import read_model
from stockade.probing.comparison import Plan, compare
from stockade.probing.findings import ProbeResult
from stockade.report.files import write_files
from stockade.report.sections.probing import probing_blocks, probing_json
from stockade.workflows.job import Job


def run_probe(job: Job, plan: Plan) -> ProbeResult:
    """Probe the user's model, or else the designs, trained on the data."""
    check_given(threshold=plan.threshold)
    plan.check(has_model=job.model is not None)
    threat, model, name = job.read_threat(), None, None
    if job.model:
        model, name = read_model(job.model, job.trust_pickle), job.model.stem
        material = job.read_for(model, threat)
        seen, held_out = job.split(material.whole)
    else:
        material, seen, held_out = job.read_split(threat)
    summary = job.report(material.whole, held_out, [], trained_on=0).data
    return compare(material.whole, seen, held_out, summary, material.threat, plan, model, name)


def write_probing(result: ProbeResult, folder: Path) -> list[Path]:
    """Write the report and the JSON, and return their paths."""
    return write_files(folder, probing_blocks(result), probing_json(result))
