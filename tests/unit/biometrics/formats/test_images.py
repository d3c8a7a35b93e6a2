import base64
import struct
import subprocess
import sys
import zlib
from concurrent.futures import ThreadPoolExecutor
from io import BytesIO

import numpy as np
import pillow_heif
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image, PngImagePlugin

from idsieve.biometrics.errors import BadSampleError
from idsieve.biometrics.formats.images import decode_image, encode_image, image_size
from tests.support import codecs

pillow_heif.register_heif_opener()

ROWS, COLUMNS = np.mgrid[:96, :128]
GREY = (20 + ROWS * 1.5 + COLUMNS / 2).astype(np.uint8)  # unlike any turn or mirror of itself
COLOUR = np.dstack([GREY, GREY[::-1], GREY[:, ::-1]])
RIDGES = (128 + 60 * np.sin(np.hypot(ROWS, COLUMNS) / 3)).astype(np.uint8)
FORMATS = ["JPEG", "PNG", "TIFF", "BMP", "PPM", "WEBP", "HEIF", "JPEG2000", "GIF", "AVIF", "WSQ"]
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


FILES = {format: saved(RIDGES, format) for format in FORMATS[:-1]} | {"WSQ": codecs.wsq(RIDGES)}


def assert_alike(pixels, expected):
    assert pixels.shape == expected.shape and pixels.dtype == np.uint8
    assert np.abs(pixels.astype(int) - expected).mean() < 4


