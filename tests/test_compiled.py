import os
import subprocess
import sys

import pytest

SCRIPT = """
from stockade._util.compiled import compiled
print(compiled(lambda number: 2 * number)(21))
"""


@pytest.mark.parametrize("is_writable", [True, False])
def test_code_compiles_and_is_kept_only_where_it_can_be(tmp_path, is_writable):
    (tmp_path / "script.py").write_text(SCRIPT)
    if not is_writable:
        (tmp_path / "__pycache__").touch()  # Unlike a folder's mode, this keeps root out too.
    environment = {"HOME": os.devnull, "PYTHONPATH": os.pathsep.join(sys.path)}
    printed = subprocess.check_output([sys.executable, tmp_path / "script.py"], env=environment)
    assert printed.strip() == b"42"
    assert bool(list(tmp_path.rglob("*.nbc"))) == is_writable
