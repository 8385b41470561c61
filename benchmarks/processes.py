"""What a whole Python process uses."""

import json
import os
import subprocess
import sys
from pathlib import Path

_ON_ONE_THREAD = {"OMP_NUM_THREADS": "1", "LOKY_MAX_CPU_COUNT": "1"}
_METERED = Path(__file__).with_name("metered.py")


def usage_of(*arguments, folder, until="", statuses=(0,)):
    """CPU seconds and peak megabytes of `python ARGUMENTS`, on one thread."""
    command = [sys.executable, *map(str, arguments)]
    printed = subprocess.check_output(
        # -P, or benchmarks beside the script would shadow modules of the same name.
        [sys.executable, "-P", _METERED, until, *command],
        cwd=folder,
        env=os.environ | _ON_ONE_THREAD | {"STOCKADE_PROGRESS_SECONDS": "never"},
    )
    status, seconds, peak = json.loads(printed)
    if status not in statuses:
        raise subprocess.CalledProcessError(status, command)
    return seconds, peak / 1e6
