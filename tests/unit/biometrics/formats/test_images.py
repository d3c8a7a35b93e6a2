import struct
import subprocess
import sys
import zlib
from concurrent.futures import ThreadPoolExecutor
from io import BytesIO

import numpy as np
import pillow_heif
import pytest
import wsq  # noqa: F401
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image

from idsieve.biometrics.errors import BadSampleError
from idsieve.biometrics.formats.images import decode_image, encode_image

pillow_heif.register_heif_opener()

ROWS, COLUMNS = np.mgrid[:96, :128]
GREY = (20 + ROWS * 1.5 + COLUMNS / 2).astype(np.uint8)  # unlike any turn or mirror of itself
COLOUR = np.dstack([GREY, GREY[::-1], GREY[:, ::-1]])
RIDGES = (128 + 60 * np.sin(np.hypot(ROWS, COLUMNS) / 3)).astype(np.uint8)
FORMATS = ["JPEG", "PNG", "TIFF", "BMP", "PPM", "WEBP", "HEIF", "JPEG2000", "WSQ"]
STORED_AS = {  # how a camera stores an upright scene under each EXIF orientation
    1: lambda a: a,
    2: np.fliplr,
    3: lambda a: np.rot90(a, 2),
    4: np.flipud,
    5: lambda a: a.T,
    6: np.rot90,
    7: lambda a: np.rot90(a, 2).T,
    8: lambda a: np.rot90(a, -1),
}


def saved(image, format, **options):
    file = BytesIO()
    image = Image.fromarray(image) if isinstance(image, np.ndarray) else image
    image.save(file, format, **options)
    return file.getvalue()


FILES = {format: saved(RIDGES, format) for format in FORMATS}


def assert_alike(pixels, expected):
    assert pixels.shape == expected.shape and pixels.dtype == np.uint8
    assert np.abs(pixels.astype(int) - expected).mean() < 4


