"""`stockade audit --poison`: the defenders whose training data is poisoned."""

from dataclasses import replace
from typing import Any

from stockade._util.errors import InputError
from stockade.detectors.detector import Detector, classes_of
from stockade.evaluation.good_words.curves import WordCorpus
from stockade.evaluation.labelling import Labels, ask
from stockade.evaluation.poisoning.curves import PoisoningCurve, cloning, poisoning_curves
from stockade.evaluation.training import Trained, train
from stockade.hardening.candidates.baseline import trainable
from stockade.samples.dataset import Dataset
from stockade.workflows.job import Job


def mail_of(data: Dataset) -> WordCorpus:
    return WordCorpus(data.samples, data.is_malicious)


def poison_recipes(
    job: Job, models: list[Trained], seen: Dataset, held_out: Dataset
) -> tuple[PoisoningCurve, ...]:
    def detectors(trained: list[Trained]) -> dict[str, Detector]:
        return {it.name: Detector(it.model, True, it.threshold) for it in trained}

    def defender(mail: WordCorpus) -> dict[str, Detector]:
        data = replace(seen, samples=mail.samples, is_malicious=mail.is_malicious)
        return detectors(train(data, [it.name for it in models], job.seed))

    clean = detectors(models)
    return poisoning_curves(defender, mail_of(seen), mail_of(held_out), job.seed, clean=clean)


def poison_copies(job: Job, model: Any, name: str, whole: Dataset) -> tuple[PoisoningCurve, ...]:
    """The user's model says how to train, and the user's data is split to train on."""
    try:
        estimator = trainable(model)
    except InputError:
        raise InputError(
            "--poison trains copies of the model, and this one is frozen or does not say how it "
            "was trained; give a scikit-learn estimator or a LightGBM file, or use --train"
        ) from None
    seen, held_out = job.split(whole)
    labels = Labels(seen.malicious_label, seen.benign_label, seen.is_malicious)
    first, second = classes_of(model) or (0, 1)
    is_second = ask(model, seen.samples, labels)[0].sign > 0
    defender = cloning(estimator, name, (first, second) if is_second else (second, first), job.seed)
    return poisoning_curves(defender, mail_of(seen), mail_of(held_out), job.seed)
