"""Reads the big-endian fields of a binary record in order."""

import struct

from ..errors import BadSampleError


class Cursor:
    def __init__(self, data: bytes, offset: int, damaged: str) -> None:
        """`damaged` is the message for a read past the end."""
        self._data, self.offset, self._damaged = data, offset, damaged

    def take(self, count: int) -> bytes:
        start, self.offset = self.offset, self.offset + count
        if count < 0 or self.offset > len(self._data):
            raise BadSampleError(self._damaged)
        return self._data[start : self.offset]

    def fields(self, layout: str) -> tuple[int, ...]:
        return struct.unpack(">" + layout, self.take(struct.calcsize(">" + layout)))

    def skip_list(self, count_layout: str, item_bytes: int) -> None:
        """Unchecked until the next read: last extensions, NIST's too, overstate their length."""
        (count,) = self.fields(count_layout)
        self.offset += count * item_bytes
