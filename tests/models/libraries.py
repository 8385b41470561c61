from importlib import import_module

import pytest


def library(name):
    """LightGBM and XGBoost fail in their own ways where the OpenMP runtime is missing."""
    try:
        return import_module(name)
    except (ImportError, OSError, ValueError) as error:
        pytest.skip(f"{name} cannot be imported: {error}")
