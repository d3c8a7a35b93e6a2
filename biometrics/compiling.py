"""How kernels are compiled and cached."""

import zlib
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, cast

from numba import njit

_HERE = Path(__file__).parent
_SOURCES = sorted(path for name in ("index", "matchers") for path in (_HERE / name).rglob("*.py"))
_STAMP = zlib.crc32(b"".join(path.read_bytes() for path in [_HERE / "simd.py", *_SOURCES]))
_jit: Any = partial(cast(Any, njit), error_model="numpy", no_cfunc_wrapper=True)

# For functions that only compiled code calls. Leaving out their wrappers saves compile time.
helper = _jit(no_cpython_wrapper=True)


def kernel(function: Callable[..., Any], fastmath: bool = False) -> Any:
    """Compile a function that Python calls, release the GIL in it, and cache it.

    numba's cache watches the function's own file alone. With a checksum of all kernels' sources in
    its name, one that is left from before an upgrade cannot read templates by an old layout. Where
    the package's folder is read-only, numba uses the user's cache folder.
    """
    function.__qualname__ += f"_{_STAMP:08x}"
    return _jit(nogil=True, cache=True, fastmath=fastmath)(function)


fast_kernel = partial(kernel, fastmath=True)
