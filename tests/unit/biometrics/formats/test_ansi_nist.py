import struct

import nistitl
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from idsieve.biometrics.captures import split
from idsieve.biometrics.errors import BadSampleError
from idsieve.biometrics.formats.ansi_nist import read_transaction
from idsieve.biometrics.formats.images import decode_image, encode_image
from idsieve.biometrics.modalities import FINGER
from idsieve.biometrics.samples import Entry, Rejected
from idsieve.workers.sources import list_source, read_entry

PIXELS = np.arange(12, dtype=np.uint8).reshape(3, 4)


def tagged(kind, fields, image=None):
    record = nistitl.AsciiRecord(kind)
    for tag, value in fields.items():
        record += nistitl.Field(kind, tag, value)
    if image:
        record += nistitl.BinaryField(kind, 999, image)
    return record


def transaction():
    message = nistitl.Message()
    message.TOT, message[0].TCN, message[0].DAT = "TEST", "1", "20200101"
    binary = nistitl.BinaryRecord(4)
    binary.value = struct.pack(">B6BBHHB", 0, 7, *[255] * 5, 0, 4, 3, 0) + PIXELS.tobytes()
    finger = {6: "4", 7: "3", 8: "1", 9: "1000", 10: "1000", 11: "NONE", 13: "2"}
    for record in (
        binary,
        tagged(14, finger, PIXELS.tobytes()),
        tagged(10, {3: "FACE", 11: "PNG"}, encode_image(PIXELS, "PNG")),
        tagged(14, finger | {13: "13"}, PIXELS.tobytes()),
        tagged(14, finger),
        tagged(10, {3: "TATTOO"}, b"image"),
    ):
        message += record
    return message.NIST


def read(path):
    (entry,) = list_source(path).entries
    items = split(read_entry(entry))
    return [[item for item in items if isinstance(item, kind)] for kind in (Entry, Rejected)]


def test_fingers_and_faces_become_one_subject_and_the_rest_is_named(tmp_path):
    (tmp_path / "007.dat").write_bytes(transaction())
    inputs, rejections = read(tmp_path / "007.dat")
    assert [(i.subject, i.modality, i.position, i.sample.dpi) for i in inputs] == [
        ("007", "finger", "left-index", 500),
        ("007", "finger", "right-index", 1000),
        ("007", "face", None, None),
        ("007", "finger", "right-slap", 1000),
    ]
    assert all(np.array_equal(decode_image(i.sample.data, "L").pixels, PIXELS) for i in inputs)
    for rejection, cause in zip(rejections, ["no image", "not of a face"], strict=True):
        assert cause in rejection.error and "007.dat, record" in rejection.file


def test_a_file_cut_anywhere_is_refused():
    data = transaction()
    for length in range(len(data)):
        with pytest.raises(BadSampleError):
            read_transaction(data[:length])


@settings(max_examples=400)
@given(st.dictionaries(st.integers(0, 800), st.sampled_from(b"\0\xff\x1c\x1d\x1e\x1f0149.:-ex")))
def test_a_damaged_file_is_read_or_refused(changes):
    data = bytearray(transaction())
    for at, value in list(changes.items())[:3]:
        data[at % len(data)] = value
    try:
        items = read_transaction(bytes(data))
    except BadSampleError:
        return
    assert 0 < len(items) <= 6


@pytest.mark.parametrize("file", ["type-4-tpcard.an2", "type-14-tpcard-nqm.an2"])
def test_nists_ten_print_cards(data, file):
    inputs, rejections = read(data / "formats/ansi-nist" / file)
    assert [i.position for i in inputs][:10] == [*FINGER.positions]
    assert {i.sample.dpi for i in inputs} == {500}
    assert decode_image(inputs[0].sample.data, "L").pixels.shape == (752, 804)
    assert not rejections


def test_nists_face_and_iris(data):
    (face,), () = read(data / "formats/ansi-nist/type-10-sap10.an2")
    assert decode_image(face.sample.data, "RGB").pixels.shape == (1575, 1181, 3)
    (), (iris,) = read(data / "formats/ansi-nist/type-17-iris.an2")
    assert "iris" in iris.error
