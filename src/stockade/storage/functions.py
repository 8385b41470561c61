"""Imports a scoring function that is named in place of a model file."""

import os
import sys
from importlib import import_module
from pathlib import Path
from typing import Any

from stockade._util.errors import InputError
from stockade.storage.saving import reason_for


def names_function(path: Path) -> bool:
    """Whether this is `package.module:function`. Importing runs code, so a file always wins."""
    module, _, name = str(path).partition(":")
    is_spelled_so = name.isidentifier() and all(map(str.isidentifier, module.split(".")))
    return is_spelled_so and not path.drive and not os.path.lexists(path)


def imported_function(path: Path) -> Any:
    """The function or model that `package.module:function` names, from the working directory on."""
    module_name, _, name = str(path).partition(":")
    if (folder := str(Path.cwd())) not in sys.path:
        sys.path.insert(0, folder)
    try:
        module = import_module(module_name)
    except (Exception, SystemExit) as error:
        raise InputError(_why_not(module_name, error)) from error
    if not hasattr(module, name):
        raise InputError(f"the module {module_name} has no {name}")
    return getattr(module, name)


def refuse_source_file(path: Path) -> None:
    """Say how a function is named, if this is `folder/module.py:function`."""
    source, _, name = str(path).rpartition(":")
    if source.endswith(".py") and Path(source).is_file() and not os.path.lexists(path):
        raise InputError(f"name a function by its module, as package.module:{name}, without .py")


def _why_not(module_name: str, error: Exception | SystemExit) -> str:
    if isinstance(error, SystemExit):
        return f'importing {module_name} ends the program; guard that with __name__ == "__main__"'
    missing = error.name if isinstance(error, ModuleNotFoundError) else None
    if f"{module_name}.".startswith(f"{missing}."):
        return f"no such file, and no module {missing} in this folder or among those installed"
    return f"importing {module_name} failed with {type(error).__name__}: {reason_for(error)}"
