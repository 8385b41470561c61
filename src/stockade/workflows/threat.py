"""`stockade threat`: a threat file to edit."""

from stockade.data.dataset import Dataset
from stockade.threat.describe import spelled_out
from stockade.threat.model import ThreatModel
from stockade.threat.tables import table_of


def suggest_threat(data: Dataset, norm: str) -> ThreatModel:
    names = getattr(data.samples, "columns", ())
    is_text = {column: name in data.text_columns for column, name in enumerate(names)}
    return spelled_out(table_of(data.samples, is_text), ThreatModel(norm))
