"""How coarsely a column's numbers were written down."""

from dataclasses import dataclass

import numpy as np

from stockade._util.arrays import Floats

# Single precision, which is also as closely as any fraction is compared.
_PRECISION, _MOST_DIGITS = 2e-7, 7
_MOST_DECIMALS, _VALUES_READ = 12, 200
# Smaller whole numbers are counts, and larger ones may be rounded amounts.
_LEAST_AMOUNT = 100


@dataclass(frozen=True)
class Rounding:
    """Numbers have at most this many `decimals` and significant `digits`. None sets no limit."""

    decimals: int | None = None
    digits: int | None = None

    @classmethod
    def of(cls, values: Floats) -> "Rounding":
        sizes = abs(values[abs(values) > 0])
        if not (sizes % 1).any():
            return cls(0 if len(sizes) and np.median(sizes) >= _LEAST_AMOUNT else None)
        sizes = sizes[:_VALUES_READ]
        digits = _decimals(sizes / _magnitude(sizes)) + 1
        return cls(_decimals(sizes), min(digits, _MOST_DIGITS))

    @property
    def is_exact(self) -> bool:
        return self.decimals is None

    @property
    def is_unrounded(self) -> bool:
        """Whether the numbers have all the digits that a calculation leaves."""
        return self.digits == _MOST_DIGITS and (self.decimals or 0) > 4

    def error(self, values: Floats) -> Floats:
        """The most by which each number may differ from the one that it stands for."""
        error = np.full(len(values), 0 if self.decimals is None else 0.5 * 10.0**-self.decimals)
        if self.digits is None:
            return error
        last_digit = _magnitude(abs(values)) * 10.0 ** (1 - self.digits)
        return np.asarray(np.fmax(error, last_digit / 2) + _PRECISION * abs(values))


def _magnitude(sizes: Floats) -> Floats:
    with np.errstate(divide="ignore"):
        return np.asarray(10 ** np.floor(np.log10(sizes)))


def _decimals(sizes: Floats) -> int:
    scaled = sizes * 10.0 ** np.arange(_MOST_DECIMALS)[:, None]
    suffices = (abs(scaled - scaled.round()) <= _PRECISION * scaled).all(axis=1)
    return int(np.append(suffices, True).argmax())
