"""Multiple-instance logistic regression, which resists good words added to a text."""

from stockade.hardening.candidate import Candidate, trainer
from stockade.hardening.candidates.inputs import CandidateInputs
from stockade.hardening.search import CandidateSearch
from stockade.models.multiple_instance.estimator import MultipleInstanceLR
from stockade.samples.containers import are_texts

# It seldom beats the passages, so it gets one try.
_C = 1.0


def try_multiple_instances(search: CandidateSearch, inputs: CandidateInputs) -> None:
    if not are_texts(search.folds.data.samples):
        return
    fit = trainer(MultipleInstanceLR(C=_C, malicious=search.malicious))
    settings: dict[str, float | str] = {"split": "T", "C": _C}
    search.try_candidate(Candidate("multiple instances", settings, inputs.feature_set, fit))
