"""`harden`: a model that is harder to evade, from labelled samples."""

from typing import Any

from stockade._util.interrupts import interruptible
from stockade._util.options import seed_from
from stockade.api.results import ReportableHardening
from stockade.hardening.harden import harden_samples
from stockade.hardening.options import HardeningOptions
from stockade.monitoring.readiness import ready_to_watch
from stockade.samples.labels import malicious_or_all_but
from stockade.threat.model import ThreatModel, threat_or_default


@interruptible()
def harden(
    X: Any,
    y: Any,
    model: Any = None,
    threat: ThreatModel | None = None,
    malicious: Any = None,
    max_loss: float = 0.01,
    max_features: int | None = None,
    budget: float = 50,
    random_state: int | None = 0,
    *,
    fpr: float | None = None,
    hide: float | None = None,
    effort: float = 1.0,
    groups: Any = None,
    sample_weight: Any = None,
    benign: Any = None,
) -> ReportableHardening:
    """Train the model that is hardest to evade among those that detect nearly as much.

    A quarter of each class is held out. Defences are tuned and compared by cross-validation on the
    rest. The winner and the baseline are then audited on that quarter. If no defence helps, the
    baseline comes back. Check `is_worse` before you use the result.

    A model of texts is also defended against padding and the other tricks, and keeps the cleaning
    and tokenising of your `model`.

    Parameters
    ----------
    X : array, sparse matrix, data frame or list of texts
        Samples of both classes.
    y : array-like
        The class of each sample.
    model : estimator, pipeline, search object or booster, optional
        The baseline, at its own threshold. It is never changed; an unfitted one is cloned and
        trained. By default the baseline is logistic regression, tuned for clean detection.
    threat : ThreatModel, optional
        What the attacker may change, and at what price. Limits that it leaves out are inferred
        from `X`.
    malicious : label, optional
        The class to detect. Needed unless the labels make it plain.
    max_loss : float
        How much clean detection may be given up; 0.01 is one point.
    max_features : int, optional
        The most words or encoded columns that the model may use.
    budget : float
        The largest cost examined.
    random_state : int or None
        The seed of the split and of every other random choice. With None, runs differ.
    fpr : float, optional
        The false-positive rate to work at. By default that of `model`, or 1% without one.
    hide : float, optional
        Keep this share of the columns or words out of the model's answers, for `Monitor`.
    effort : float
        Multiplies the work that a search may spend on each sample.
    groups : array-like, optional
        Each sample's customer, campaign or the like. A group stays on one side of every split, and
        counts as one piece of evidence. A gap is a group of its own.
    sample_weight : array-like, optional
        How much each sample counts in training, thresholds, `trials` and losses. The audits
        `before` and `after` count each sample once. A sample of weight 0 is left out.
    benign : label or list of labels, optional
        In place of `malicious`: every other class is malicious, however many there are.
        The defences learn two classes: those, and the rest.

    Returns
    -------
    ReportableHardening
        The fitted `model`, the audits `before` and `after`, and every candidate in `trials`. Print
        it, or use `plot`, `to_html` or `to_json`.

    Examples
    --------
    One column gives the class away, and sixty others each tell a little.

    >>> import numpy as np
    >>> from scipy import sparse
    >>> y = np.arange(400) % 2
    >>> noise = np.random.default_rng(0).random((400, 61)) < [0, *[0.25] * 60]
    >>> hardened = harden(sparse.csr_array(y[:, None] ^ noise), y)
    >>> hardened.chosen.defence, hardened.after.hardness > hardened.before.hardness
    ('bounded weights', True)
    """
    threat, seed = threat_or_default(threat), seed_from(random_state)
    options = HardeningOptions(threat, max_loss, max_features, budget, effort, seed, hide, fpr)
    malicious = malicious_or_all_but(malicious, benign)
    hardened = harden_samples(X, y, malicious, model, options, groups, sample_weight)
    is_users = hardened.model is model
    return ReportableHardening.of(hardened if is_users else ready_to_watch(hardened, options))
