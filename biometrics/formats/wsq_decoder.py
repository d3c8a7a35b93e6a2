"""WSQ, decoded in a child process.

The `wsq` package wraps NIST's C decoder, which keeps its tables in globals, holds the GIL, and
can crash on a damaged header. A bare interpreter starts in about 10 ms, and takes the crash.
"""

import struct
import subprocess
import sys
from pathlib import Path

import numpy as np

from ..arrays import Pixels
from ..errors import BadSampleError

TIMEOUT_SECONDS = 60
HEADER = struct.Struct("=iii")  # width, height, dpi
CHILD = f"""
import struct, sys
sys.path.append(sys.argv[1])
import _wsq
pixels, *header = _wsq.decompress(sys.stdin.buffer.read())
sys.stdout.buffer.write(struct.pack({HEADER.format!r}, *header) + pixels)
"""


def decode_wsq(data: bytes) -> tuple[Pixels, float | None]:
    """The pixels, (height, width), and the resolution in the file's comment if it has one."""
    import _wsq

    command = [sys.executable, "-I", "-S", "-c", CHILD, str(Path(_wsq.__file__).parent)]
    child = subprocess.run(command, input=data, capture_output=True, timeout=TIMEOUT_SECONDS)
    if child.returncode:
        raise BadSampleError("the WSQ image is damaged or cut short; copy or capture it again")
    width, height, dpi = HEADER.unpack_from(child.stdout)
    pixels = np.frombuffer(child.stdout, np.uint8, offset=HEADER.size).reshape(height, width)
    return pixels, float(dpi) if dpi > 0 else None
