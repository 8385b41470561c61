"""Steps that run several branches and join their features."""

from typing import Any

import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import FeatureUnion

from stockade.detectors.pipeline.feature_map import Dependence, FeatureMap
from stockade.detectors.pipeline.parts import flattened
from stockade.detectors.pipeline.steps.base import StepFindings, StepKind
from stockade.models.column_subsets import selected_positions


class Branches(StepKind):
    classes = (ColumnTransformer, FeatureUnion)

    def takes(self, step: Any, inputs: FeatureMap) -> bool:
        """Each branch checks its own inputs. A frame may have more columns than in training."""
        return True

    def outputs(
        self, step: Any, inputs: FeatureMap | None, findings: StepFindings
    ) -> FeatureMap | None:
        if isinstance(step, FeatureUnion):
            branches = [(name, branch, slice(None)) for name, branch in step.transformer_list]
        else:
            branches = step.transformers_
        outputs = []
        for name, branch, selection in branches:
            selected = inputs.take(selected_by(step, selection, len(inputs))) if inputs else None
            if branch == "drop" or (selected is not None and not len(selected)):
                continue
            output = findings.follow(flattened([(name, branch)]), selected)
            weight = (step.transformer_weights or {}).get(name)
            if output is not None and weight is not None:
                output = output.scaled(weight) if weight >= 0 else output.at_least(Dependence.OTHER)
            outputs.append(output)
        known = [output for output in outputs if output is not None]
        return FeatureMap.joined(known) if known and len(known) == len(outputs) else None

    def visit(self, step: Any, findings: StepFindings) -> None:
        self.outputs(step, None, findings)


def selected_by(step: Any, selection: Any, width: int) -> Any:
    """The positions that a branch of `step` selects by name, position, slice or mask."""
    return selected_positions(selection, pd.Index(getattr(step, "feature_names_in_", range(width))))
