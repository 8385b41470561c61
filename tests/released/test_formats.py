import json
import shutil
from collections import defaultdict
from dataclasses import asdict, astuple
from pathlib import Path

import pytest

from stockade import ThreatModel
from stockade.workbench.store import Store
from tests.released import formats, samples

FIRST, SECOND = RELEASES = [Path(__file__).parent / it for it in ("0.1.0", "0.2.0")]
each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda it: it.name)


def stored(release, name):
    return json.loads((release / name).read_text())


def types_by_key(value, key="", found=None):
    """The JSON types other than null under each key, such as `.models[].name`."""
    found = defaultdict(set) if found is None else found
    found[key] |= {float if type(value) is int else type(value)} - {type(None)}
    if isinstance(value, dict):
        for name, inner in value.items():
            types_by_key(inner, f"{key}.{name}", found)
    elif isinstance(value, list):
        for inner in value:
            types_by_key(inner, f"{key}[]", found)
    return found


def assert_holds(today, released):
    """Today's record has all that the released one has, with the same values."""
    if isinstance(released, dict):
        for key, value in released.items():
            assert_holds(today[key], value)
    elif isinstance(released, list):
        for pair in zip(today, released, strict=True):
            assert_holds(*pair)
    else:
        assert today == pytest.approx(released)


@pytest.mark.parametrize("name", formats.RESULTS)
def test_a_result_keeps_every_key_with_its_type(name):
    released = defaultdict(set)
    for release in RELEASES:
        types_by_key(stored(release, f"result-{name}.json"), found=released)
    today = types_by_key(json.loads(formats.result_of(name)))
    # A list of notes may be empty today.
    lost = {
        key: (types, today.get(key))
        for key, types in released.items()
        if (not types <= today[key] if key in today else not key.endswith("[]"))
    }
    assert not lost


@each_release
def test_a_threat_file_with_every_key(release):
    assert ThreatModel.from_toml(release / "threat-every-key.toml") == formats.EVERY_KEY


def test_a_threat_file_with_every_kind_of_rule():
    assert ThreatModel.from_toml(SECOND / "threat-every-rule.toml") == formats.EVERY_RULE


def test_a_printed_threat_file_that_declares_nothing():
    threat = ThreatModel.from_toml(SECOND / "threat-printed.toml")
    assert threat.columns == {name: {} for name in samples.table(120)}


def test_a_threat_file_as_it_was_printed():
    threat, table = ThreatModel.from_toml(FIRST / "threat-printed.toml"), samples.table(120)
    rules = {name: threat.default | rule for name, rule in threat.columns.items()}
    assert sorted(rules.pop("country")["values"]) == ["de", "fr", "ös"]
    assert {name: (it["low"], it["high"], it.get("step", 0)) for name, it in rules.items()} == {
        name: (column.min(), column.max(), column.dtype.kind == "i")
        for name, column in table.drop(columns="country").items()
    }


@each_release
def test_a_selection_resumes_from_its_checkpoint(release, tmp_path):
    record = stored(release, "checkpoint.json")
    # A figure that no fit gives shows that the step was read, and not taken again.
    record["steps"][0][1] = 0.123
    (tmp_path / "steps.json").write_text(json.dumps(record))
    path = formats.selection(3, tmp_path / "steps.json").path_
    assert path[["column", "generalisation", "security"]][:2].to_numpy().tolist() == record["steps"]
    assert len(path) == 3


def test_a_monitor_goes_on_from_format_2(tmp_path):
    monitor = formats.new_monitor().resume(shutil.copy(SECOND / "monitor-state.json", tmp_path))
    assert monitor.update(formats.ATTACK)
    assert_holds(formats.findings(monitor), stored(SECOND, "monitor-findings.json"))


def test_a_monitor_goes_on_from_format_1(tmp_path):
    state = shutil.copy(FIRST / "monitor-state.json", tmp_path)
    monitor = formats.new_monitor().resume(state)
    monitor.save(state)
    monitor, released = formats.new_monitor().resume(state), stored(FIRST, "monitor-state.json")
    kept = ("alarm_at", "signal", "samples", "accepted", "progress", "false_alarm_rate", "horizon")
    assert_holds(json.loads(Path(state).read_text()), {key: released[key] for key in kept})
    assert [asdict(it) for it in monitor.suspects] == released["climb"]["suspects"]
    # The release went on to twice this evidence. The rate is now shared, so it rises more slowly.
    findings = stored(FIRST, "monitor-findings.json")
    assert monitor.evidence == pytest.approx(findings.pop("evidence") / 2)
    assert monitor.update(formats.ATTACK)
    assert_holds(formats.findings(monitor), findings)


@each_release
def test_a_workbench_database_keeps_its_messages_and_takes_more(release, tmp_path):
    store = Store(Path(shutil.copy(release / "workbench.db", tmp_path)))
    assert [astuple(it)[2:] for it in store.newest(10)] == formats.MESSAGES[::-1]
    assert store.add("tester", "one more", {}) == 4
