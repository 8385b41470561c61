from pathlib import Path

import pytest
import skops.io

from stockade.storage.trust import TRUSTED_TYPES
from tests.released.models import check

FILES = sorted(Path(__file__).parent.glob("*/scikit-learn-*/*.skops"))


@pytest.mark.parametrize("path", FILES, ids=lambda it: f"{it.parent.name}/{it.stem}")
def test_a_released_model_gives_the_same_answers(path):
    check(path)


def test_the_released_models_hold_all_twelve_of_our_names():
    newest = Path(__file__).parent.glob("0.1.0/scikit-learn-1.9/*.skops")
    held = {name for path in newest for name in skops.io.get_untrusted_types(file=path)}
    ours = {name for name in held if name.startswith("stockade.")}
    assert len(ours) == 12
    assert ours <= TRUSTED_TYPES
