"""What goes into a matcher and what comes out. Light to import: clients use it too."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Sample:
    """One file's bytes, and what the user said about them."""

    data: bytes
    dpi: int | None = None
    pick: int | None = None  # which of several faces, counted from the left, starting at 1
    kept: bool = False  # a crop that a matcher made earlier, and so passed its checks once


@dataclass(frozen=True)
class Extraction:
    template: bytes  # exactly `Matcher.template_bytes` long
    crop: bytes  # a compact file that any matcher of the modality takes as a kept sample
    quality: float  # 0 (barely usable) to 1
    doubt: str | None = None  # why it may have been misread. Such a probe never gives no_match.
