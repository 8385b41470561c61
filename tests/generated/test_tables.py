import re
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import assume, example, given, reject

from stockade import InputError, ThreatModel, evade
from stockade.attacks.verifier import REFUTED
from tests.generated.classifiers import CALIBRATED, flags
from tests.generated.enumeration import cheapest_passing, options_of
from tests.generated.tables import (
    AUDITED,
    Column,
    TableCase,
    data_of,
    fitted,
    packed,
    rule_of,
    table_cases,
)

pytestmark = pytest.mark.filterwarnings("ignore")
ENUMERATED_ROWS = 3


def check(case):
    if case.classifier == "isolation":
        case = replace(case, wrapper="none", malicious=-1 if case.malicious else 1)
    frame, y = data_of(case)
    audited, random = frame[:AUDITED], np.random.default_rng(case.seed)
    assume(not frame.isin([np.inf, -np.inf]).any(axis=None))
    try:
        model = fitted(case, packed(case, frame), y)
        flagged = flags(model, packed(case, audited), case.malicious, case.threshold)
    except Exception:
        reject()  # The library itself has no use for this pipeline.

    def judge(rows):
        return flags(model, packed(case, rows), case.malicious, case.threshold)

    rules = [rule_of(column) for column in case.columns]
    threat = ThreatModel(case.norm, columns=dict(enumerate(rules)))
    settings = case.malicious, case.threshold, case.budget
    try:
        found = evade(model, packed(case, audited), threat, *settings, effort=0.1)
    except InputError as error:
        # Vast numbers can leave a model, or one of its members, with no steady answer.
        assume(not re.search("NaN scores|at random", str(error)))
        raise

    # A calibration may fall, and vast numbers overflow. Any other view must pass its check.
    is_tame = case.wrapper not in CALIBRATED and all(
        it.unit < 1e18 and it.start < 1e9 for it in case.columns
    )
    # Behind an imputer, a gap among integer categories is read by the types of its neighbours.
    is_tame &= (case.container, case.encoder) != ("typed", "filled")
    assert found.doubt is None if is_tame else found.doubt != REFUTED
    assert ((found.cost > 0) == flagged).all()
    still_flagged = flags(model, found.samples, case.malicious, case.threshold)
    assert not still_flagged[np.isfinite(found.cost)].any()
    for row in np.argsort(-found.lower_bound, kind="stable")[:ENUMERATED_ROWS]:
        if found.lower_bound[row]:
            options = [
                options_of(
                    case, column, rule, audited[name], frame[name], audited[name][row], random
                )
                for name, column, rule in zip(frame, case.columns, rules, strict=True)
            ]
            cost, edit = cheapest_passing(judge, audited.iloc[row], options, case.norm)
            assert found.lower_bound[row] <= cost * (1 + 1e-6) + 1e-40, (
                audited.iloc[row].tolist(),
                edit,
            )
    return found


FAR_FROM_ZERO = Column("real", 1000), Column("real", 1000, 0.1), Column("whole", 1000, 0.1)


# A flat calibration hides the rounding of single precision.
@example(TableCase(0, FAR_FROM_ZERO, "sparse32", (), "filled", "logistic", "isotonic", "l1"))
# An isolation forest sends a gap to the right if it comes in a sparse matrix.
@example(TableCase(0, (Column("whole"),) * 2, "sparse", (), "ignore", "isolation"))
@given(table_cases())
def test_no_bound_exceeds_an_evasion_of_a_table(case):
    check(case)
