"""The fingers' splitter: a slap becomes single fingers, and a single print stays as it is."""

from dataclasses import replace

from ...errors import BadSampleError
from ...formats.images import decode_image, encode_image, image_size
from ...formats.signatures import is_record
from ...modalities import FINGER
from ...resolutions import DPI
from ...samples import Entry

# The longer side, in pixels at 500 dpi, up to which an image is not even looked at:
ONE_FINGER_SENSOR = 640  # if nothing is said of it,
ONE_FINGER_BOX = 1050  # and if it is given as one finger. A card's box for a thumb has 1,000.
MOST_FINGERS = 5


def split_slap(entry: Entry) -> list[Entry]:
    """No part has a slap's position, whatever the image turns out to show."""
    kind = entry.position if entry.position in FINGER.slaps else None
    whole = [replace(entry, position=None) if kind else entry]
    if is_record(entry.sample.data) or not (kind or _has_room_for_several(entry)):
        return whole

    from .fingertips import find_hand, has_gap
    from .hands import ROW_PARTING, cut_out, is_slap, positions
    from .skin import find_skin

    image = decode_image(entry.sample.data, "L")
    skin = find_skin(image.pixels, entry.dpi or image.dpi)
    if not skin or not (kind or has_gap(skin, ROW_PARTING)):
        return whole
    hand = find_hand(skin, 2 if kind == "thumbs" else 4)
    if not (kind or is_slap(hand)):
        return whole
    if len(hand.tips) > MOST_FINGERS:
        raise BadSampleError(
            f"the image holds {len(hand.tips)} fingers side by side; crop it to one hand's slap"
        )
    tag = image.dpi if skin.dpi is None else skin.dpi
    parts = [
        entry.cut(
            encode_image(cut_out(image.pixels, skin, hand.turn, tip), "TIFF", dpi=tag),
            f"finger {number}",
            position=position,
        )
        for number, (tip, position) in enumerate(
            zip(hand.tips, positions(hand, kind), strict=True), 1
        )
        if not tip.is_lower_segment
    ]
    return parts or whole


def _has_room_for_several(entry: Entry) -> bool:
    side = max(image_size(entry.sample.data)) * DPI / (entry.dpi or DPI)
    return side > (ONE_FINGER_BOX if entry.position else ONE_FINGER_SENSOR)
