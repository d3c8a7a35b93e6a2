from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from idsieve.biometrics.captures import split
from idsieve.biometrics.formats.images import decode_image, encode_image
from idsieve.biometrics.samples import Entry, Rejected
from idsieve.workers.sources import list_source
from tests.support import codecs
from tests.support.records import face_2005, face_2011, finger_2005, finger_2011

SIZE = 48, 40
PIXELS = (128 + 99 * np.sin(np.hypot(*np.mgrid[:40, :48]) / 3)).astype(np.uint8)
RAW, PNG = PIXELS.tobytes(), encode_image(PIXELS, "PNG")
FINGERS = [
    finger_2005,
    partial(finger_2005, ansi=True),
    finger_2011,
    partial(finger_2011, certified=False),
]
RECORDS = [write([(2, PNG), (7, PNG)], SIZE, compression=5) for write in FINGERS]
RECORDS += [face_2005([PNG] * 2), face_2011([PNG] * 2), finger_2011([(1, bytes(4))], (2, 2))]


def parts(data, modality=None, **said):
    return split(Entry("7", "f", modality, **said).holding(data), lambda modality: False)


def assert_shows(part, expected=PIXELS):
    assert np.abs(decode_image(part.data, "L").pixels.astype(int) - expected).mean() < 3


@pytest.mark.parametrize("write", FINGERS)
@pytest.mark.parametrize(
    ("image", "details"),
    [
        (RAW, {}),
        ((PIXELS.astype(np.uint16) << 4).astype(">u2").tobytes(), {"depth": 12}),
        ((PIXELS >> 2).tobytes(), {"depth": 6}),
        (
            np.packbits(np.unpackbits(PIXELS[..., None], axis=2)[..., :6]).tobytes(),
            {"depth": 6, "compression": 1},
        ),
        (codecs.wsq(PIXELS), {"compression": 2}),
        (encode_image(PIXELS, "JPEG2000"), {"compression": 4, "units": 2, "dpi": (197, 197)}),
    ],
    ids=["raw", "deep", "shallow", "packed", "wsq", "jp2"],
)
def test_a_finger_has_its_records_position_and_resolution(write, image, details):
    (part,) = parts(write([(7, image)], SIZE, **details))
    assert (part.path, part.modality, part.position, part.dpi) == ("f", "finger", "left-index", 500)
    assert_shows(part)


@pytest.mark.parametrize("write", FINGERS)
def test_each_view_is_a_sample_or_is_named(write):
    views = [(2, RAW), (2, RAW[::-1]), (21, RAW), (3, b""), (0, RAW)]
    first, second, palm, missing, unknown = parts(write(views, SIZE))
    assert [one.position for one in (first, second, unknown)] == [*["right-index"] * 2, None]
    assert first.digest != second.digest
    assert "palm" in palm.error and "no image" in missing.error and missing.file == "f, view 4"


@pytest.mark.parametrize("write", FINGERS)
def test_what_the_user_says_fills_in(write):
    (part,) = parts(write([(2, RAW)], SIZE, (0, 0)), "finger", position="left-ring", dpi=569)
    assert (part.position, part.dpi) == ("left-ring", 569)
    assert parts(write([(2, RAW)], SIZE, (500, 500), units=2))[0].dpi is None  # per inch, in truth
    assert "give it as finger" in parts(write([(2, RAW)], SIZE), "face")[0].error


def test_oblong_pixels_are_made_square():
    squeezed = PIXELS.reshape(20, 2, 48).mean(1).astype(np.uint8)
    (part,) = parts(finger_2011([(2, squeezed.tobytes())], (48, 20), (500, 250)))
    assert part.dpi == 500
    assert_shows(part)


@pytest.mark.parametrize("write", [face_2005, face_2011])
def test_a_face_is_the_same_sample_as_the_file_inside(write):
    (part,), (plain,) = parts(write([PNG]) + bytes(3), pick=2), parts(PNG, "face", pick=2)
    assert part == plain
    assert [one.data for one in parts(write([PNG, RAW]))] == [PNG, RAW]


def test_outer_lengths_of_2011_may_be_wrong():
    data = bytearray(finger_2011([(2, RAW)], SIZE))
    data[8:12] = data[16:20] = bytes([0, 0, 0, 57])
    assert_shows(*parts(bytes(data)))


def test_a_record_is_a_source_and_needs_no_modality(tmp_path):
    (tmp_path / "007.iso").write_bytes(RECORDS[0])
    for source in tmp_path, tmp_path / "007.iso":
        assert list_source(source).entries == [Entry("007", tmp_path / "007.iso", None)]


@pytest.mark.parametrize("data", RECORDS[:6], ids=range(6))
def test_a_record_cut_within_its_images_is_refused(data):
    for length in range(4, data.rindex(b"IEND"), 7):
        assert all(isinstance(one, Rejected) for one in parts(data[:length])), length


@settings(max_examples=400)
@given(
    st.sampled_from(RECORDS),
    st.dictionaries(st.integers(4, 110), st.sampled_from([0, 1, 2, 9, 128, 255]), max_size=4),
)
def test_a_damaged_record_is_read_or_refused(record, changes):
    data = bytearray(record)
    for at, value in changes.items():
        data[at % len(data)] = value
    assert 0 < len(parts(bytes(data))) <= 255
