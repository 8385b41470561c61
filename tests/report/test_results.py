import pickle
import subprocess
import sys

import pytest
from matplotlib.figure import Figure

from stockade import harden
from tests.report.audits import of_costs


@pytest.fixture(scope="module")
def results():
    limited = of_costs([1, 2, 1, 2], knowledge="limited", surrogate_draws=1, budget=2)
    X = [[at % 2, at % 7, at % 11] for at in range(200)]
    return limited, harden(X, [row[0] for row in X], budget=2)


@pytest.mark.parametrize("is_pickled", [False, True])
def test_nested_results_present_themselves(results, is_pickled, tmp_path):
    limited, hardened = pickle.loads(pickle.dumps(results)) if is_pickled else results
    assert (str(limited), str(hardened)) == tuple(map(repr, results))
    assert hardened.kept_baseline
    for result in (limited, limited.perfect, hardened, hardened.before, hardened.after):
        result.to_json(tmp_path / "r.json")
        assert str(result).splitlines()[0] in (tmp_path / "r.json").read_text()
        assert result.plot(Figure().subplots()).lines
        assert "Hardness" in result._repr_html_()


def test_an_audit_loads_no_renderer():
    program = (
        "import sys, stockade; stockade.audit(lambda X: X[:, 0], [[1], [0]], [1, 0]);"
        "print({'stockade.report.sections', 'jinja2', 'matplotlib', 'skops'} & sys.modules.keys())"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"
