"""The defences that `harden` tries, one in each file.

To add one, write a function of the search and the `CandidateInputs`, and list it here. It calls
`search.try_candidate` for each choice of settings, or not at all if the data does not suit it.
"""

from collections.abc import Callable

from stockade.hardening.candidates.adversarial_selection import try_adversarial_selection
from stockade.hardening.candidates.bounded_weights import try_bounded_weights
from stockade.hardening.candidates.inputs import CandidateInputs
from stockade.hardening.candidates.monotone import try_constraints
from stockade.hardening.candidates.multiple_instances import try_multiple_instances
from stockade.hardening.candidates.passages import try_passages
from stockade.hardening.candidates.presence import try_presence
from stockade.hardening.candidates.retraining import try_retraining
from stockade.hardening.candidates.robust_boosting import plain_boosting, try_robust_boosting
from stockade.hardening.candidates.security_filter import try_security_filter
from stockade.hardening.search import CandidateSearch

# Of two equally good candidates the earlier wins: the user's kind of model, and then a linear one.
DEFENCES: list[Callable[[CandidateSearch, CandidateInputs], None]] = [
    lambda search, inputs: try_retraining(search, inputs.users_model),
    lambda search, inputs: try_constraints(search, inputs.users_model),
    try_bounded_weights,
    try_passages,
    try_security_filter,
    try_adversarial_selection,
    try_presence,
    try_multiple_instances,
    try_robust_boosting,
    lambda search, inputs: try_retraining(search, plain_boosting(search, inputs)),
    lambda search, inputs: try_constraints(search, inputs.boosting),
]
