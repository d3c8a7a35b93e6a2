"""How the matcher's kernels are compiled."""

import zlib
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, cast

from numba import njit

_SHARED = ["descriptors", "lanes", "pairing", "settings", "spectrum", "template", "warping"]
_STAMP = zlib.crc32(b"".join(Path(__file__).with_name(f"{n}.py").read_bytes() for n in _SHARED))
_jit: Any = partial(cast(Any, njit), error_model="numpy", no_cfunc_wrapper=True)

# For functions that only compiled code calls. Leaving out their wrappers saves compile time.
helper = _jit(no_cpython_wrapper=True)


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that Python calls, and cache it.

    numba's cache watches the function's own file alone. With the shared files' checksum in its
    name, a kernel left from before an upgrade cannot read templates by an old layout.
    """
    function.__qualname__ += f"_{_STAMP:08x}"
    return _jit(nogil=True, cache=True)(function)
