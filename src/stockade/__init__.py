"""How many changes does it take to slip past a detector?"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from stockade._util.errors import InputError
    from stockade._util.parallel import workers
    from stockade.api.audit import audit
    from stockade.api.harden import harden
    from stockade.attacks.evade import evade
    from stockade.evaluation.poisoning.attacked_data import draw_under_attack
    from stockade.evaluation.poisoning.curves import poison
    from stockade.monitoring.monitor import Monitor
    from stockade.probing.probe import probe
    from stockade.storage.saving import load, save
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
    "InputError": "stockade._util.errors",
    "Monitor": "stockade.monitoring.monitor",
    "ThreatModel": "stockade.threat.model",
    "audit": "stockade.api.audit",
    "draw_under_attack": "stockade.evaluation.poisoning.attacked_data",
    "evade": "stockade.attacks.evade",
    "harden": "stockade.api.harden",
    "load": "stockade.storage.saving",
    "poison": "stockade.evaluation.poisoning.curves",
    "probe": "stockade.probing.probe",
    "save": "stockade.storage.saving",
    "workers": "stockade._util.parallel",
}


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("stockade")
    if name not in _HOMES:
        raise AttributeError(f"module 'stockade' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
