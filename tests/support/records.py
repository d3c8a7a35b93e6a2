"""Writers of ANSI/NIST transactions and ISO image records, field by field from the standards."""

import struct


def tagged(kind, fields, image=None, idc=0):
    """`fields` is a mapping or pairs. A value may be rows of items."""
    body = b""
    for tag, value in [(2, idc), *(fields.items() if isinstance(fields, dict) else fields)]:
        rows = value if isinstance(value, list) else [[value]]
        text = "\x1e".join("\x1f".join(map(str, row)) for row in rows)
        body += f"\x1d{kind}.{tag:03}:{text}".encode()
    body += (b"\x1d%d.999:" % kind + image if image else b"") + b"\x1c"
    start = b"%d.001:" % kind
    return kind, start + b"%08d" % (len(start) + 8 + len(body)) + body


def type_4(image, width, height, code, idc=0, compression=0):
    fields = 18 + len(image), idc, 0, code, *[255] * 5, 0, width, height, compression
    return 4, struct.pack(">IBB6BBHHB", *fields) + image


def transaction(*records):
    content = [[1, len(records)], *([kind, "00"] for kind, _ in records)]
    _, header = tagged(1, {3: content, 11: "19.69", 12: "19.69"}, idc="0400")
    return header + b"".join(data for _, data in records)


def finger_2005(views, size, dpi=(500, 500), units=1, depth=8, compression=0, ansi=False):
    """`views` are pairs of a finger's code and its image."""
    body = b"".join(
        struct.pack(">I5BHHx", 14 + len(image), code, 1, 1, 80, 0, *size) + image
        for code, image in views
    )
    fingers = len({code for code, _ in views})
    header = bytes(4 * ansi) + struct.pack(
        ">HHBB4HBB2x", 0, 31, fingers, units, 1000, 1000, *dpi, depth, compression
    )
    return b"FIR\x00010\0" + (14 + len(header) + len(body)).to_bytes(6) + header + body


def finger_2011(views, size, dpi=(500, 500), units=1, depth=8, compression=0, certified=True):
    body = b""
    for code, image in views:
        details = code, 0, units, 1000, 1000, *dpi, depth, compression, 0, *size, len(image)
        view = (b"\1" + b"c" * 3) * certified + struct.pack(">3B4H3BHHI", *details) + image
        body += _view_of_2011(view + b"\0\3\0\x08note")
    header = struct.pack(">IH?B", 16 + len(body), len(views), certified, len(views))
    return b"FIR\x00020\0" + header + body


def face_2005(images):
    views = [struct.pack(">H", 2) + bytes(14) + b"p" * 16 + bytes(12) + image for image in images]
    body = b"".join(struct.pack(">I", 4 + len(view)) + view for view in views)
    return b"FAC\x00010\0" + struct.pack(">IH", 14 + len(body), len(images)) + body


def face_2011(images):
    details = struct.pack(">H", 2) + bytes(15) + b"p" * 16 + bytes(11)
    body = b"".join(_view_of_2011(details + struct.pack(">I", len(one)) + one) for one in images)
    return b"FAC\x00030\0" + struct.pack(">IH3x", 17 + len(body), len(images)) + body


def _view_of_2011(rest):
    start = b"d" * 9 + bytes(5) + b"\2" + b"q" * 10  # its date, its sensor and two qualities
    return struct.pack(">I", 4 + len(start) + len(rest)) + start + rest
