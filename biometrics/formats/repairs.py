"""Second tries at sound images that the decoders refuse for something beside their pixels."""

import re
import struct

from .signatures import image_format

PNG_CHUNKS = (b"IHDR", b"PLTE", b"tRNS", b"pHYs", b"eXIf", b"acTL", b"IDAT", b"IEND")
LOSSLESS_FRAME, SCAN, JFIF = 0xC3, 0xDA, 0xE0
JPEG_METADATA = (*range(0xE2, 0xEE), 0xEF, 0xFE)  # all but JFIF, EXIF and Adobe's colour transform


def repaired(data: bytes) -> bytes:
    """The same image, without what is never read."""
    repair = {"PNG": _png, "JPEG": _jpeg}.get(image_format(data) or "")
    return repair(data) if repair else data


def _png(data: bytes) -> bytes:
    """Pillow refuses text or a colour profile that is large, or whose checksum is wrong."""
    kept, at = bytearray(data[:8]), 8
    while at + 8 <= len(data):
        length, kind = struct.unpack_from(">I4s", data, at)
        if kind in PNG_CHUNKS:
            kept += data[at : at + length + 12]
        if not kind.isalpha():
            break
        at += length + 12
    return bytes(kept)


def _jpeg(data: bytes) -> bytes:
    segments, at = [], 2
    while at + 4 <= len(data) and data[at] == 0xFF and data[at + 1] != SCAN and at < 2**24:
        end = at + 2 + max(int.from_bytes(data[at + 2 : at + 4]), 2)
        if data[at + 1] not in JPEG_METADATA:
            segments.append(data[at:end])
        at = end
    frame = next((one for one in segments if one[1] == LOSSLESS_FRAME), None)
    if frame is None:
        return b"".join([data[:2], *segments, data[at:]])
    if frame[9:10] != b"\1":  # its colours are RGB, where JFIF would promise YCbCr
        segments = [one for one in segments if one[1] != JFIF]
    # NIST's lossless encoder numbers its Huffman tables from 0x10, and the standard from 0.
    whole = b"".join([data[:2], *segments, data[at:]])
    table = rb"(?<=\xff\xc4..)[\x10-\x13]"
    return re.sub(table, lambda found: bytes([found[0][0] - 0x10]), whole, flags=re.S)
