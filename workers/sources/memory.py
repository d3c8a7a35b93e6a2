"""Samples as a program holds them: paths, bytes, open files, PIL images and arrays."""

import os
from collections.abc import Iterator, Mapping
from io import BytesIO
from pathlib import Path
from typing import Any, TypeAlias

from ...biometrics.errors import BadSampleError, SettingError
from ...biometrics.samples import Entry
from .reading import MAX_FILE_BYTES

# One sample, a list of them, or a mapping from positions to either.
Samples: TypeAlias = Any


def entries_of(
    subject: str, samples: Mapping[str, Samples], dpi: int | None, pick: int | None
) -> Iterator[Entry]:
    """`samples` is by modality. A sample with no file name is named after its trait."""
    for modality, given in samples.items():
        for position, own in given.items() if isinstance(given, Mapping) else [(None, given)]:
            listed = own if isinstance(own, list | tuple) else [] if own is None else [own]
            for number, sample in enumerate(listed, 1):
                if isinstance(sample, str | os.PathLike):
                    yield Entry(subject, Path(sample), modality, position, dpi, pick)
                    continue
                trait = f"{modality}:{position}" if position else modality
                name = f"{trait} {number}" if len(listed) > 1 else trait
                yield Entry(subject, name, modality, position, dpi, pick, data=_bytes(name, sample))


def raw_pixels(data: bytes, width: int) -> bytes:
    """A scanner's bare dump, one byte a pixel, as an image file."""
    from ...biometrics.formats.contents import raw_image

    if width < 1 or not data or len(data) % width:
        raise BadSampleError(f"{len(data):,} bytes are no whole number of rows {width} pixels wide")
    return raw_image(data, width, len(data) // width)


def _bytes(name: str, sample: Any) -> bytes:
    if isinstance(sample, bytes | bytearray | memoryview):
        return bytes(sample)
    try:
        if hasattr(sample, "read"):
            return bytes(memoryview(sample.read(MAX_FILE_BYTES + 1)))
        from PIL import Image, ImageOps

        if isinstance(sample, Image.Image):
            return _lossless(ImageOps.exif_transpose(sample))
        if hasattr(sample, "__array_interface__"):
            return _lossless(Image.fromarray(_as_pixels(sample)))
    except (TypeError, ValueError, OSError) as error:
        how = "open files as binary, and give arrays as rows of grey or 8-bit RGB pixels"
        raise BadSampleError(f"{name} cannot be read ({error}); {how}") from None
    kinds = "a path, bytes, an open file, a PIL image or an array"
    raise SettingError(f"{name} is a {type(sample).__name__}; give {kinds}")


def _as_pixels(array: Any) -> Any:
    import numpy as np

    pixels = np.squeeze(array)
    if pixels.ndim < 2:
        raise ValueError(f"its shape is {array.shape}")
    if pixels.dtype.kind == "f" and pixels.ndim == 3:
        pixels = np.rint(pixels * (255 if pixels.max() <= 1 else 1))
    fits = pixels.dtype.kind != "b" and pixels.min() >= 0 and pixels.max() <= 255
    whole = pixels.dtype.kind != "f" or pixels.ndim == 3
    return pixels.astype(np.uint8) if fits and whole else pixels


def _lossless(image: Any) -> bytes:
    """TIFF takes every one of Pillow's modes. Of the image's tags, only its resolution is kept."""
    file = BytesIO()
    resolution = {"dpi": image.info["dpi"]} if "dpi" in image.info else {}
    compression = "tiff_lzw" if image.width * image.height > 4 * 10**6 else "raw"
    image.save(file, "TIFF", compression=compression, **resolution)
    return file.getvalue()
