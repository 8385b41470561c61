"""A reader for Universal Binary JSON, in the subset that XGBoost writes."""

import io
import struct
from typing import Any

import numpy as np

_CONSTANTS = {b"Z": None, b"T": True, b"F": False}
_NUMBERS = {b"i": ">b", b"U": ">B", b"I": ">h", b"l": ">i", b"L": ">q", b"d": ">f", b"D": ">d"}


def parse_ubjson(content: bytes) -> Any:
    """The document, with typed lists as arrays. A damaged one raises an exception."""
    reader = _Reader(content)
    return reader.value(reader.take(1))


class _Reader(io.BytesIO):
    def take(self, count: int) -> bytes:
        if len(taken := self.read(count)) != count:
            raise ValueError("the document is cut short")
        return taken

    def value(self, marker: bytes) -> Any:
        if marker in _CONSTANTS:
            return _CONSTANTS[marker]
        if marker == b"S":
            return self._string(self.take(1))
        if marker == b"[":
            return self._list()
        if marker != b"{":
            return self._number(marker)
        members = {}
        while (marker := self.take(1)) != b"}":
            key = self._string(marker)
            members[key] = self.value(self.take(1))
        return members

    def _list(self) -> Any:
        marker = self.take(1)
        if marker == b"#":
            return [self.value(self.take(1)) for _ in range(self._number(self.take(1)))]
        if marker == b"$":
            kind, _ = np.dtype(_NUMBERS[self.take(1)]), self.take(1)
            return np.frombuffer(self.take(self._number(self.take(1)) * kind.itemsize), kind)
        items = []
        while marker != b"]":
            items.append(self.value(marker))
            marker = self.take(1)
        return items

    def _string(self, length_marker: bytes) -> str:
        return self.take(self._number(length_marker)).decode()

    def _number(self, marker: bytes) -> Any:
        layout = _NUMBERS[marker]
        return struct.unpack(layout, self.take(struct.calcsize(layout)))[0]
