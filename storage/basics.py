"""What the migrations share with the code that opens a store and runs them."""

from typing import Any, TypeAlias

Connection: TypeAlias = Any  # sqlcipher3 ships no types

PAGE_SIZE = 8192
