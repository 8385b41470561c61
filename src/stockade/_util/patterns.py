"""Regular expressions that repeat a group possessively."""

import re
from typing import AnyStr

_REPEAT, _MENDED = ")*+", "|(?!))*+"


def possessive(pattern: AnyStr, flags: int = 0) -> re.Pattern[AnyStr]:
    """As `re.compile`, for a pattern with `(...)*+`.

    Before Python 3.11.5, as on Debian 12, a repeat that fails halfway keeps what it has read. A
    last alternative that never matches puts it back.
    """
    if isinstance(pattern, bytes):
        return re.compile(pattern.replace(_REPEAT.encode(), _MENDED.encode()), flags)
    return re.compile(pattern.replace(_REPEAT, _MENDED), flags)
