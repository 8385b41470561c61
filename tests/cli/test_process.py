"""What only shows in a process of its own, or when a run is cut off."""

import os
import subprocess
import sys
import warnings
from contextlib import suppress
from importlib.metadata import version

import pytest

COMMAND = [sys.executable, "-m", "stockade"]
QUICK = ["audit", "--example", "mail", "--limit", "100"]


@pytest.mark.parametrize("arguments", [["--help"], ["audit", "--help"], ["threat", "-h"]])
def test_help_imports_nothing_heavy(arguments):
    command = [sys.executable, "-X", "importtime", *COMMAND[1:], *arguments]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"sklearn", "pandas", "numpy", "matplotlib"}
    assert "Usage" in done.stdout


def test_version(run):
    assert run("--version").out == f"stockade {version('stockade')}\n"


def test_a_closed_pipe_is_quiet_and_is_no_failed_gate():
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*COMMAND, *QUICK], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (0, b"")


def test_a_terminal_gets_progress_on_standard_error():
    screen, terminal = pytest.importorskip("pty").openpty()
    environment = os.environ | {"TERM": "xterm"}
    with subprocess.Popen(
        [*COMMAND, *QUICK, "--json"], stdout=subprocess.PIPE, stderr=terminal, env=environment
    ) as process:
        os.close(terminal)
        shown = b""
        # Linux reports the end of a terminal's output as an error.
        with suppress(OSError):
            while chunk := os.read(screen, 4096):
                shown += chunk
        assert process.stdout.read().startswith(b'{\n  "format": 1')
    os.close(screen)
    assert b"Training" in shown


@pytest.mark.parametrize(
    ("ending", "status", "complaint"),
    [
        (KeyboardInterrupt(), 130, ""),
        (MemoryError(), 2, "stockade: out of memory; try fewer samples, with --limit\n"),
        (KeyError(7), 2, "stockade: unexpected KeyError: 7 (STOCKADE_DEBUG=1 shows where)\n"),
    ],
)
def test_a_noisy_run_that_is_cut_off(run, tmp_path, monkeypatch, ending, status, complaint):
    def noisy(job, plan):
        print("from Python")
        os.write(2, b"from native code")
        warnings.warn("did not converge", stacklevel=1)
        raise ending

    monkeypatch.setattr("stockade.workflows.audit.run_audit", noisy)
    done = run(*QUICK, "--out", "out")
    assert (done.status, done.out, done.err) == (status, "", complaint)
    assert not list(tmp_path.iterdir())


def test_a_traceback_does_not_pass_for_a_failed_gate(run, monkeypatch):
    monkeypatch.setenv("STOCKADE_DEBUG", "1")
    monkeypatch.setattr("stockade.workflows.audit.run_audit", lambda job, plan: {}[7])
    done = run(*QUICK)
    assert done.status == 2
    assert "Traceback" in done.err
