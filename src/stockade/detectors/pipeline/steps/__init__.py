"""The kinds of transformer that a proof can see through. A new kind is a file, and a line here."""

from stockade.detectors.pipeline.steps.base import StepKind
from stockade.detectors.pipeline.steps.bins import Bins, Splines
from stockade.detectors.pipeline.steps.branches import Branches
from stockade.detectors.pipeline.steps.elementwise import Binarizers, Functions, RisingCurves
from stockade.detectors.pipeline.steps.encoders import CategoryEncoders, Encoders
from stockade.detectors.pipeline.steps.imputers import Imputers
from stockade.detectors.pipeline.steps.normalizers import Normalizers
from stockade.detectors.pipeline.steps.scalers import Scalers
from stockade.detectors.pipeline.steps.selectors import Selectors
from stockade.detectors.pipeline.steps.supplied import StandIns
from stockade.detectors.pipeline.steps.vectorizers import IdfWeights, Vectorizers

# The first that matches a step is used, or else `Tabulated`.
STEP_KINDS: list[StepKind] = [
    Branches(),
    Normalizers(),
    Vectorizers(),
    IdfWeights(),
    Encoders(),
    CategoryEncoders(),
    Imputers(),
    Selectors(),
    Scalers(),
    Binarizers(),
    Functions(),
    RisingCurves(),
    Bins(),
    Splines(),
    StandIns(),
]
