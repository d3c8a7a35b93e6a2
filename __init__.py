"""Who is this, and is this person already enrolled? Start with `Client`."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .workers.client import Client

__all__ = ["Client"]


def __getattr__(name: str) -> Any:
    """Every module's import passes through here, so the client loads only when it is asked for."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from .workers import client

    return getattr(client, name)
