"""A supervised process's lines on standard output: that it lives, is ready, or why it ends.

They need neither the store nor Redis, so a full disk or a silent broker is not taken for a freeze.
"""

import os
from contextlib import suppress

from ..dispatch.keeper import Keeper

READY = "ready"

_pipes: list[int] = []


def start() -> None:
    """Call it first. What the process and its children print is dropped from then on."""
    _pipes.append(os.dup(1))
    os.set_blocking(1, False)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    say("")
    Keeper(0.5).always(lambda: say(""))


def say(line: str) -> None:
    """Does nothing in a process that is not supervised."""
    for pipe in _pipes:
        with suppress(OSError):  # the supervisor was killed
            os.write(pipe, f"{line}\n".encode(errors="replace"))
