"""The software that a result depends on."""

import platform
from contextlib import suppress
from importlib import metadata

from stockade.detectors.libraries import LIBRARIES

_PACKAGES = "stockade numpy scipy pandas".split()


def versions() -> dict[str, str]:
    """The version of Python, and of each of those packages that is installed."""
    installed = {}
    for package in (
        *_PACKAGES,
        *sorted(it for library in LIBRARIES for it in library.distributions),
    ):
        with suppress(metadata.PackageNotFoundError):
            installed[package] = metadata.version(package)
    return installed | {"python": platform.python_version()}
