"""`audit`: a detector's security curve, from labelled samples that it has not seen."""

from typing import Any

from stockade._util.errors import InputError
from stockade._util.interrupts import interruptible
from stockade.api.results import ReportableAudit
from stockade.detectors.input_spec import samples_for
from stockade.evaluation.auditor import Auditor
from stockade.evaluation.good_words.scenarios import default_scenarios, scenarios_of
from stockade.evaluation.limited.attacker import attacker_with
from stockade.samples.labels import malicious_or_all_but
from stockade.threat.model import ThreatModel


@interruptible()
def audit(
    model: Any,
    X: Any,
    y: Any,
    threat: ThreatModel | None = None,
    malicious: Any = None,
    fpr: float | None = None,
    threshold: float | None = None,
    budget: float = 50,
    knowledge: str = "perfect",
    random_state: int | None = 0,
    *,
    effort: float = 1.0,
    name: str | None = None,
    reference: Any = None,
    surrogate_samples: int = 500,
    surrogate_draws: int = 5,
    good_words: Any = None,
    tricks: bool = True,
    benign: Any = None,
) -> ReportableAudit:
    """Measure how detection falls as an attacker may change more.

    Parameters
    ----------
    model : fitted estimator, pipeline, search object or booster, or a function
        A function maps a batch of samples to labels, scores, or a column for each class.
    X : array, sparse matrix, data frame or list of texts
        Samples of both classes that the model was not trained on.
    y : array-like
        The class of each sample.
    threat : ThreatModel, optional
        What the attacker may change, and at what price. Limits that it leaves out are inferred
        from `X`.
    malicious : label, optional
        The class to detect. Needed unless the labels make it plain.
    fpr : float, optional
        Set the lowest threshold that keeps false positives on `X` at or under this rate.
    threshold : float, optional
        Scores above it are malicious. With neither, the model's own verdict counts.
    budget : float
        The largest cost examined.
    knowledge : {"perfect", "limited"}
        A limited attacker sees only verdicts on a sample of its own, and attacks a surrogate.
    random_state : int or None
        The seed of every random choice. With None, runs differ.
    effort : float
        Multiplies the work that a search may spend on each sample.
    name : str, optional
        What reports call the model.
    reference : like X, optional
        Infer limits from these samples, such as the whole data set, in place of `X`. The tricks
        also pad with some of those that the model passes.
    surrogate_samples, surrogate_draws : int
        How many rows of `X` a limited attacker trains on, and how often that is repeated.
    good_words : str, path or list, optional
        Also measure attackers who only add words to texts: any of "frequent", "indicative",
        "random", "first" and "best", files of words, and lists of words. By default none, but
        "random" and "indicative" for a `MultipleInstanceLR`.
    tricks : bool
        Whether to also try, on texts, the tricks that rewrite a whole message at no cost: padding,
        invisible characters, look-alikes, spacing and hidden HTML.
    benign : label or list of labels, optional
        In place of `malicious`: every other class is malicious, however many there are.

    Returns
    -------
    ReportableAudit
        The curve (`budgets`, `detection_rate`, `certified_rate`), its summaries such as `hardness`,
        each sample's `evasions`, and the `tricks`. Print it, or use `plot`, `to_html` or `to_json`.

    Examples
    --------
    >>> def score(X):
    ...     return X @ [3, 2, -4] - 1.5
    >>> result = audit(score, [[1, 1, 0], [0, 0, 1]], ["spam", "ham"], threshold=0, budget=2)
    >>> result.budgets, result.detection_rate
    (array([0, 1, 2]), array([1., 0., 0.]))
    """
    if not isinstance(tricks, bool):
        raise InputError(f"tricks must be True or False, not {tricks!r}")
    attacker = attacker_with(knowledge, samples=surrogate_samples, draws=surrogate_draws)
    scenarios = default_scenarios([model]) if good_words is None else scenarios_of(good_words)
    X = samples_for(model, X)
    settings = threat, budget, effort, random_state, reference, attacker, scenarios
    auditor = Auditor(X, y, malicious_or_all_but(malicious, benign), *settings, tricks=tricks)
    return ReportableAudit.of(auditor.audit(model, name, threshold, fpr))