@pytest.mark.parametrize("format", FORMATS)
def test_each_format_is_read_whole_and_refused_when_cut_short(format):
    data = FILES[format]
    assert_alike(decode_image(data, "L").pixels, RIDGES)
    assert_alike(decode_image(data, "RGB").pixels, np.dstack([RIDGES] * 3))
    with pytest.raises(BadSampleError, match="damaged"):
        decode_image(data[: len(data) * 3 // 4], "L")


@pytest.mark.parametrize("format", ["JPEG", "PNG", "TIFF", "WEBP", "HEIF"])
@pytest.mark.parametrize("orientation", STORED_AS)
def test_every_orientation_comes_out_upright(format, orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    data = saved(STORED_AS[orientation](GREY), format, exif=exif.tobytes())
    assert_alike(decode_image(data, "L").pixels, GREY)
    assert_alike(decode_image(data, "L", longest=64).pixels, GREY[::2, ::2])


@pytest.mark.parametrize(
    ("mode", "format"), [("CMYK", "JPEG"), ("CMYK", "TIFF"), ("RGBA", "PNG"), ("P", "PNG")]
)
def test_colour_modes(mode, format):
    image = Image.fromarray(COLOUR)
    data = saved(image.quantize() if mode == "P" else image.convert(mode), format)
    assert_alike(decode_image(data, "RGB").pixels, COLOUR)
    assert_alike(decode_image(data, "L").pixels, np.array(image.convert("L")))


def test_ink_on_a_transparent_ground_lies_on_white():
    ink = np.dstack([np.zeros_like(GREY), 255 - GREY])
    assert_alike(decode_image(saved(ink, "PNG"), "L").pixels, GREY)


@pytest.mark.parametrize("format", ["PNG", "TIFF", "PPM", "JPEG2000"])
@pytest.mark.parametrize("bits", [8, 10, 12, 14, 16])
def test_deep_grey_keeps_its_contrast(format, bits):
    data = saved(GREY.astype(np.uint16) << (bits - 8), format)
    assert_alike(decode_image(data, "L").pixels, GREY)


def test_floating_point_grey():
    assert_alike(decode_image(saved(GREY / np.float32(255), "TIFF"), "L").pixels, GREY)


def test_shrinking_reports_the_scale_and_leaves_the_dpi_tag():
    data = saved(GREY, "JPEG", dpi=(1000, 1000))
    small, whole = decode_image(data, "L", longest=32), decode_image(data, "L", longest=500)
    assert (small.pixels.shape, small.scale, small.dpi) == ((24, 32), 0.25, 1000)
    assert (whole.pixels.shape, whole.scale) == (GREY.shape, 1)
    assert decode_image(saved(GREY, "PNG"), "L").dpi is None


@pytest.mark.parametrize("format", ["TIFF", "PNG", "WEBP"])
def test_several_pages_are_refused(format):
    data = saved(GREY, format, save_all=True, append_images=[Image.fromarray(255 - GREY)])
    with pytest.raises(BadSampleError, match="several pages"):
        decode_image(data, "L")


@pytest.mark.parametrize("format", ["MPO", "TIFF"])
def test_a_preview_behind_the_photo_is_not_a_page(format):
    preview = Image.fromarray(GREY[::4, ::4])
    preview.encoderinfo = {"tiffinfo": {ExifTags.Base.NewSubfileType: 1}}
    data = saved(GREY, format, save_all=True, append_images=[preview])
    assert_alike(decode_image(data, "L").pixels, GREY)


@pytest.mark.parametrize("data", [b"", b"%PDF-1.7", b"%!PS-Adobe-3.0", saved(GREY, "GIF")])
def test_other_files_are_refused_with_the_formats_to_use(data):
    with pytest.raises(BadSampleError, match="use JPEG, PNG"):
        decode_image(data, "L")


@pytest.mark.parametrize("side", [9000, 10_000, 60_000])
def test_too_many_pixels_are_refused_from_the_header(side):
    data = bytearray(saved(GREY, "PNG"))
    data[16:24] = struct.pack(">II", side, side)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    with pytest.raises(BadSampleError, match="80 megapixels"):
        decode_image(bytes(data), "L")


@pytest.mark.skipif(sys.platform != "linux", reason="reads its size from /proc")
def test_a_48_megapixel_photo_decodes_under_a_cap_on_memory():
    script = """
import resource, sys
from idsieve.biometrics.formats.images import decode_image
data = sys.stdin.buffer.read()
decode_image(b"P5 1 1 255 x", "RGB")
size = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (size + 80 * 2**20,) * 2)  # the whole photo takes 183 MiB
print(decode_image(data, "RGB", longest=1600).pixels.shape)
"""
    photo = saved(Image.new("RGB", (8000, 6000), "tan"), "JPEG")
    child = subprocess.run([sys.executable, "-c", script], input=photo, capture_output=True)
    assert child.stdout.strip() == b"(1200, 1600, 3)", child.stderr


@pytest.mark.parametrize("format", FORMATS)
@given(changes=st.dictionaries(st.integers(0, 700), st.integers(0, 255), min_size=1, max_size=4))
def test_a_damaged_file_is_read_or_refused(format, changes):
    data = bytearray(FILES[format])
    for at, value in changes.items():
        data[at % len(data)] = value
    try:
        pixels = decode_image(bytes(data), "L").pixels
    except BadSampleError:
        return
    assert pixels.ndim == 2 and pixels.dtype == np.uint8


def test_a_kept_crop_holds_its_pixels_and_resolution_alone():
    data = encode_image(GREY, "PNG", dpi=500)
    assert np.array_equal(decode_image(data, "L").pixels, GREY)
    assert Image.open(BytesIO(data)).info == {"dpi": pytest.approx((500, 500), abs=0.1)}
    assert len(encode_image(COLOUR, "JPEG", quality=30)) < len(encode_image(COLOUR, "JPEG"))


def test_wsq_equals_the_reference_pixels_on_several_threads(data):
    file = (data / "formats/wsq/print.wsq").read_bytes()
    expected = decode_image((data / "formats/wsq/print-decoded.png").read_bytes(), "L").pixels
    with ThreadPoolExecutor(4) as pool:
        for decoded in pool.map(lambda _: decode_image(file, "L"), range(4)):
            assert np.array_equal(decoded.pixels, expected) and decoded.dpi == 500


@pytest.mark.parametrize(
    ("file", "dpi"),
    [
        ("nist/img.jp2", 1000),
        ("tiff/fvc2002-db1-101-1.tif", 1),
        ("tiff/crossmatch-012_3-1.tif", 500),
    ],
)
def test_scanners_files(data, file, dpi):
    decoded = decode_image((data / "formats" / file).read_bytes(), "L")
    assert round(decoded.dpi) == dpi and decoded.pixels.std() > 20