@pytest.mark.parametrize("format", FORMATS)
def test_each_format_is_read_whole_and_refused_when_cut_short(format):
    data = FILES[format]
    assert image_size(data) == (128, 96)
    assert_alike(decode_image(data, "L").pixels, RIDGES)
    assert_alike(decode_image(data, "RGB").pixels, np.dstack([RIDGES] * 3))
    with pytest.raises(BadSampleError, match="cut short"):
        decode_image(data[: len(data) * 3 // 4], "L")


@pytest.mark.parametrize("format", ["JPEG", "PNG", "TIFF", "WEBP", "HEIF", "AVIF"])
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
    for colour in 0, 255:
        ink = np.dstack([np.full_like(GREY, colour), 255 - GREY])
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


@pytest.mark.parametrize("format", ["TIFF", "PNG", "WEBP", "GIF"])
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


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (saved(GREY, "PDF"), "PDF document; export the page as an image"),
        (b"%!PS-Adobe-3.0", "PostScript"),
        (b"PK\3\4" + bytes(30), "unpack it"),
        (b"PK\3\4" + bytes(26) + b"[Content_Types].xml", "office document"),
        (b"\0\0\0\x18ftypmp42", "video"),
        (b"<svg></svg>", "XML"),
        (base64.b64encode(FILES["WSQ"]), "Base64 text; decode it"),
        (b"data:image/png;base64," + base64.encodebytes(FILES["PNG"]), "Base64"),
        (FILES["PNG"].hex().encode(), "hexadecimal"),
        (b"\xff\xd8\xff\xf7" + bytes(30), "JPEG-LS"),
        (GREY.tobytes(), "raw pixels"),
        (bytes([254]) * 9000, "raw pixels"),
        (b"", "no known format"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_sound_file_of_another_kind_is_told_what_is_read(data, cause):
    with pytest.raises(BadSampleError, match=f"{cause}.* JPEG, PNG") as refusal:
        decode_image(data, "L")
    assert "damaged" not in str(refusal.value) and refusal.value.code == "unknown_format"


def test_a_sound_image_that_no_decoder_reads_is_not_called_damaged():
    twelve_bits = FILES["JPEG"].replace(b"\xff\xc0\0\x0b\x08", b"\xff\xc1\0\x0b\x0c")
    with pytest.raises(BadSampleError, match="rare kind") as refusal:
        decode_image(twelve_bits, "L")
    assert "damaged" not in str(refusal.value)


@pytest.mark.parametrize("first_table", [0, 0x10])
def test_lossless_jpeg_also_as_nist_numbers_its_tables(first_table):
    for pixels, mode in (RIDGES, "L"), (COLOUR, "RGB"):
        decoded = decode_image(codecs.lossless_jpeg(pixels, first_table), mode)
        assert np.array_equal(decoded.pixels, pixels)


def test_metadata_that_is_large_or_spoilt_costs_no_image():
    notes = PngImagePlugin.PngInfo()
    notes.add_itxt("XML:com.adobe.xmp", "x" * 2**21, zip=True)
    for data in [
        saved(GREY, "PNG", pnginfo=notes, dpi=(500, 500)),
        saved(GREY, "PNG", icc_profile=bytes(2**21), dpi=(500, 500)),
        saved(GREY, "PNG", icc_profile=b"x", dpi=(500, 500)).replace(b"ICC Pro", b"icc pro"),
        saved(GREY, "PNG", exif=b"Exif\0\0nonsense", dpi=(500, 500)),
        saved(GREY, "JPEG", exif=b"Exif\0\0II*\0\xff\xff", dpi=(500, 500)),
        saved(GREY, "JPEG", extra=codecs.segment(0xE2, b"ICC_PROFILE\0"), dpi=(500, 500)),
    ]:
        decoded = decode_image(data, "L")
        assert_alike(decoded.pixels, GREY)
        assert round(decoded.dpi) == 500 and image_size(data) == (128, 96)


@pytest.mark.parametrize("format", ["PNG", "TIFF", "JPEG2000"])
def test_an_alpha_channel_that_says_nothing_is_ignored(format):
    data = saved(np.dstack([COLOUR, np.zeros_like(GREY)]), format)
    assert_alike(decode_image(data, "RGB").pixels, COLOUR)


@pytest.mark.parametrize("order", "<>")
def test_deep_grey_whose_white_is_zero(order):
    tags = {
        256: 128,
        257: 96,
        258: 16,
        259: 1,
        262: 0,
        273: 122,
        277: 1,
        278: 96,
        279: 2 * GREY.size,
    }
    data = {"<": b"II", ">": b"MM"}[order] + struct.pack(f"{order}HIH", 42, 8, len(tags))
    data += b"".join(struct.pack(f"{order}HHIH2x", tag, 3, 1, value) for tag, value in tags.items())
    data += bytes(4) + ((255 - GREY.astype(int)) * 257).astype(f"{order}u2").tobytes()
    assert np.array_equal(decode_image(data, "L").pixels, GREY)


@pytest.mark.parametrize("format", ["TIFF", "PNG", "JPEG", "BMP"])
def test_oblong_pixels_are_made_square(format):
    for pixels, dpi in (GREY[::2], (500, 250)), (GREY[:, ::2], (250, 500)):
        decoded = decode_image(saved(pixels, format, dpi=dpi), "L")
        assert_alike(decoded.pixels, GREY)
        assert (round(decoded.dpi), decoded.scale) == (500, 1)
        assert image_size(saved(pixels, format, dpi=dpi)) == (128, 96)
    for dpi in (72, 96), (500, 1):  # no scanner's
        assert decode_image(saved(GREY, format, dpi=dpi), "L").pixels.shape == GREY.shape


@pytest.mark.parametrize("format", ["TIFF", "JPEG"])
def test_resolutions_are_of_the_image_as_it_is_stored(format):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    data = saved(STORED_AS[6](GREY)[::2], format, exif=exif.tobytes(), dpi=(500, 250))
    assert_alike(decode_image(data, "L").pixels, GREY)


@given(st.integers(32, 80), st.integers(32, 80))
def test_wsq_of_any_size_comes_back(height, width):
    pixels = (128 + 99 * np.sin((ROWS + 2 * COLUMNS) / 7)).astype(np.uint8)[:height, :width]
    decoded = decode_image(codecs.wsq(pixels, 1000), "L")
    assert np.abs(decoded.pixels.astype(int) - pixels).mean() < 1 and decoded.dpi == 1000


def test_wsq_of_too_many_pixels_is_refused_from_the_header():
    data = FILES["WSQ"].replace(struct.pack(">BHH", 255, 96, 128), b"\xff" * 5)
    with pytest.raises(BadSampleError, match="80 megapixels"):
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
@given(changes=st.dictionaries(st.integers(0, 1000), st.integers(0, 255), min_size=1, max_size=4))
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
