"""Sets HiGHS up for many small programs."""

import highspy


def quiet_highs(**options: float) -> highspy.Highs:
    """A silent solver on one thread, without the presolve that would cost more than it saves."""
    highs = highspy.Highs()  # type: ignore[no-untyped-call]
    highs.setOptionValue("presolve", "off")
    for name, value in {"output_flag": False, "threads": 1, **options}.items():
        highs.setOptionValue(name, value)
    return highs
