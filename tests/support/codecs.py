"""Encoders for the image formats that Pillow cannot write, in their plainest form."""

import struct

import numpy as np
from scipy.ndimage import convolve1d

# The right halves of the 9-tap lowpass and 7-tap highpass filters in WSQ's specification.
LOWPASS = [0.852698679, 0.377402856, -0.110624404, -0.023849465, 0.037828456]
HIGHPASS = [0.788485616, -0.418092273, -0.040689418, 0.064538883]
FOUR = [None] * 4
SUBBANDS = [[[[FOUR, None, None, None], *[FOUR] * 3], [FOUR] * 4, [FOUR] * 4, None], *[FOUR] * 3]


def segment(marker, body):
    return struct.pack(">BBH", 0xFF, marker, len(body) + 2) + body


def stuffed(bits):
    """A text of 0 and 1 as coded data."""
    bits += "1" * (-len(bits) % 8)
    return int(bits, 2).to_bytes(len(bits) // 8).replace(b"\xff", b"\xff\0")


def wsq(pixels, dpi=500):
    """With bins one level wide, and a code of 9 bits for every symbol."""
    numbers = np.concatenate([band.ravel() for band in _split(pixels - 128.0, SUBBANDS)][:60])
    bits, run = [], 0
    for number in [*np.rint(numbers).astype(int).tolist(), None]:
        if number == 0 and run < 65535:
            run += 1
            continue
        if run:
            bits.append(f"{run - 1:09b}" if run <= 100 else _escaped(105, 106, run))
        run = int(number == 0)
        if number and abs(number) <= 73:
            bits.append(f"{number + 179:09b}")
        elif number:
            bits.append(_escaped(101 + (number < 0), 103 + (number < 0), abs(number)))
    taps = [struct.pack(">?BI", tap < 0, 9, round(abs(tap) * 1e9)) for tap in LOWPASS + HIGHPASS]
    one = struct.pack(">BH", 0, 1)
    return b"".join(
        [
            b"\xff\xa0",
            segment(0xA8, b"NIST_COM 2\nPPI %d" % dpi),
            segment(0xA4, bytes([9, 7]) + b"".join(taps)),
            segment(0xA5, struct.pack(">BH", 1, 5) + one * 128),
            segment(0xA2, struct.pack(">BBHHBH", 0, 255, *pixels.shape, 0, 128) + one + bytes(3)),
            segment(0xA6, bytes([0, *[0] * 8, 254, *[0] * 7, *range(1, 255)])),
            segment(0xA3, b"\0") + stuffed("".join(bits)),
            b"\xff\xa1",
        ]
    )


def _escaped(short, long, number):
    return f"{short - 1:09b}{number:08b}" if number < 256 else f"{long - 1:09b}{number:016b}"


def _split(band, tree, mirrored=(False, False)):
    if tree is None:
        yield band
        return
    for y, half in enumerate(_halves(band, mirrored[0])):
        for x, quarter in enumerate(_halves(half.T, mirrored[1])):
            yield from _split(quarter.T, tree[2 * y + x], (y, x))


def _halves(band, mirrored):
    low, high = (
        convolve1d(band, taps[:0:-1] + taps, axis=0, mode="mirror")[start::2]
        for start, taps in enumerate([LOWPASS, HIGHPASS])
    )
    return (high, low) if mirrored else (low, high)


def lossless_jpeg(pixels, first_table=0):
    """As NIST writes it: JFIF, then a table and a scan for each colour, predicted from the left."""
    planes = np.atleast_3d(pixels).astype(int).transpose(2, 0, 1)
    parts = b"".join(bytes([number, 0x11, 0]) for number in range(len(planes)))
    data = b"\xff\xd8" + segment(0xE0, b"JFIF\0\1\2\1" + struct.pack(">HH2x", 500, 500))
    data += segment(0xC3, struct.pack(">BHHB", 8, *pixels.shape[:2], len(planes)) + parts)
    for number, plane in enumerate(planes):
        guess = np.column_stack([[128, *plane[:-1, 0]], plane[:, :-1]])
        bits = []
        for step in (plane - guess).ravel().tolist():
            size = abs(step).bit_length()
            bits += f"{size:04b}", f"{(step - (step < 0)) % 2**size:0{size}b}"[:size]
        data += segment(0xC4, bytes([first_table + number, 0, 0, 0, 9, *[0] * 12, *range(9)]))
        data += segment(0xDA, bytes([1, number, number << 4, 1, 0, 0])) + stuffed("".join(bits))
    return data + b"\xff\xd9"
