"""After deployment: noticing that a model is being evaded, and recovering."""

from stockade.monitoring.monitor import Monitor
from stockade.monitoring.recovery import Recovery, recover, worth_labelling

__all__ = ["Monitor", "Recovery", "recover", "worth_labelling"]
