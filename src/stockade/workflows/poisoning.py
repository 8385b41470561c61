"""`stockade audit --poison`: the defenders whose training data is poisoned."""

from dataclasses import replace
from typing import Any

from stockade._util.errors import InputError
from stockade.detectors.detector import Detector, classes_of
from stockade.evaluation.labelling import Labels, judge_labelled
from stockade.evaluation.poisoning.curves import PoisoningCurve, cloning_defender, poisoning_curves
from stockade.evaluation.training import TrainedModel, train
from stockade.hardening.users_model.training_copies import trainable
from stockade.samples.dataset import Dataset
from stockade.workflows.job import Job


def poison_recipes(
    job: Job, models: list[TrainedModel], seen: Dataset, held_out: Dataset
) -> tuple[PoisoningCurve, ...]:
    """Poison the training data of the models that we trained."""

    def detectors(trained: list[TrainedModel]) -> dict[str, Detector]:
        return {it.name: Detector(it.model, True, it.threshold) for it in trained}

    def defender(poisoned: Dataset) -> dict[str, Detector]:
        return detectors(train(poisoned, [it.name for it in models], job.seed))

    # Poison has no time or group, so each point of a curve gets its threshold from plain folds.
    clean = None if seen.has_times_or_groups else detectors(models)
    plain = replace(seen, times=None, groups=None)
    return poisoning_curves(defender, plain, held_out, job.seed, clean=clean)


def poison_copies(job: Job, model: Any, name: str, whole: Dataset) -> tuple[PoisoningCurve, ...]:
    """Poison the training data of copies of the user's model, on a split of the data given."""
    try:
        estimator = trainable(model)
    except InputError:
        raise InputError(
            "--poison trains copies of the model, and this one is frozen or does not say how it "
            "was trained; give a scikit-learn estimator or a LightGBM file, or use --train"
        ) from None
    seen, held_out = job.split(whole)
    labels = Labels.in_dataset(seen)
    # Copies of a model of many classes learn two.
    first, second, *_ = classes_of(model) or (0, 1)
    is_second = judge_labelled(model, seen.samples, labels)[0].sign > 0
    classes = (first, second) if is_second else (second, first)
    defender = cloning_defender(estimator, name, classes, job.seed)
    return poisoning_curves(defender, seen, held_out, job.seed)
