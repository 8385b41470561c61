"""The defences that `harden` tries, one in each file.

To add one, write a function of the search and the `CandidateInputs`, and list it here. It calls
`search.try_candidate` for each choice of settings, or not at all if the data does not suit it.
"""

from collections.abc import Callable

from stockade.hardening.candidates import (
    adversarial_selection,
    bounded_weights,
    monotone,
    multiple_instances,
    presence,
    retraining,
    security_filter,
)
from stockade.hardening.candidates.inputs import CandidateInputs
from stockade.hardening.search import CandidateSearch

# Of two equally good candidates the earlier wins: the user's kind of model, and then a linear one.
DEFENCES: list[Callable[[CandidateSearch, CandidateInputs], None]] = [
    retraining.try_on_users_model,
    monotone.try_on_users_model,
    bounded_weights.try_bounded_weights,
    security_filter.try_security_filter,
    adversarial_selection.try_adversarial_selection,
    presence.try_presence,
    multiple_instances.try_multiple_instances,
    retraining.try_on_boosting,
    monotone.try_on_boosting,
]
