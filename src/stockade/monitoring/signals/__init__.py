"""The signs of evasion that a monitor can watch for, one in each file.

To add one, write a subclass of `Signal` and list it here.
"""

from stockade.monitoring.signals.base import Signal
from stockade.monitoring.signals.disagreement import Disagreement
from stockade.monitoring.signals.margin_density import MarginDensity
from stockade.monitoring.signals.near_copies import NearCopies
from stockade.monitoring.signals.pile_up import PileUp
from stockade.monitoring.signals.second_model import SecondModel

# A monitor watches all that suit its model.
SIGNALS: list[type[Signal]] = [Disagreement, MarginDensity, SecondModel, PileUp, NearCopies]
