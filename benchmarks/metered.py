"""Run a command, and print its exit status, CPU seconds and peak memory as JSON.

A child's peak starts at the size of its parent, so this parent imports next to nothing.
The first argument, unless empty, is a text at which a server is ready and can be stopped.
"""

import json
import os
import subprocess
import sys

ready, *command = sys.argv[1:]
child = subprocess.Popen(command, stdout=subprocess.PIPE if ready else subprocess.DEVNULL)
was_ready = bool(ready) and any(ready.encode() in line for line in child.stdout)
if was_ready:
    child.terminate()
_, status, usage = os.wait4(child.pid, 0)
peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
status = 0 if was_ready else os.waitstatus_to_exitcode(status)
print(json.dumps([status, usage.ru_utime + usage.ru_stime, peak]))
