"""`probe`: the designs, or the user's model, under attackers who see only verdicts."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

from stockade._util import parallel, progress
from stockade._util.errors import InputError
from stockade._util.interrupts import interruptible
from stockade.attacks.survey.survey import survey_steps
from stockade.detectors.pipeline.parts import flattened
from stockade.evaluation.labelling import Labels
from stockade.evaluation.result import DataSummary
from stockade.models.designs import DESIGNS
from stockade.probing.attackers import ATTACKERS
from stockade.probing.cubes import cube_for
from stockade.probing.findings import ProbedModel, ProbeResult
from stockade.probing.measures import Yardstick
from stockade.probing.plane import Plane
from stockade.probing.rounds import Arena, Samples, Timeline, simulate_rounds
from stockade.probing.runs import ProbingRun, ProbingSetup, dots_of
from stockade.probing.subjects import (
    Subject,
    as_arrays,
    design_subject,
    own_subject,
    unit_featuriser,
)
from stockade.samples.containers import as_container, count_of, take_rows
from stockade.samples.dataset import Dataset
from stockade.samples.splits import folds, split
from stockade.threat.containers.containers import container_of
from stockade.threat.describe import summarise
from stockade.threat.model import ThreatModel

Names = str | Sequence[str] | None

_ROUNDS, _ROUND_LENGTH = 2, 2000
_DATA_DOTS = 400
_UNSEEN = "The held-out samples must be unseen by the model, or the figures flatter it."


@dataclass(frozen=True)
class Plan:
    """What to probe, and with whom. Names are in a list, or joined by commas; None is all."""

    designs: Names = None
    attackers: Names = None
    repeats: int = 1
    threshold: float | None = None
    seed: int = 0

    def check(self, has_model: bool) -> None:
        _chosen(self.designs, DESIGNS, "--designs")
        _chosen(self.attackers, ATTACKERS, "--attackers")
        if not (isinstance(self.repeats, Integral) and self.repeats >= 1):
            raise InputError(f"--repeats must be 1 or more, not {self.repeats}")
        if has_model and self.designs is not None:
            raise InputError("give --model or --designs, not both")
        if not has_model and self.threshold is not None:
            raise InputError("--threshold needs --model; each design makes its own decision")


@interruptible()
def probe(
    X: Any,
    y: Any,
    model: Any = None,
    *,
    designs: Names = None,
    attackers: Names = None,
    repeats: int = 1,
    threat: ThreatModel | None = None,
    malicious: Any = None,
    threshold: float | None = None,
    random_state: int = 0,
) -> ProbeResult:
    """How easily is a detector evaded by trial and error, would we notice, and could we recover?

    Parameters
    ----------
    X, y
        Labelled samples, which `model` has not seen.
    model : fitted estimator, pipeline or booster, or a function, optional
        It may answer at random, or only with labels. Without it, the `designs` are trained.
    designs, attackers : list of str, optional
        All by default.
    repeats : int
        How often each attacker starts afresh.
    threat, malicious, threshold, random_state
        As for `audit`.
    """
    plan = Plan(designs, attackers, repeats, threshold, random_state)
    plan.check(has_model=model is not None)
    table = container_of(X := as_container(X))
    X = list(X) if getattr(X, "ndim", 2) == 1 else X
    labels = Labels.of(y, count := count_of(X), malicious)
    texts = () if isinstance(X, list) else tuple(table.name(column) for column in table.texts)
    whole = Dataset(X, labels.is_malicious, [""] * count, labels.malicious, labels.benign, texts)
    flagged = int(labels.is_malicious.sum())
    summary = DataSummary(count, flagged, count - flagged)
    return compare(whole, *split(whole, random_state), summary, threat, plan, model)


def compare(
    whole: Dataset,
    seen: Dataset,
    held_out: Dataset,
    summary: DataSummary,
    threat: ThreatModel | None,
    plan: Plan,
    model: Any = None,
    name: str | None = None,
) -> ProbeResult:
    """Limits are inferred from `whole`. The traffic is drawn from `held_out`."""
    as_given = whole.samples, threat
    if model is None:
        threat, (whole, seen, held_out) = as_arrays(threat, whole, seen, held_out)
    training, reference, traffic = _parts(seen, held_out, model is not None, plan.seed)
    if model is None:
        scaler = unit_featuriser(training.X, seen.text_columns).fit(training.X)
        subjects, notes = _designs(plan, scaler, training)
        steps = tuple(flattened([("features", scaler)]))
    else:
        labels = Labels(seen.malicious_label, seen.benign_label, training.y)
        name = name or getattr(model, "__name__", type(model).__name__)
        subject, doubts = own_subject(model, str(name), training.X, labels, plan.threshold)
        subjects, notes, steps = [subject], [*doubts, _UNSEEN], subject.detector.anatomy.steps

    cube = cube_for(whole.samples, whole.is_malicious, threat, steps)
    space, points = survey_steps(steps, *as_given)[1], cube.points(training.X)
    yardstick = Yardstick(cube, training.X, training.y, plan.seed)
    ground = ProbingSetup(
        Arena(training, reference, traffic, cube), yardstick, Plane(points), plan.seed
    )
    attackers = _chosen(plan.attackers, ATTACKERS, "--attackers")
    models, timelines = [], list[Timeline]()
    shared = ground, attackers, plan.repeats, model is None
    # A lone model leaves the workers to its repeats.
    examined = (
        parallel.each(_examined_with, shared, subjects)
        if len(subjects) > 1
        else (_examined(subject, *shared) for subject in subjects)
    )
    with progress.task("ProbeResult", len(subjects)) as advance:
        for probed, rounds in examined:
            models.append(probed)
            timelines += rounds
            advance(1)
    is_flat = cube.dimensions == space.table.width == 2
    return ProbeResult(
        tuple(models),
        replace(
            summary,
            trained_on=len(training.y) if model is None else 0,
            notes=(*held_out.notes, *notes),
        ),
        str(whole.malicious_label),
        str(whole.benign_label),
        {"training": len(training.y), "reference": count_of(reference), "traffic": len(traffic.y)},
        is_own_model=model is not None,
        threat=summarise(space),
        dimensions=cube.dimensions,
        axes=(str(space.table.name(0)), str(space.table.name(1))) if is_flat else None,
        background=dots_of(ground.plane, points, ~training.y, _DATA_DOTS),
        timelines=tuple(timelines),
        seed=plan.seed,
    )


def _parts(
    seen: Dataset, held_out: Dataset, is_own_model: bool, seed: int
) -> tuple[Samples, Any, Samples]:
    """The training samples, the monitor's reference and the traffic. No two share a sample."""
    training, traffic = (Samples(it.samples, it.is_malicious) for it in (seen, held_out))
    # Beside the user's test files, the rest may be what the user's model was trained on.
    if is_own_model and held_out.is_test is not None:
        rest, reference = folds(traffic.X, traffic.y, seed, 2)[0]
        return training, take_rows(traffic.X, reference), traffic.take(rest)
    rest, reference = folds(training.X, training.y, seed, 3)[0]
    return training.take(rest), take_rows(training.X, reference), traffic


