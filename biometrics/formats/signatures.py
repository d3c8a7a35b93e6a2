"""Tells files apart by their first bytes. Light to import."""

import re
from dataclasses import dataclass

HEAD_BYTES = 4096  # enough for every test here
ZIP = b"PK\3\4"
IMAGES = {
    "JPEG": rb"\xff\xd8\xff",
    "PNG": rb"\x89PNG",
    "TIFF": rb"II[*+]\0|MM\0[*+]",
    "BMP": rb"BM.{12}[\x0c\x10\x28\x34\x38\x40\x6c\x7c]\0\0\0",
    "GIF": rb"GIF8[79]a",
    "PGM": rb"P[1-6]\s+(#[^\n]*\n\s*)*\d+\s+\d+\s",
    "WebP": rb"RIFF....WEBP",
    "HEIC": rb"....ftyp(he[iv][cxms]|m[is]f1)",
    "AVIF": rb"....ftypavi[fs]",
    "JPEG 2000": rb"\0\0\0\x0cjP  |\xff\x4f\xff\x51",
    "WSQ": rb"\xff\xa0\xff",
}
WHAT_IS_READ = (
    f"{', '.join(IMAGES)}, ISO 19794 finger and face records, ANSI 378 and 381, and ANSI/NIST files"
)


@dataclass(frozen=True)
class Kind:
    """A sound file that is not read."""

    pattern: bytes
    name: str
    remedy: str
    is_binary: bool = True


_AS_IMAGE = "save it as JPEG or PNG"
_DECODE = "decode it to the file that it holds"
_OTHER_KINDS = (
    Kind(rb"\s*%PDF-", "a PDF document", "export the page as an image"),
    Kind(rb"%!PS", "a PostScript document", "export the page as an image"),
    Kind(
        rb"PK\x03\x04.*(\[Content_Types\]\.xml|_rels/|docProps/|opendocument)"
        rb"|\xd0\xcf\x11\xe0|\{\\rtf",
        "an office document",
        "save each picture in it as a file of its own",
    ),
    Kind(
        rb"PK\x03\x04|Rar!\x1a|7z\xbc\xaf|\x1f\x8b\x08|BZh\d1AY|\xfd7zXZ"
        rb"|\x28\xb5\x2f\xfd|.{257}ustar *\0",
        "an archive",
        "unpack it",
    ),
    Kind(rb"II\*\0....CR|IIR[OS]|IIU\0|FUJIFILMCCD|....ftypcrx ", "a camera's raw file", _AS_IMAGE),
    Kind(
        rb"\0...(ftyp(?!he[iv]|m[is]f1|avi)|moov|wide)|RIFF....AVI |\x1a\x45\xdf\xa3",
        "a video",
        "save one frame as an image",
    ),
    Kind(rb"\xff\x0a|\0\0\0\x0cJXL ", "a JPEG XL image", _AS_IMAGE),
    Kind(rb"\xff\xd8\xff\xf7", "a JPEG-LS image", "save it as PNG"),
    Kind(rb"8BPS\0|gimp xcf", "an image editor's file", _AS_IMAGE),
    Kind(rb".{128}DICM.\0", "a DICOM file", _AS_IMAGE),
    Kind(
        rb"L\0\0\0\x01\x14\x02\0|book\0\0\0\0mark", "a shortcut", "give the file that it leads to"
    ),
    Kind(rb"IIR\0", "an iris record", "give a face, a finger or a palm"),
    Kind(rb"(\xef\xbb\xbf)?\s*<[?!a-zA-Z]", "XML or a web page", "export the image in it", False),
    Kind(rb"\s*(0x)?([0-9a-fA-F]{2}[\s:,-]*){32}", "hexadecimal text", _DECODE, False),
    Kind(rb"\s*\"?(data:[\w/+.-]*;base64,|[\w+/-]{60})", "Base64 text", _DECODE, False),
    Kind(
        rb"(?=.{0,200}?[a-z]{3}[ ,\"])[^\0-\x08\x0e-\x19\xf8-\xff]+\Z"
        rb"|\xff\xfe.\0|\xfe\xff\0",
        "text",
        "give the image itself",
        False,
    ),
)


def is_record(data: bytes) -> bool:
    """Whether `data` starts as an ISO 19794-2 or ANSI 378 minutiae record does."""
    return data.startswith(b"FMR\0")


def is_image_record(data: bytes) -> bool:
    """Whether `data` starts as an ISO 19794-4 (finger) or 19794-5 (face) image record does."""
    return data.startswith((b"FIR\0", b"FAC\0"))


def is_transaction(data: bytes) -> bool:
    """Whether `data` starts as an ANSI/NIST-ITL file does: with the length of a type-1 record."""
    return re.match(rb"1\.0{0,8}1:\d{1,9}\x1d", data) is not None


def image_format(data: bytes) -> str | None:
    return next((name for name, start in IMAGES.items() if re.match(start, data, re.S)), None)


def describes_its_samples(data: bytes) -> bool:
    """Whether it says itself which traits it holds."""
    return is_record(data) or is_image_record(data) or is_transaction(data)


def other_kind(data: bytes) -> Kind | None:
    """What a file is that people take for an image, or that holds one."""
    head = data[:HEAD_BYTES]
    return next((kind for kind in _OTHER_KINDS if re.match(kind.pattern, head, re.S)), None)
