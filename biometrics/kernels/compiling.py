"""How kernels are compiled and cached."""

import zlib
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any, cast

from numba import njit

_jit: Any = partial(cast(Any, njit), error_model="numpy", no_cfunc_wrapper=True)

# For functions that only compiled code calls. Leaving out their wrappers saves compile time.
helper = _jit(no_cpython_wrapper=True)


def kernel(function: Callable[..., Any], fastmath: bool = False) -> Any:
    """Compile a function that Python calls, release the GIL in it, and cache it.

    numba's cache watches the function's own file alone. With a checksum of all that it may call in
    its name, one that is left from before an upgrade cannot read templates by an old layout.
    """
    function.__qualname__ += f"_{_stamp(Path(function.__code__.co_filename).parent):08x}"
    return _jit(nogil=True, cache=True, fastmath=fastmath)(function)


@cache
def _stamp(folder: Path) -> int:
    """Compiled code calls only what lies in its own folder, or in this one."""
    sources = sorted({*folder.glob("*.py"), *Path(__file__).parent.glob("*.py")})
    return zlib.crc32(b"".join(path.read_bytes() for path in sources))


fast_kernel = partial(kernel, fastmath=True)
