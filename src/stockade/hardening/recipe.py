"""How a model was hardened. The model keeps this, so that training it again can do the same."""

import json
from dataclasses import dataclass, replace
from typing import Any

from stockade._util.errors import InputError
from stockade.detectors.libraries import attach, attached
from stockade.hardening.options import HardeningOptions
from stockade.threat.model import ThreatModel
from stockade.threat.toml import threat_in

FORMAT = 1
_KEPT = "hardened_with_"
_NUMBERS = "max_loss", "max_features", "budget", "effort", "seed", "hide", "fpr"


@dataclass(frozen=True)
class Recipe:
    """The options of `harden`, and whether the chosen defence trains `on_evasions`."""

    options: HardeningOptions
    on_evasions: bool

    def keep_in(self, model: Any) -> None:
        record = {
            "format": FORMAT,
            "threat": self.options.threat.to_toml(),
            "on_evasions": self.on_evasions,
            "options": {name: getattr(self.options, name) for name in _NUMBERS},
        }
        attach(model, _KEPT, json.dumps(record, default=lambda it: it.item()).encode())

    @classmethod
    def kept_in(cls, model: Any) -> "Recipe | None":
        if (kept := attached(model, _KEPT)) is None:
            return None
        if (record := json.loads(kept))["format"] > FORMAT:
            raise InputError("a newer Stockade hardened this model; upgrade to train it again")
        plain = HardeningOptions(threat_in(record["threat"], ThreatModel))
        return cls(replace(plain, **record["options"]), record["on_evasions"])
