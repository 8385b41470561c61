"""`stockade threat`: a threat file to edit."""

from dataclasses import replace

from stockade.attacks.survey.survey import categories_of
from stockade.detectors.detector import any_detector
from stockade.storage.files import read_model
from stockade.threat.describe import spelled_out
from stockade.threat.discovery.rule import DataRule
from stockade.threat.discovery.search import find_rules
from stockade.threat.model import ThreatModel
from stockade.threat.one_hot.groups import folded
from stockade.threat.toml import proposals_text, threat_text
from stockade.workflows.inputs import ADD_KEYWORDS, table_in
from stockade.workflows.job import Job


def suggest_threat(job: Job, norm: str | None = None) -> tuple[str, tuple[str, ...]]:
    """The text of a threat file, and notes on how the data was read.

    The file declares nothing yet, and shows in comments what the data suggests.
    """
    undeclared = ThreatModel(norm or "l0")
    if job.model:
        model = read_model(job.model, job.trust_pickle)
        data = job.read_for(model).whole
        encoded = categories_of(any_detector(model), data.samples)
    else:
        data, encoded = job.source.read(job.seed), {}
    if data.keywords is None:
        table = table_in(data)
        proposals = _proposals(find_rules(folded(undeclared, table, table), job.seed, encoded))
        text = threat_text(spelled_out(table, undeclared, encoded), True, proposals)
    else:
        text = threat_text(replace(ADD_KEYWORDS, norm=norm or ADD_KEYWORDS.norm))
    warnings = (f"Warning: {warning}" for warning in data.warnings)
    return "".join(map(_escaped, text)), (*data.notes, *warnings)


def _proposals(rules: list[DataRule]) -> str:
    lines = [(it.target is None, f"{it.line}  # holds in {it.support}") for it in rules]
    return proposals_text(
        [line for is_relation, line in lines if is_relation],
        [line for is_relation, line in lines if not is_relation],
    )


def _escaped(character: str) -> str:
    """Escape the direction marks and controls that TOML allows, and a terminal would obey."""
    return character if character.isprintable() or character == "\n" else f"\\U{ord(character):08X}"
