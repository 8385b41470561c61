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
from stockade.hardening.labelled import labelled_dataset
from stockade.models.designs import DESIGNS
from stockade.probing.attackers import ATTACKERS
from stockade.probing.environment import Environment, LabelledRows
from stockade.probing.measures import AttackMeter
from stockade.probing.result import ProbedModel, ProbeResult
from stockade.probing.rounds import Timeline, simulate_rounds
from stockade.probing.search_space import cube_for
from stockade.probing.simulation import ProbingSimulation
from stockade.probing.targets import (
    ProbeTarget,
    as_arrays,
    design_target,
    unit_featuriser,
    users_target,
)
from stockade.samples.containers import count_of, take_rows
from stockade.samples.dataset import Dataset
from stockade.samples.labels import malicious_or_all_but
from stockade.samples.splits import folds, split
from stockade.samples.summary import DataSummary
from stockade.threat.describe import summarise
from stockade.threat.model import ThreatModel

Names = str | Sequence[str] | None

_ROUNDS, _ROUND_LENGTH = 2, 2000
_UNSEEN = "The held-out samples must be unseen by the model, or the figures flatter it."


@dataclass(frozen=True)
class ProbeOptions:
    """The options of `probe`. Names are in a list, or joined by commas; None is all."""

    designs: Names = None
    attackers: Names = None
    repeats: int = 1
    threshold: float | None = None
    seed: int = 0

    def check(self, has_model: bool) -> None:
        """Refuse bad options, before any data is read."""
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
    benign: Any = None,
) -> ProbeResult:
    """Attack a detector by trial and error, and see whether that is noticed and can be mended.

    The attackers see only verdicts. Half of the samples train, a quarter calibrate a `Monitor`, and
    a quarter are the clean traffic. Finding no way in proves nothing: for proofs, use `audit`.

    Parameters
    ----------
    X : array, sparse matrix, data frame or list of texts
        Samples that `model` has not seen.
    y : array-like
        Their labels.
    model : fitted estimator, pipeline or booster, or a function, optional
        It may answer at random, or only with labels. Without it, the `designs` are trained.
    designs : list of str, optional
        Of "simple", "around-benign", "around-malicious", "ensemble", "randomised" and "hidden". By
        default all that suit the data.
    attackers : list of str, optional
        Of "anchor", "confident", "retrying" and "benign". By default all.
    repeats : int
        How often each attacker starts afresh.
    threat : ThreatModel, optional
        The limits that probes keep to, at any cost. Those that it leaves out are inferred from `X`.
    malicious : label, optional
        Needed unless the labels make it plain.
    threshold : float, optional
        Scores of `model` above it are flagged. By default its own verdicts count.
    random_state : int
        Seeds the split, the designs and the attackers.
    benign : label or list of labels, optional
        In place of `malicious`: every other class is malicious, however many there are.

    Returns
    -------
    ProbeResult
        For each model and attacker: the attack rate, the time to an alarm, and the recovery.

    Examples
    --------
    >>> import numpy as np
    >>> y = np.arange(400) % 2
    >>> X = np.random.default_rng(0).normal(y[:, None], 0.2, (400, 4))
    >>> result = probe(X, y, designs=["simple"], attackers=["anchor"])
    >>> result.models[0].outcomes[0].attack_rate > 0.8
    True
    """
    options = ProbeOptions(designs, attackers, repeats, threshold, random_state)
    options.check(has_model=model is not None)
    whole, summary = labelled_dataset(X, y, malicious_or_all_but(malicious, benign))
    return probe_split(whole, *split(whole, random_state), summary, threat, options, model)


