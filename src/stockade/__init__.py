"""How many changes does it take to slip past a detector?"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from stockade.attacks.evade import evade
    from stockade.defenses.hardening import harden
    from stockade.errors import InputError
    from stockade.evaluation.attacked_data import draw_under_attack
    from stockade.evaluation.audit import audit
    from stockade.evaluation.poisoning import poison
    from stockade.models.saving import load, save
    from stockade.monitoring.comparison import probe
    from stockade.monitoring.monitor import Monitor
    from stockade.parallel import workers
    from stockade.threat.model import ThreatModel

__all__ = [
    "InputError",
    "Monitor",
    "ThreatModel",
    "audit",
    "draw_under_attack",
    "evade",
    "harden",
    "load",
    "poison",
    "probe",
    "save",
    "workers",
]

# Exports load on first use, so that `stockade --help` does not wait for scikit-learn.
_HOMES = {
    "InputError": "stockade.errors",
    "Monitor": "stockade.monitoring.monitor",
    "ThreatModel": "stockade.threat.model",
    "audit": "stockade.evaluation.audit",
    "draw_under_attack": "stockade.evaluation.attacked_data",
    "evade": "stockade.attacks.evade",
    "harden": "stockade.defenses.hardening",
    "load": "stockade.models.saving",
    "poison": "stockade.evaluation.poisoning",
    "probe": "stockade.monitoring.comparison",
    "save": "stockade.models.saving",
    "workers": "stockade.parallel",
}


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("stockade")
    if name not in _HOMES:
        raise AttributeError(f"module 'stockade' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
