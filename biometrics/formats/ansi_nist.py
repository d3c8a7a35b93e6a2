"""The fingers, slaps and faces in an ANSI/NIST-ITL transaction (NIST SP 500-290)."""

import struct

from ..errors import BadSampleError
from ..resolutions import DPI
from .contents import (
    PER_INCH,
    Capture,
    Unusable,
    finger_position,
    raw_image,
    resolution_of,
    unsupported,
)
from .minutiae_records import write_iso
from .nist_minutiae import read_type_9
from .nist_records import Record, read_records

TEXT_RECORDS = (1, 2, 98)  # the header, the descriptive text and signatures: no sample is lost
UNSUPPORTED = {
    7: "a user-defined image",
    8: "a signature",
    11: "a voice",
    13: "a latent print",
    15: "a scanned palm",
    17: "an iris",
    18: "DNA",
    19: "a footprint",
}
TYPE_4_HEADER = struct.Struct(">6x6sBHHB")  # finger codes, native resolution?, size, compression
UNUSED_CODE = 255


def read_transaction(data: bytes, dpi: int | None = None) -> list[Capture | Unusable]:
    """One item for each record that holds a sample. `dpi` is for minutiae that state none."""
    records = read_records(data)
    items: list[tuple[Record, Capture | Unusable]] = []
    for number, record in enumerate(records, 1):
        if record.type not in TEXT_RECORDS:
            items.append(
                (record, _item(f"record {number} (type {record.type})", record, records[0], dpi))
            )
    if not items:
        raise BadSampleError("the ANSI/NIST file holds no images; export it with its images")
    # Minutiae beside their own image would be the same impression twice, and the poorer.
    scanned = {one.idc for one, item in items if one.type in (4, 14) and isinstance(item, Capture)}
    return [item for one, item in items if one.type != 9 or one.idc not in scanned]


def _item(label: str, record: Record, header: Record, dpi: int | None) -> Capture | Unusable:
    try:
        return _capture(label, record, header, dpi)
    except BadSampleError as error:
        return Unusable(label, str(error), error.code)
    except (ValueError, IndexError, OverflowError, struct.error):
        return Unusable(label, "the record is damaged; export the file again")


def _capture(label: str, record: Record, header: Record, dpi: int | None) -> Capture:
    if record.type == 4:
        return _binary_finger(label, record.body, header)
    if record.type == 9:
        codes, minutiae = read_type_9(record, dpi)
        return Capture(label, "finger", write_iso(minutiae), finger_position(codes))
    if record.type == 14:
        position = finger_position([int(code) for row in record.rows(13) for code in row if code])
        across, down, units = (float(record.text(tag) or 0) for tag in (9, 10, 8))
        resolution = resolution_of(across, down, int(units))
        return Capture(label, "finger", _tagged_image(record), position, resolution)
    if record.type == 10 and record.text(3).upper() == "FACE":
        return Capture(label, "face", _tagged_image(record))
    if record.type == 10:
        raise unsupported("a photo that is not of a face")
    raise unsupported(UNSUPPORTED.get(record.type, "this type of record"))


def _binary_finger(label: str, body: bytes, header: Record) -> Capture:
    codes, native, width, height, compression = TYPE_4_HEADER.unpack_from(body)
    position = finger_position([code for code in codes if code != UNUSED_CODE])
    image = body[TYPE_4_HEADER.size :]
    if not compression:
        image = raw_image(image, width, height)
    # Field 1.012 is the resolution as sent, and 1.011 as scanned, in pixels per mm.
    sent, scanned = (float(header.text(tag).replace(",", ".") or 0) * 25.4 for tag in (12, 11))
    dpi = sent or (scanned if native else DPI)
    return Capture(label, "finger", image, position, resolution_of(dpi, dpi, PER_INCH))


def _tagged_image(record: Record) -> bytes:
    if not record.data:
        raise BadSampleError("the record holds no image, as for a missing or bandaged finger")
    if record.text(11).upper() in ("NONE", "0"):
        return raw_image(record.data, int(record.text(6)), int(record.text(7)))
    return record.data
