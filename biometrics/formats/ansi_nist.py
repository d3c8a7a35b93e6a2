"""The fingers, slaps and the faces in an ANSI/NIST-ITL transaction (NIST SP 500-290)."""

import struct
from dataclasses import dataclass
from typing import Any

import nistitl

from ..errors import BadSampleError
from ..modalities import FINGER_CODES

TEXT_RECORDS = (1, 2, 98)  # the header, the descriptive text and signatures: no sample is lost
UNSUPPORTED = {
    7: "a user-defined image",
    8: "a signature",
    9: "a list of minutiae",
    13: "a latent print",
    15: "a whole palm",
    17: "an iris",
    18: "DNA",
    19: "a footprint",
}
TYPE_4_HEADER = struct.Struct(">x6sBHHB")  # finger codes, native resolution?, size, compression
TYPE_4_DPI = 500
UNUSED_CODE = 255
INCHES_PER_UNIT = {"1": 1.0, "2": 1 / 2.54}  # field 8 of an image record; 0 gives no scale


@dataclass(frozen=True)
class Capture:
    label: str  # such as "record 3 (type 14)"
    modality: str
    image: bytes  # a file that `decode_image` reads
    position: str | None = None
    dpi: int | None = None


@dataclass(frozen=True)
class Unusable:
    label: str
    reason: str


def read_transaction(data: bytes) -> list[Capture | Unusable]:
    """One item for each record that holds more than text, in the file's order."""
    message = nistitl.Message()
    try:
        message.parse(data)
    except Exception as error:  # on damage it raises KeyError, struct.error and more
        raise BadSampleError(
            "the ANSI/NIST file is damaged or cut short; export it again"
        ) from error
    items: list[Capture | Unusable] = []
    for number, record in enumerate(message, 1):
        if record.type in TEXT_RECORDS:
            continue
        label = f"record {number} (type {record.type})"
        try:
            items.append(_capture(label, record, message[0]))
        except BadSampleError as error:
            items.append(Unusable(label, str(error)))
        except (ValueError, TypeError, OverflowError, struct.error):
            items.append(Unusable(label, "the record is damaged; export the file again"))
    if not items:
        raise BadSampleError("the ANSI/NIST file holds no images; export it with its images")
    return items


def _capture(label: str, record: Any, header: Any) -> Capture:
    if record.type == 4:
        return _binary_finger(label, record.value, header)
    if record.type == 14:
        codes = _field(record, 13)
        position = _position([int(code) for code in (codes if type(codes) is list else [codes])])
        return Capture(label, "finger", _tagged_image(record), position, _tagged_dpi(record))
    if record.type == 10 and _field(record, 3) == "FACE":
        return Capture(label, "face", _tagged_image(record))
    if record.type == 10:
        raise _unsupported("a photo that is not of a face")
    raise _unsupported(UNSUPPORTED.get(record.type, "this type of record"))


def _binary_finger(label: str, body: bytes, header: Any) -> Capture:
    codes, native, width, height, compression = TYPE_4_HEADER.unpack_from(body)
    position = _position([code for code in codes if code != UNUSED_CODE])
    image = body[TYPE_4_HEADER.size :]
    if not compression:
        image = _raw_image(image, width, height)
    # Field 1.012 is the resolution as sent, and 1.011 as scanned, in pixels per mm.
    per_mm = float(_field(header, 12) or 0) or (float(_field(header, 11) or 0) if native else 0)
    dpi = round(per_mm * 25.4) if per_mm > 0 else None if native else TYPE_4_DPI
    return Capture(label, "finger", image, position, dpi)


def _position(codes: list[int]) -> str | None:
    """Several codes are guesses at one finger, which leaves it unknown."""
    for code in codes:
        if code not in FINGER_CODES:
            raise _unsupported(f"finger position {code}")
    return FINGER_CODES[codes[0]] if len(codes) == 1 else None


def _tagged_image(record: Any) -> bytes:
    image = _field(record, 999)
    if not image:
        raise BadSampleError("the record holds no image, as for a missing or bandaged finger")
    if _field(record, 11) == "NONE":
        return _raw_image(image, int(_field(record, 6)), int(_field(record, 7)))
    return bytes(image)


def _tagged_dpi(record: Any) -> int | None:
    inches = INCHES_PER_UNIT.get(_field(record, 8))
    if inches is None:
        return None
    across, down = (round(int(_field(record, tag)) / inches) for tag in (9, 10))
    if abs(across - down) > across / 50:
        raise _unsupported(f"a print of {across} by {down} dpi")
    return across if across > 0 else None


def _raw_image(pixels: bytes, width: int, height: int) -> bytes:
    """Uncompressed pixels as a PGM or PPM file."""
    magic = {width * height: b"P5", 3 * width * height: b"P6"}.get(len(pixels))
    if magic is None:
        raise _unsupported("an uncompressed image that is not 8-bit grey or RGB of its stated size")
    return b"%s %d %d 255\n" % (magic, width, height) + pixels


def _field(record: Any, tag: int) -> Any:
    field = record[tag]
    return "" if field is None else field.value


def _unsupported(what: str) -> BadSampleError:
    return BadSampleError(f"{what} is not supported; only fingers and faces are read")
