"""How kernels are compiled and cached."""

import os
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any, cast

from numba import config, njit

_jit: Any = partial(cast(Any, njit), error_model="numpy", no_cfunc_wrapper=True)

# For functions that only compiled code calls. Leaving out their wrappers saves compile time.
helper = _jit(no_cpython_wrapper=True)


def kernel(function: Callable[..., Any], fastmath: bool = False) -> Any:
    """Compile a function that Python calls, release the GIL in it, and cache it.

    numba's cache watches the function's own file alone. With a checksum of all that it may call in
    its name, one that is left from before an upgrade cannot read templates by an old layout.
    """
    folder = Path(function.__code__.co_filename).parent
    function.__qualname__ += f"_{_stamp(folder):08x}"
    compile = partial(_jit, nogil=True, fastmath=fastmath)
    settings: Any = config
    chosen = settings.CACHE_DIR  # numba reads it now, so other programs' kernels are not moved
    try:
        settings.CACHE_DIR = chosen or _cache_for(folder)
        return compile(cache=True)(function)
    except RuntimeError:  # no folder can be written, so each process compiles for itself
        return compile(cache=False)(function)
    finally:
        settings.CACHE_DIR = chosen


def _cache_for(folder: Path) -> str:
    """Beside the source, like bytecode, where that can be written. "" leaves it to numba."""
    own = os.environ.get("IDSIEVE_CACHE")
    bytecode = folder / "__pycache__"
    with suppress(OSError):
        bytecode.mkdir(exist_ok=True)
    writable = bytecode.is_dir() and os.access(bytecode, os.W_OK)
    return str(Path(own, "kernels")) if own and not writable else ""


@cache
def _stamp(folder: Path) -> int:
    """Compiled code calls only what lies in its own folder, or in this one."""
    sources = sorted({*folder.glob("*.py"), *Path(__file__).parent.glob("*.py")})
    return zlib.crc32(b"".join(path.read_bytes() for path in sources))


fast_kernel = partial(kernel, fastmath=True)
