"""The software that a result depends on."""

import platform
from contextlib import suppress
from importlib import metadata

_PACKAGES = "stockade numpy scipy pandas scikit-learn lightgbm xgboost xgboost-cpu"


def versions() -> dict[str, str]:
    """The version of Python, and of each of those packages that is installed."""
    installed = {}
    for package in _PACKAGES.split():
        with suppress(metadata.PackageNotFoundError):
            installed[package] = metadata.version(package)
    return installed | {"python": platform.python_version()}
