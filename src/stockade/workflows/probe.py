"""`stockade probe`: from files to what probing finds."""

import math
from dataclasses import dataclass

from stockade.models.storage.files import read_model
from stockade.probing.comparison import Plan, compare
from stockade.probing.findings import ProbeResult
from stockade.workflows.job import Job, check_ranges


@dataclass(frozen=True)
class ProbeJob(Job):
    """The options of `stockade probe`."""

    designs: str | None = None
    attackers: str | None = None
    repeats: int = 1
    threshold: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_ranges(("--threshold", self.threshold, "a finite number", math.isfinite))
        self.plan.check(has_model=self.model is not None)

    @property
    def plan(self) -> Plan:
        return Plan(self.designs, self.attackers, self.repeats, self.threshold, self.seed)


def run_probe(job: ProbeJob) -> ProbeResult:
    threat, model, name = job.read_threat(), None, None
    if job.model:
        model, name = read_model(job.model, job.trust_pickle), job.model.stem
        material = job.read_for(model, threat)
        seen, held_out = job.split(material.whole)
    else:
        material, seen, held_out = job.read_split(threat)
    summary = job.study(material.whole, held_out, [], trained_on=0).data
    return compare(material.whole, seen, held_out, summary, material.threat, job.plan, model, name)
