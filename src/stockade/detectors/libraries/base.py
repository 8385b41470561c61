"""What an adapter says about its model library."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import pandas as pd

from stockade._util.arrays import Floats
from stockade.detectors.class_forest import ClassForest
from stockade.detectors.forest import Forest

# Both are keyed by the position of the model's feature.
Categories = dict[int, list[Any]]
Cells = dict[int, pd.Series]


class Library(ABC):
    """All that is particular to one library. The defaults suit one with nothing special to say.

    Attributes
    ----------
    distributions
        The names under which pip installs it. A result records their versions.
    trusted_types
        By module, what a saved model may hold without the user's word for it, parted by spaces.
    sums_in_single_precision
        Whether its margins may round as single floats do, whatever the type of the samples.
    """

    distributions: tuple[str, ...]
    trusted_types: Mapping[str, str]
    sums_in_single_precision = False

    @abstractmethod
    def owns(self, model: Any) -> bool:
        """Whether this is one of the library's models."""

    @abstractmethod
    def forest(self, model: Any, for_probabilities: bool) -> Forest | None:
        """The model's trees, with a margin that rises with its second class, if they can be read.

        Where its raw scores are not the log-odds of its probabilities, the flag picks one.
        """

    def class_forest(self, model: Any) -> ClassForest | None:
        """The trees of a model of more than two classes, if they can be read."""
        return None

    def weights(self, model: Any) -> tuple[Floats, Floats] | None:
        """The weights and biases of a linear model that is not scikit-learn's.

        There is a row for each of many classes, or one for the second of two.
        """
        return None

    def name_of(self, model: Any) -> str:
        """What to call the model, or the setting of it, that has no proof."""
        return type(model).__name__

    def own_categories(self, model: Any) -> Categories:
        """By position, the known values of the columns that an estimator encodes by itself."""
        return {}

    def takes_infinity(self, model: Any) -> bool:
        """Whether the model tells an infinite number from a gap."""
        return False

    def decision_probability(self, model: Any) -> float:
        """The second class's probability at which `predict` changes its answer."""
        return 0.5

    def clonable(self, model: Any) -> Any:
        """The model, or else an untrained one like it whose clones train on samples alone."""
        return model

    def check_loaded(self, part: Any) -> None:  # noqa: B027
        """Refuse a damaged part of a model that came from a skops file."""

    def monotone_settings(self, model: Any, signs: list[int]) -> dict[str, Any] | None:
        """The parameters that make the score rise (1) or fall (-1) with each feature, if any."""
        return None

    def without_early_stop(self, model: Any) -> dict[str, Any]:
        """The parameters that let a copy train as many rounds, with no validation data."""
        return {}

    def training_sizes(self, part: Any) -> Iterator[float]:
        """The numbers, or weights, of training samples that this part of a model records."""
        return iter(())

    def attach(self, model: Any, name: str, record: bytes) -> None:
        """Keep a record in a fitted model, so that it is saved and copied with it."""
        setattr(model, name, record)

    def attached(self, model: Any, name: str) -> bytes | None:
        """What `attach` kept under this name."""
        return getattr(model, name, None)


class BoosterColumns(ABC):
    """The columns that a booster reads.

    `names` is None if it was trained without any. If it `joins_words`, an underscore in a name may
    stand for a space.
    """

    names: tuple[str, ...] | None
    width: int
    has_categories: bool
    joins_words = False

    @abstractmethod
    def listed(self) -> Categories:
        """The values of each feature that is, or may well be, of category type."""

    @abstractmethod
    def known(self) -> Categories:
        """Those of `listed` that are in no doubt."""

    @abstractmethod
    def typed(self, columns: Cells) -> Cells:
        """Those of the columns that need the category type, with it."""

    def check_named(self, columns: Cells) -> None:  # noqa: B027
        """Refuse typed columns that lack a category whose name the booster has lost."""


class BoosterLibrary(Library):
    """A library with a native model (a booster), its own files, and a scikit-learn wrapper.

    It is optional, so an adapter must not import it.

    Attributes
    ----------
    name, package
        Its name in messages, and in an `import`.
    booster_class, wrapper_class
        The booster's class, and the base of the wrappers, as the package exports them.
    file_start
        A pattern that the start of its model files matches.
    records_training
        Whether a booster says how it was trained, so that `wrapper_like` is a faithful copy.
    """

    name: str
    package: str
    booster_class: str
    wrapper_class: str
    file_start: bytes
    records_training = False

    @property
    def module(self) -> Any:
        """The package if it has been imported, as it has by whoever holds one of its models."""
        return sys.modules.get(self.package)

    def is_booster(self, model: Any) -> bool:
        return isinstance(model, getattr(self.module, self.booster_class, ()))

    def owns(self, model: Any) -> bool:
        wrapper = getattr(self.module, self.wrapper_class, ())
        return self.is_booster(model) or isinstance(model, wrapper)

    def monotone_settings(self, model: Any, signs: list[int]) -> dict[str, Any] | None:
        # A user's subclass may train on other features than it is given.
        is_own_class = type(model).__module__.partition(".")[0] == self.package
        return {"monotone_constraints": tuple(signs)} if is_own_class else None

    @abstractmethod
    def booster_in(self, model: Any) -> Any:
        """The booster that a fitted wrapper holds. Anything else is returned as it is."""

    @abstractmethod
    def read_file(self, content: bytes) -> Any:
        """The booster in a model file. It is checked for damage before the library parses it."""

    @abstractmethod
    def check_stored(self, state: dict[str, Any], read_member: Callable[[str], bytes]) -> None:
        """Refuse a damaged booster in a skops file, given its attributes in the file's schema."""

    @abstractmethod
    def predictor(self, booster: Any) -> tuple[Callable[[Any], Any], bool]:
        """A function that scores samples, and whether it gives the second class's probability.

        For more than two classes it gives the probability of each.
        """

    def class_count(self, booster: Any) -> int:
        """How many classes it tells apart. Any single score tells two."""
        return 2

    @abstractmethod
    def columns(self, booster: Any) -> BoosterColumns:
        """The names and categories of the booster's input."""

    @abstractmethod
    def default_wrapper(self) -> Any:
        """An untrained classifier with default settings, as an attacker's surrogate."""

    def columns_of(self, model: Any) -> BoosterColumns | None:
        """The input of a booster or a fitted wrapper. None for anything else."""
        return self.columns(booster) if self.is_booster(booster := self.booster_in(model)) else None

    def wrapper_like(self, booster: Any) -> Any:
        """An untrained classifier with the booster's settings, as far as it records them."""
        return self.default_wrapper()
