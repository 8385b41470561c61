"""Multiple-instance logistic regression, as a scikit-learn classifier."""

import warnings
from collections.abc import Iterable
from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import expit
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted, validate_data

from stockade._util.arrays import Bools, Floats, Ints, one_thread, spread
from stockade._util.errors import InputError
from stockade.models.base import ProbabilisticClassifier, ScoringClassifier, two_classes
from stockade.models.multiple_instance.bags import (
    INSTANCE_NAMES,
    Bags,
    ListedBags,
    Split,
    SplitBags,
    WordKindBags,
    halves,
)
from stockade.models.multiple_instance.likelihood import BagLikelihood, log_odds, suspicion
from stockade.models.words import VOCABULARY, word_vectorizer
from stockade.samples.containers import are_texts
from stockade.samples.weights import class_wise_weights

# About how much one sample curves the objective, once most are fitted well.
_CURVATURE = 0.002


class MultipleInstanceLR(ScoringClassifier, ProbabilisticClassifier):
    """Logistic regression on the parts of a message, which is spam if any part is.

    Added good words land in one part, and leave the other as spammy as it was. An attacker who
    knows the split is not stopped, so audit the model. Its scores are log-odds.

    `X` is a list of texts, a matrix of words (for any split but H), or a list of ready-made bags,
    each a matrix with a row for each instance.

    Parameters
    ----------
    split : {"T", "H", "P", "S"}
        T makes one instance of the spammy and neutral words, and one of the hammy and neutral. H
        takes the two halves of the text. P projects the message on the mean spam and the mean ham,
        and S subtracts each from it.
    C : float
        The inverse of the ridge, as in `LogisticRegression`.
    neutral : (low, high)
        For split T, the range of p(word | spam) / (p(word | spam) + p(word | ham)) that is neutral.
    max_features : int, optional
        For texts, how many of the commonest words to know. A word is present or not.
    malicious : label, optional
        By default the label that is plainly malicious, or else the second class.
    tol : float
        Stop once no slope of the mean loss is steeper, as `LogisticRegression` does.
    max_iter : int
        The most steps that the solver takes.

    Attributes
    ----------
    coef_, intercept_ : ndarray
        Of the instances' model. A positive weight speaks for the malicious class.
    vectorizer_ : CountVectorizer
        What finds the words, if it was fitted on texts.
    instance_names_ : tuple of str
        What the two instances of the split are called.

    Examples
    --------
    >>> texts = ["cheap pills", "cheap watches", "meeting notes", "meeting agenda"] * 5
    >>> model = MultipleInstanceLR().fit(texts, ["spam", "spam", "ham", "ham"] * 5)
    >>> padded = "cheap pills meeting notes agenda"
    >>> model.predict([padded]).tolist(), model.instance_names_[model.culprits([padded])[0]]
    (['spam'], 'spammy and neutral words')
    >>> model.instance_probabilities([padded])[0].round()
    array([1., 0.])
    >>> model.instance_words(padded)
    (['cheap', 'pills'], ['meeting', 'notes', 'agenda'])
    """

    def __init__(
        self,
        split: str = "T",
        C: float = 1.0,
        *,
        neutral: tuple[float, float] = (0.35, 0.65),
        max_features: int | None = VOCABULARY,
        malicious: Any = None,
        tol: float = 1e-4,
        max_iter: int = 1000,
    ) -> None:
        self.split = split
        self.C = C
        self.neutral = neutral
        self.max_features = max_features
        self.malicious = malicious
        self.tol = tol
        self.max_iter = max_iter

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        self._check_parameters()
        for learnt in ("vectorizer_", "prototypes_", "masks_"):
            self.__dict__.pop(learnt, None)
        y = validate_data(self, y=y)
        if _are_bags(X):
            bags = self._listed(X, reset=True)
            features, count = bags.features, len(X)
        else:
            if are_texts(X):
                self.vectorizer_ = word_vectorizer(self.max_features)
                words = self.vectorizer_.fit_transform(X)
            features = self._checked(words if are_texts(X) else X, reset=True)
            count = features.shape[0]
        if count != len(y):
            raise InputError(f"there are {count} samples but {len(y)} labels")
        self.classes_, self.malicious_ = two_classes(y, self.malicious)
        is_malicious, weights = y == self.malicious_, class_wise_weights(sample_weight, y)
        if not _are_bags(X):
            self._learn_split(features, is_malicious, weights)
        by_kind = self.split == "T" and not _are_bags(X)
        training = WordKindBags(features, self.masks_) if by_kind else self._bags(X, features)
        self._maximise(training, features, is_malicious, weights)
        return self

    def decision_function(self, X: Any) -> Floats:
        odds = log_odds(suspicion(*self._margins(X)))
        return odds if self.malicious_ == self.classes_[1] else -odds

    def predict_proba(self, X: Any) -> Floats:
        return np.asarray(expit(self.decision_function(X)[:, None] * [-1, 1]))

    def instance_probabilities(self, X: Any) -> list[Floats]:
        """For each sample, the chance that each of its instances is malicious.

        Parameters
        ----------
        X : samples
            Like those that it was fitted on.

        Returns
        -------
        list of ndarray
        """
        return [expit(margins) for margins in self._margins_by_bag(X)]

    def culprits(self, X: Any) -> Ints:
        """For each sample, the position of its most malicious instance.

        Parameters
        ----------
        X : samples
            Like those that it was fitted on.

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        return np.array([margins.argmax() for margins in self._margins_by_bag(X)])

    def instance_words(self, text: str, vectorizer: Any = None) -> tuple[list[str], list[str]]:
        """The known words in each instance of a text. Under splits P and S both have them all.

        Parameters
        ----------
        text : str
            One message.
        vectorizer : CountVectorizer, optional
            For a model that was fitted on a matrix, what made that matrix.

        Returns
        -------
        first, second : list of str
        """
        if vectorizer is None:
            check_is_fitted(self, "vectorizer_", msg="only a model fitted on texts knows words")
            vectorizer = self.vectorizer_
        known, words = vectorizer.vocabulary_, vectorizer.build_analyzer()(text)
        parts = halves(words) if self.split == "H" else (words, words)
        first, second = (
            [word for word in dict.fromkeys(part) if word in known and mask[known[word]]]
            for part, mask in zip(parts, self.masks_, strict=True)
        )
        return first, second

    @property
    def instance_names_(self) -> tuple[str, str]:
        check_is_fitted(self, "masks_", msg="only the instances of a split have names")
        return INSTANCE_NAMES[self.split]

    def _margins(self, X: Any) -> tuple[Floats, Ints]:
        check_is_fitted(self)
        bags = self._bags(X)
        return bags.margins(self.coef_[0]) + self.intercept_[0], bags.owners

    def _margins_by_bag(self, X: Any) -> list[Floats]:
        margins, owners = self._margins(X)
        return np.split(margins, np.flatnonzero(np.diff(owners)) + 1)

    def _bags(self, X: Any, features: Any = None) -> Bags:
        if _are_bags(X):
            return self._listed(X, reset=False)
        if not hasattr(self, "masks_"):
            raise InputError("the model was fitted on ready-made bags, and takes only such bags")
        if are_texts(X) and not hasattr(self, "vectorizer_"):
            raise InputError("the model was fitted on a matrix, and knows no words")
        if self.split == "H":
            return self._halved(X)
        if features is None:
            features = self._checked(self.vectorizer_.transform(X) if are_texts(X) else X, False)
        return SplitBags(features, Split(self.split, self.prototypes_, self.masks_))

    def _halved(self, X: Any) -> ListedBags:
        if not are_texts(X):
            raise InputError("split H needs the order of the words; pass texts, or use split T")
        known, words_of = self.vectorizer_.vocabulary_, self.vectorizer_.build_analyzer()
        parts = [
            sorted({known[word] for word in half if word in known})
            for text in X
            for half in halves(words_of(text))
        ]
        rows, _ = spread(np.array([len(part) for part in parts]))
        cells = rows, np.array([column for part in parts for column in part], dtype=np.int64)
        features = sparse.csr_array((np.ones(len(rows)), cells), (len(parts), len(known)))
        return ListedBags(features, np.arange(len(parts)) // 2)

    def _listed(self, bags: Any, reset: bool) -> ListedBags:
        if any(np.ndim(bag) != 2 or not np.shape(bag)[0] for bag in bags):
            raise InputError("each bag must be a matrix with at least one row")
        stack = sparse.vstack if any(map(sparse.issparse, bags)) else np.vstack
        owners, _ = spread(np.array([np.shape(bag)[0] for bag in bags]))
        return ListedBags(self._checked(stack(list(bags)), reset), owners)

    def _checked(self, X: Any, reset: bool) -> Any:
        X = validate_data(self, X, accept_sparse="csr", dtype=np.float64, reset=reset)
        return sparse.csr_array(X) if sparse.issparse(X) else X

    def _learn_split(self, features: Any, is_malicious: Bools, weights: Floats) -> None:
        sides = np.array([is_malicious, ~is_malicious]) * weights
        sizes = sides.sum(axis=1, keepdims=True)
        self.prototypes_ = sides @ features / sizes
        # Smoothing by one message, shared out by size, makes an unseen word neutral.
        spam, ham = (sides @ (features != 0)) / sizes + 1 / sizes.sum()
        leaning, (low, high) = spam / (spam + ham), self.neutral
        self.masks_ = np.array([leaning >= low, leaning <= high]) | (self.split != "T")

    def _maximise(self, bags: Bags, features: Any, is_malicious: Bools, weights: Floats) -> None:
        objective = BagLikelihood(bags, is_malicious, self.C * weights)
        # Common words curve the objective far more than rare ones, so each gets its own unit.
        of_rows = weights if features.shape[0] == len(weights) else weights[bags.owners]
        squares = np.append(of_rows @ features**2, of_rows.sum())
        units = (1 + self.C * _CURVATURE * squares) ** -0.5
        flat = self.tol * self.C * weights.sum()

        def scaled(variables: Floats) -> tuple[float, Floats]:
            value, gradient = objective(variables * units)
            # The solver would judge the gradient in the changed units, and stops at none.
            return value, gradient * units * (np.abs(gradient).max() > flat)

        options = {"ftol": 1e-14, "gtol": 0, "maxiter": self.max_iter, "maxcor": 6}
        with one_thread():
            found = minimize(scaled, 0 * units, jac=True, method="L-BFGS-B", options=options)
        if found.nit >= self.max_iter:
            warnings.warn("raise max_iter, or lower C", ConvergenceWarning, stacklevel=3)
        best = found.x * units
        self.coef_, self.intercept_, self.n_iter_ = best[None, :-1], best[-1:], max(found.nit, 1)

    def _check_parameters(self) -> None:
        if self.split not in INSTANCE_NAMES:
            raise InputError(
                f"split must be one of {', '.join(INSTANCE_NAMES)}, not {self.split!r}"
            )
        if not 0 < self.C < np.inf:
            raise InputError(f"C must be a finite number above 0, not {self.C!r}")
        if not 0 <= self.neutral[0] <= self.neutral[1] <= 1:
            raise InputError(f"neutral must be a range within 0 and 1, not {self.neutral!r}")


def _are_bags(X: Any) -> bool:
    """Whether each sample is a matrix of instances."""
    is_table = len(getattr(X, "shape", ())) == 2 or not isinstance(X, Iterable)
    return not is_table and np.ndim(next(iter(X), 0)) == 2
