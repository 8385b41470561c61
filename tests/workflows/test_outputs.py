"""No output takes the place of an input."""

from pathlib import Path

import pytest

from stockade import InputError
from stockade.evaluation.good_words.scenarios import named_scenarios
from stockade.workflows.audit import AuditPlan
from stockade.workflows.inputs import DataSource
from stockade.workflows.job import Job
from stockade.workflows.outputs import check_outputs, produce

DATA, TAKEN = DataSource((Path("data.csv"),)), Path("out/result.json")


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("out").mkdir()
    Path("folder").mkdir()
    Path("data.csv").write_text("a,label")
    TAKEN.write_text("precious")
    Path("soft").symlink_to(TAKEN)
    Path("hard").hardlink_to(TAKEN)
    Path("folder/linked").symlink_to(tmp_path / "out")
    Path("folder/loop").symlink_to(tmp_path / "folder")


@pytest.mark.parametrize(
    "options",
    [
        {"model": TAKEN},
        {"model": Path("soft")},
        {"threat": Path("hard")},
        {"source": DataSource((TAKEN,))},
        {"source": DataSource(DATA.paths, test=(Path("folder"),))},
    ],
)
def test_an_input_is_refused_as_an_output_before_the_work(options):
    assert_protected(Job(**{"source": DATA, **options}))


def test_a_file_of_good_words_is_an_input():
    assert_protected((Job(DATA), AuditPlan(good_words=named_scenarios([f"random,{TAKEN}"]))))


def assert_protected(options):
    for out in ("out", "folder/linked", "new/../out"):
        with pytest.raises(InputError, match="read as input"):
            produce(lambda: pytest.fail("ran"), None, Path(out), [TAKEN.name], options)
    assert TAKEN.read_text() == "precious"


def test_earlier_outputs_beside_an_input_may_be_replaced():
    Path("out/data.csv").touch()
    job = Job(DataSource((Path("out/data.csv"),)), model=Path("missing"))
    check_outputs(Path("out"), ["result.json"], job)
    with pytest.raises(InputError, match="read as input"):
        check_outputs(Path("out"), ["data.csv"], job)
