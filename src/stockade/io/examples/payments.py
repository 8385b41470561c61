"""Makes up a table of payments, for an example that works offline."""

from typing import Any

import numpy as np
import pandas as pd

from stockade._util.arrays import Bools

_CUSTOMERS = 1500
_FRAUD_SHARE = 0.15
_DAYS = 365
_TYPES = ("card", "transfer", "withdrawal", "direct_debit")
_COUNTRIES = ("de", "fr", "gb", "us")


def synthetic_payments(seed: int) -> pd.DataFrame:
    """About 6,000 payments in order of `date`, with their `customer` and the label `is_fraud`.

    Every row obeys these rules:

    - `balance_after == balance_before - amount`, which is never negative;
    - `amount_ratio == amount / usual_amount`;
    - `payments_last_day <= payments_last_week`;
    - `new_payee == 0 or type == 'transfer'`;
    - exactly one `country_` column is 1.

    A fraudster chooses the payment, but not the account's history: `usual_amount`,
    `account_age_days`, `past_chargebacks` and `linked_accounts`. Either part tells much of the
    fraud by itself.
    """
    random = np.random.default_rng(seed)
    customers = _customers(random)
    rows = customers.loc[customers.index.repeat(1 + random.poisson(3, _CUSTOMERS))]
    is_fraud = rows["is_fraud"].to_numpy()
    waited = random.uniform(0, 30, len(rows))
    seconds = ((rows["first_day"] + waited) * 86_400).round()
    table = pd.DataFrame(
        {
            "date": pd.Timestamp("2024-01-01") + pd.to_timedelta(seconds, unit="s"),
            "customer": [f"C{number:04}" for number in rows.index],
            **_payments(is_fraud, rows["usual_amount"].to_numpy(), random),
            "account_age_days": (rows["first_age"] + waited).astype(np.int64),
            **rows[["past_chargebacks", "linked_accounts"]],
            "is_fraud": is_fraud.astype(np.int64),
        }
    )
    return table.sort_values("date", kind="stable", ignore_index=True)


def _customers(random: np.random.Generator) -> pd.DataFrame:
    """Fraud comes from young accounts that share a phone or an address with others."""
    is_fraud = random.permutation(_CUSTOMERS) < _CUSTOMERS * _FRAUD_SHARE
    return pd.DataFrame(
        {
            "is_fraud": is_fraud,
            "first_day": random.uniform(0, _DAYS - 30, _CUSTOMERS),
            "usual_amount": random.lognormal(4, 0.5, _CUSTOMERS).round(2),
            "first_age": random.lognormal(np.where(is_fraud, 3.8, 6.6), 0.75),
            "past_chargebacks": random.poisson(np.where(is_fraud, 1.2, 0.1)),
            "linked_accounts": random.poisson(np.where(is_fraud, 2.5, 0.3)),
        }
    )


def _payments(is_fraud: Bools, usual: Any, random: np.random.Generator) -> dict[str, Any]:
    """Fraud is large, comes in bursts, and empties the account."""

    def one_of(values: tuple[str, ...], fraud: list[float], honest: list[float]) -> Any:
        return np.where(
            is_fraud, *(random.choice(values, len(usual), p=p) for p in (fraud, honest))
        )

    kind = one_of(_TYPES, [0.2, 0.55, 0.23, 0.02], [0.55, 0.2, 0.1, 0.15])
    country = one_of(_COUNTRIES, [0.25, 0.15, 0.25, 0.35], [0.5, 0.25, 0.15, 0.1])
    amount = (usual * random.lognormal(np.where(is_fraud, 2.1, -0.1), 0.4)).round(2)
    left = random.lognormal(np.where(is_fraud, 5, 7), 1).round(2)
    last_day = random.poisson(np.where(is_fraud, 5, 0.7))
    is_new = (kind == "transfer") & (random.random(len(usual)) < np.where(is_fraud, 0.85, 0.2))
    return {
        "type": kind,
        **{f"country_{it}": (country == it).astype(np.int64) for it in _COUNTRIES},
        "amount": amount,
        "usual_amount": usual,
        "amount_ratio": amount / usual,
        "balance_before": (left + amount).round(2),
        "balance_after": left,
        "payments_last_day": last_day,
        "payments_last_week": last_day + random.poisson(4, len(usual)),
        "new_payee": is_new.astype(np.int64),
    }
