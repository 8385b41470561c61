"""What a running rspamd's settings mean for an audit: does it learn, and when does it give up?

rspamd tells neither. Its administrator can add `rspamd_rule.lua`, which does; without that, only
what holds under any settings is assumed.
"""

import math
import re
from pathlib import Path
from typing import Any

from stockade._util.errors import InputError

RULE = Path(__file__).with_name("rspamd_rule.lua")
ADD_THE_RULE = f"append {RULE} to rspamd.local.lua in rspamd's settings folder, and restart it"

_FIRST_TO_LEARN = (3, 9)


def checked_time_limit(statistics: Any, groups: Any) -> float | None:
    """The `task_timeout`, if `/stat` and `/symbols` tell it. An rspamd that learns is refused."""
    symbols = {
        rule["symbol"]: rule.get("description", "")
        for group in (groups if isinstance(groups, list) else ())
        for rule in group.get("rules", ())
    }
    version = str(statistics.get("version")) if isinstance(statistics, dict) else ""
    numbers = re.match(r"(\d+)\.(\d+)", version)
    heeds_autolearn = not numbers or (int(numbers[1]), int(numbers[2])) >= _FIRST_TO_LEARN
    if (reported := symbols.get("STOCKADE_SETTINGS")) is None:
        if heeds_autolearn:
            raise InputError(
                "from version 3.9 on rspamd may learn from an audit's scans; remove autolearn from "
                f"classifier-bayes.conf and, to show that it is gone, {ADD_THE_RULE}"
            )
        if any(name.startswith("NEURAL") for name in symbols):
            raise InputError(
                "rspamd's neural module may learn from an audit's scans; leave allow_local off in "
                f"neural.conf and, to show that it is, {ADD_THE_RULE}"
            )
        return None

    # 3.9.0 learns even under `autolearn = false`.
    if heeds_autolearn and "autolearn=" in reported:
        raise InputError(
            "rspamd learns from what it scores, so an audit would teach it; "
            "remove autolearn from classifier-bayes.conf altogether, and restart it"
        )
    if re.search("allow_local=(?!false)", reported):
        raise InputError(
            "rspamd's neural module learns from local scans, so an audit would teach it; "
            "remove allow_local from neural.conf, and restart it"
        )
    # Each worker may have a limit of its own, and 0 is none.
    limits = [float(it) or math.inf for it in re.findall(r"task_timeout=([\d.]+)", reported)]
    return min(limits, default=None)
