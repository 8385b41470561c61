import pytest

from stockade import audit, evade
from stockade._util.errors import InputError
from stockade.detectors.detector import ScoringError
from stockade.filters import Command, base

SPAM = b"Subject: offer\n\ncheap pills\ncheap watches\nmore pills\n"
HAM = b"Subject: notes\n\nthe agenda\n"
COUNTER = "grep -c -E 'pills|watches'"


@pytest.fixture
def folders(tmp_path):
    for label, message in (("ham", HAM), ("spam", SPAM)):
        (tmp_path / label).mkdir()
        (tmp_path / label / "1.eml").write_bytes(message)
    return "ham", "spam"


def test_a_command_line_is_audited_and_a_long_run_announced(run, folders, monkeypatch):
    monkeypatch.setattr(base, "_LONG_SECONDS", 0)
    done = run("audit", *folders, "--filter", COUNTER, "--threshold", 0, "--budget", 3, "--json")
    (model,) = done.record["models"]
    assert (model["name"], model["detection_rate"]) == ("grep", [1, 1, 0, 0])
    assert "up to 380 queries to grep: about" in done.err


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("no-such-filter", "cannot run no-such-filter"),
        ("true", "must print one number"),
        ("echo nan", "not a finite number"),
        ("echo 1; touch made", "must print one number"),
        ("grep 'open", "not a command line"),
        (" ", "--filter needs"),
        ("/usr/bin/bogofilter -u -TT", "use --filter bogofilter"),
    ],
)
def test_bad_commands_are_refused(run, folders, tmp_path, line, reason):
    run("audit", *folders, "--filter", line, "--threshold", 0).assert_refused(reason)
    assert not (tmp_path / "made").exists()


def test_a_command_needs_a_threshold(run, folders):
    run("audit", *folders, "--filter", COUNTER).assert_refused("needs a threshold (--threshold")


def test_a_failure_on_an_edited_message_ends_the_audit():
    only_unedited = Command(["awk", "END { if (NR > 5) exit 70; print NR }"])
    with pytest.raises(InputError, match="exit status 70") as caught:
        audit(only_unedited, [SPAM, HAM], ["spam", "ham"], threshold=4)
    assert not isinstance(caught.value, ScoringError)


@pytest.mark.parametrize(("learns", "most_seen"), [(".", 2), ("agenda", 32)])
def test_a_command_that_learns_is_stopped(tmp_path, learns, most_seen):
    """Its score is the number of messages learnt: all of them, or only ham."""
    (memory := tmp_path / "memory").touch()
    learner = Command(["sh", "-c", f'wc -l < "$0"; grep -m 1 {learns} >> "$0"', memory])
    with pytest.raises(InputError, match="may be learning"):
        learner.judge([SPAM, HAM] * 100)
    assert 0 < len(memory.read_text().splitlines()) <= most_seen


def test_a_slow_command_is_an_error():
    with pytest.raises(InputError, match="no answer"):
        evade(Command(["sleep", "5"], timeout=0.1), [SPAM], threshold=0)


@pytest.mark.parametrize(
    ("line", "reason"), [("echo 0", "every message"), ("sh -c 'echo 0; exit 2'", "did not score")]
)
def test_a_command_that_fails_quietly_gives_no_verdict(run, folders, line, reason):
    run("audit", *folders, "--filter", line, "--threshold", 0.5).assert_refused(reason)


def test_words_reach_a_filter_as_they_are_written(tmp_path):
    picky = Command(["sh", "-c", "grep -q -E 'Aug lists[.]org|agenda' && echo 0 || echo 1"])
    (tmp_path / "words.txt").write_text("Aug,\r\nlists.org\r\n", encoding="utf-16")
    options = {"threshold": 0.5, "effort": 0.01, "good_words": tmp_path / "words.txt"}
    result = audit(picky, [SPAM, HAM], ["spam", "ham"], **options)
    assert result.good_words[0].detection_rate.tolist() == [1, 1, 0]
