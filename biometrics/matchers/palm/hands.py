"""The palm's splitter: a photo of a whole hand becomes its palm region, and a crop stays whole."""

import time

import numpy as np
from PIL import Image

from ...errors import BadSampleError, ModelError
from ...formats.images import decode_image, image_size
from ...samples import Entry
from ..model_files import present_file
from .crops import KEPT_SIDE, Crop, encode_region, is_from_photo
from .cutting import cut_palm
from .finding import find_hand
from .joints import MODELS, networks
from .region import STRONG_SHADING, Fault
from .views import Photo

SMALLEST_PHOTO = 160  # pixels on the longer side; below it no hand's palm is large enough
PHOTO_SIDE = 1600
CAMERA_SHAPE = 1.2  # cameras give 4:3 or longer, and crops are about square
MANY_COLOURS = 0.2  # the spread of log ratios between channels; skin alone has under 0.15
RETRY_SECONDS = 60

_failed_download = -np.inf, ""  # when, and why: a folder of photos must not wait for each one


def split_hand(entry: Entry) -> list[Entry]:
    data = entry.sample.data
    if is_from_photo(data) or max(image_size(data)) < SMALLEST_PHOTO:
        return [entry]
    image = Image.fromarray(decode_image(data, "RGB", PHOTO_SIDE).pixels)
    grey = image.convert("L")
    grey.thumbnail((KEPT_SIDE, KEPT_SIDE), Image.Resampling.LANCZOS)  # as the matcher would see it
    crop = Crop(np.asarray(grey))
    fault = crop.fault()
    if fault in (Fault.SMALL, Fault.BLANK):
        return [entry]
    if not fault:
        # A hand on a ground of its own shade can pass for skin. Crops never cause a download.
        oblong = max(image.size) > CAMERA_SHAPE * min(image.size)
        colourful = _colour_spread(image) > MANY_COLOURS
        strong = crop.texture.shading > STRONG_SHADING * crop.texture.level
        at_hand = all(map(present_file, MODELS))
        if not ((oblong and colourful) or (at_hand and (oblong or colourful or strong))):
            return [entry]
    if missing := _missing_models():
        if fault:
            raise BadSampleError(
                f"not a palm region: {fault}. If it is a photo of a whole hand, {missing}",
                "missing_model",
            )
        return [entry]
    photo = Photo(image)
    hand = find_hand(photo, thorough=fault is not None or (oblong and colourful))
    if hand is None or (not fault and hand.size > 0.8 * min(image.size)):
        if fault:
            raise fault.error(", and no hand was found in it")
        return [entry]
    region, side = cut_palm(photo, hand, KEPT_SIDE)
    # Against a label, the picture is mirrored or the label is wrong, and nothing tells which.
    position = side if entry.position in (None, side) else None
    return [entry.cut(encode_region(region, from_photo=True), "palm", position=position)]


def _colour_spread(image: Image.Image) -> float:
    levels = np.log(np.asarray(image.reduce(max(image.size) // 32), np.float32) + 16)
    hues = np.diff(levels, axis=2).reshape(-1, 2)
    return float(np.quantile(np.linalg.norm(hues - np.median(hues, axis=0), axis=1), 0.9))


def _missing_models() -> str | None:
    """Why the networks cannot be had. That refuses one photo, and not the crops beside it."""
    global _failed_download
    when, why = _failed_download
    if time.monotonic() < when + RETRY_SECONDS and not all(map(present_file, MODELS)):
        return why
    try:
        networks()
    except ModelError as error:
        if error.code != "missing_model":
            raise
        _failed_download = time.monotonic(), str(error)
        return str(error)
    return None
