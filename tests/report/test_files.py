import errno
import json
from pathlib import Path

import pytest

from stockade import InputError
from stockade.report.audit_report import AuditReport
from stockade.report.files import output_names, write_outputs
from stockade.workflows.outputs import check_outputs
from tests.report.audits import of_costs


@pytest.fixture(scope="module")
def report():
    return AuditReport.of(
        of_costs([0, 1, 2, 2], threat={"columns": {1: {"direction": "fixed"}}}, budget=2)
    )


def contents(folder):
    return {path.name: path.read_text() for path in folder.iterdir()}


def test_json_is_strict_and_right(report, tmp_path):
    report.results[0].to_json(tmp_path / "r.json")
    record = json.loads((tmp_path / "r.json").read_text(), parse_constant=pytest.fail)
    (model,) = record["models"]
    assert record["format"] == 1
    assert [record["data"][key] for key in ("samples", "malicious", "benign")] == [5, 4, 1]
    assert model["budgets"] == [0, 1, 2]
    assert model["detection_rate"] == model["certified_rate"] == [0.75, 0.5, 0.5]
    assert model["hardness"] == model["certified_hardness"] == 1.25
    assert (model["threshold"], model["false_positive_rate"], model["unknown"]) == (0, 0, 0)
    assert model["status_counts"] == {"missed": 1, "evaded": 1, "safe": 2, "unknown": 0}
    assert [sample["cost"] for sample in model["samples"]] == [0, 1, None, None]
    assert model["levers"] == [{"name": "0", "action": "lower", "share": 1}]


def test_new_folders_arrive_complete(report, tmp_path):
    folder = tmp_path / "a" / "b"
    check_outputs(folder, output_names(), None)
    assert not list(tmp_path.iterdir())
    write_outputs(report, folder)
    assert sorted(contents(folder)) == ["report.html", "result.json"]
    (tmp_path / "ordinary").mkdir()
    assert (tmp_path / "a").stat().st_mode == (tmp_path / "ordinary").stat().st_mode


def test_other_files_in_the_folder_stay(report, tmp_path):
    for name in ("notes.txt", "report.html"):
        (tmp_path / name).write_text("earlier")
    write_outputs(report, tmp_path)
    earlier = {name: text == "earlier" for name, text in contents(tmp_path).items()}
    assert earlier == {"notes.txt": True, "report.html": False, "result.json": False}


@pytest.mark.parametrize("earlier", [{}, {"report.html": "old", "result.json": "older"}])
@pytest.mark.parametrize("step", ["open", "replace"])
def test_a_failure_on_the_second_file_changes_nothing(report, tmp_path, monkeypatch, step, earlier):
    for name, text in earlier.items():
        (tmp_path / name).write_text(text)
    real, calls = getattr(Path, step), []

    def failing(path, *arguments, **options):
        calls.extend([path] * path.is_relative_to(tmp_path))
        if len(calls) == 2 and calls[-1] is path:
            raise OSError(errno.ENOSPC, "No space left on device")
        return real(path, *arguments, **options)

    monkeypatch.setattr(Path, step, failing)
    with pytest.raises(InputError, match="No space left"):
        write_outputs(report, tmp_path)
    monkeypatch.undo()
    assert contents(tmp_path) == earlier


@pytest.mark.parametrize("out", ["file", "file/below", "taken"])
def test_unwritable_places_are_refused(tmp_path, out):
    (tmp_path / "file").touch()
    (tmp_path / "taken" / "result.json").mkdir(parents=True)
    with pytest.raises(InputError, match="cannot write"):
        check_outputs(tmp_path / out, output_names(), None)