def probe_split(
    whole: Dataset,
    seen: Dataset,
    held_out: Dataset,
    summary: DataSummary,
    threat: ThreatModel | None,
    options: ProbeOptions,
    model: Any = None,
    name: str | None = None,
) -> ProbeResult:
    """Probe on data that is split already. Limits come from `whole`, traffic from `held_out`."""
    as_given = whole.samples, threat
    if model is None:
        threat, (whole, seen, held_out) = as_arrays(threat, whole, seen, held_out)
    training, reference, traffic = _three_parts(seen, held_out, model is not None, options.seed)
    if model is None:
        scaler = unit_featuriser(training.X, seen.text_columns).fit(training.X)
        targets, notes = _trained_designs(options, scaler, training)
        steps = tuple(flattened([("features", scaler)]))
    else:
        labels = Labels(seen.malicious_label, seen.benign_label, training.y, seen.all_but)
        name = name or getattr(model, "__name__", type(model).__name__)
        target, doubts = users_target(model, str(name), training.X, labels, options.threshold)
        targets, notes, steps = [target], [*doubts, _UNSEEN], target.detector.parts.steps

    cube = cube_for(whole.samples, whole.is_malicious, threat, steps)
    space = survey_steps(steps, *as_given)[1]
    meter = AttackMeter(cube, training.X, training.y, options.seed)
    models, timelines = [], list[Timeline]()
    shared = Environment(training, reference, traffic, cube), meter, options, model is None
    # A lone model leaves the workers to its repeats.
    simulated = (
        parallel.each(_simulate, shared, targets)
        if len(targets) > 1
        else (_simulate(shared, target) for target in targets)
    )
    with progress.task("Probing", len(targets)) as advance:
        for probed, rounds in simulated:
            models.append(probed)
            timelines += rounds
            advance(1)
    is_flat = cube.dimensions == space.table.width == 2
    trained_on = len(training.y) if model is None else 0
    return ProbeResult(
        tuple(models),
        replace(summary, trained_on=trained_on, notes=(*held_out.notes, *notes)),
        str(whole.malicious_label),
        str(whole.benign_label),
        {"training": len(training.y), "reference": count_of(reference), "traffic": len(traffic.y)},
        is_own_model=model is not None,
        threat=summarise(space),
        dimensions=cube.dimensions,
        axes=(str(space.table.name(0)), str(space.table.name(1))) if is_flat else None,
        background=meter.background,
        timelines=tuple(timelines),
        seed=options.seed,
    )


def _three_parts(
    seen: Dataset, held_out: Dataset, is_own_model: bool, seed: int
) -> tuple[LabelledRows, Any, LabelledRows]:
    """The training samples, the monitor's reference and the traffic. No two share a sample."""
    training, traffic = (LabelledRows(it.samples, it.is_malicious) for it in (seen, held_out))
    # Beside the user's test files, the rest may be what the user's model was trained on.
    if is_own_model and held_out.is_test is not None:
        rest, reference = folds(traffic.X, traffic.y, seed, 2)[0]
        return training, take_rows(traffic.X, reference), traffic.take(rest)
    rest, reference = folds(training.X, training.y, seed, 3)[0]
    return training.take(rest), take_rows(training.X, reference), traffic


def _trained_designs(
    options: ProbeOptions, scaler: Any, training: LabelledRows
) -> tuple[list[ProbeTarget], list[str]]:
    targets, notes = [], []
    with progress.task("Training the designs"):
        for name in _chosen(options.designs, DESIGNS, "--designs"):
            try:
                targets.append(design_target(name, scaler, training, options.seed))
            except InputError as error:
                if options.designs is not None:
                    raise InputError(f"the design {name} does not suit the data: {error}") from None
                notes.append(f"Left out the design {name}: {error}.")
    return targets, notes


def _simulate(
    shared: tuple[Environment, AttackMeter, ProbeOptions, bool], target: ProbeTarget
) -> tuple[ProbedModel, list[Timeline]]:
    environment, meter, options, is_design = shared
    attackers = _chosen(options.attackers, ATTACKERS, "--attackers")
    simulation = ProbingSimulation(target, environment, meter, options.seed)
    probed = simulation.against(attackers, options.repeats)
    if not (is_design and target.name == "hidden"):
        return probed, []
    settings = ATTACKERS[attackers[0]], _ROUNDS, _ROUND_LENGTH, options.seed
    return probed, list(simulate_rounds(target.model, environment, *settings))


def _chosen(names: Names, known: Collection[str], option: str) -> list[str]:
    if names is None:
        return list(known)
    listed = names.split(",") if isinstance(names, str) else names
    chosen = list(dict.fromkeys(name.strip().lower() for name in listed))
    for name in chosen or [""]:
        if name not in known:
            raise InputError(f"{option} knows {', '.join(known)}, not {name!r}")
    return chosen