def _designs(plan: Plan, scaler: Any, training: Samples) -> tuple[list[Subject], list[str]]:
    subjects, notes = [], []
    with progress.task("Training the designs"):
        for name in _chosen(plan.designs, DESIGNS, "--designs"):
            try:
                subjects.append(design_subject(name, scaler, training, plan.seed))
            except InputError as error:
                if plan.designs is not None:
                    raise InputError(f"the design {name} does not suit the data: {error}") from None
                notes.append(f"Left out the design {name}: {error}.")
    return subjects, notes


def _examined_with(shared: tuple[Any, ...], subject: Any) -> Any:
    return _examined(subject, *shared)


def _examined(
    subject: Subject, ground: ProbingSetup, attackers: list[str], repeats: int, is_design: bool
) -> tuple[ProbedModel, list[Timeline]]:
    probed = ProbingRun(subject, ground).against(attackers, repeats)
    if not (is_design and subject.name == "hidden"):
        return probed, []
    settings = ATTACKERS[attackers[0]], _ROUNDS, _ROUND_LENGTH, ground.seed
    return probed, list(simulate_rounds(subject.model, ground.arena, *settings))


def _chosen(names: Names, known: Collection[str], option: str) -> list[str]:
    if names is None:
        return list(known)
    listed = names.split(",") if isinstance(names, str) else names
    chosen = list(dict.fromkeys(name.strip().lower() for name in listed))
    for name in chosen or [""]:
        if name not in known:
            raise InputError(f"{option} knows {', '.join(known)}, not {name!r}")
    return chosen
