"""Data sets that need no file and no network."""

import numpy as np
import pandas as pd

from stockade._util.errors import InputError
from stockade.io.examples.payments import synthetic_payments
from stockade.io.examples.synthetic import synthetic_mail
from stockade.samples.dataset import Dataset

_MAILS = 2000
_SPAM_SHARE = 0.4
_MALICIOUS_DIGITS = (3, 8)


def example(name: str, seed: int = 0, time: str | None = None, group: str | None = None) -> Dataset:
    """The example called `mail`, `payments` or `digits`. The digits depend on no seed.

    The payments can be split by the `time` "date" and the `group` "customer".
    """
    match name.strip().casefold():
        case "mail" | "digits" if (time, group) != (None, None):
            raise InputError("only --example payments has columns for --time and --group")
        case "mail":
            return _mail(seed)
        case "payments":
            return _payments(seed, time, group)
        case "digits":
            return _digits()
    raise InputError(
        f"there is no example called {name!r}; --example takes mail, payments or digits"
    )


def _mail(seed: int) -> Dataset:
    is_spam = np.random.default_rng(seed).permutation(_MAILS) < _MAILS * _SPAM_SHARE
    return Dataset(
        samples=synthetic_mail(is_spam.tolist(), seed),
        is_malicious=is_spam,
        names=[f"synthetic mail {number}" for number in range(1, _MAILS + 1)],
        malicious_label="spam",
        benign_label="ham",
        notes=(f"These {_MAILS:,} mails are synthetic: they show the method, not real spam.",),
    )


def _payments(seed: int, time: str | None, group: str | None) -> Dataset:
    if time not in (None, "date") or group not in (None, "customer"):
        raise InputError("the synthetic payments take --time date and --group customer")
    table = synthetic_payments(seed)
    return Dataset(
        samples=table.drop(columns=["date", "customer", "is_fraud"]),
        is_malicious=table["is_fraud"].to_numpy() == 1,
        names=[f"synthetic payment {number}" for number in range(1, len(table) + 1)],
        malicious_label="fraud",
        benign_label="legitimate",
        notes=(
            f"These {len(table):,} payments are synthetic: they show the method, not real fraud.",
        ),
        times=pd.factorize(table[time], sort=True)[0] if time else None,
        groups=pd.factorize(table[group])[0] if group else None,
        split_columns=("date", "customer"),
    )


def _digits() -> Dataset:
    from sklearn.datasets import load_digits

    digits = load_digits()
    return Dataset(
        samples=pd.DataFrame(digits.data.astype(np.int64), columns=digits.feature_names),
        is_malicious=np.isin(digits.target, _MALICIOUS_DIGITS),
        names=[f"image {number} (digit {digit})" for number, digit in enumerate(digits.target, 1)],
        malicious_label="3 or 8",
        benign_label="other digit",
        notes=(
            "These are scikit-learn's handwritten digits, 8 by 8 pixels from 0 to 16. "
            "The digits 3 and 8 play the malicious class, and the other eight the benign.",
        ),
    )
