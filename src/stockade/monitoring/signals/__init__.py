"""The signs of evasion that a monitor can watch for, one in each file.

To add one, write a subclass of `Signal` and list it here.
"""

from stockade.monitoring.signals.base import Signal
from stockade.monitoring.signals.disagreement import Disagreement
from stockade.monitoring.signals.margin_density import MarginDensity

# A monitor watches the first that suits its model.
SIGNALS: list[type[Signal]] = [Disagreement, MarginDensity]
