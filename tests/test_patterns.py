import re
from pathlib import Path

import stockade
from stockade._util.patterns import possessive


def test_a_repeat_that_fails_halfway_gives_back_what_it_read():
    assert possessive("(?:ab?c)*+").match("aca")[0] == "ac"
    assert possessive(b"(?:ab?c)*+").match(b"aca")[0] == b"ac"


def test_no_possessive_group_is_compiled_directly():
    """Newer Pythons match one correctly, so no other test would show it."""
    sources = (path.read_text("utf-8") for path in Path(stockade.__file__).parent.rglob("*.py"))
    lines = (line for source in sources for line in source.splitlines())
    assert not [it for it in lines if re.search(r"re\.compile\(.*(?<!\(\?!\))\)\*\+", it)]
