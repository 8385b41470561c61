"""The former home of `respelled`."""

from stockade.detectors.libraries.categories import respelled

__all__ = ["respelled"]
