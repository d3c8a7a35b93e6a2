import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from idsieve.biometrics.captures import split
from idsieve.biometrics.errors import BadSampleError
from idsieve.biometrics.formats.ansi_nist import read_transaction
from idsieve.biometrics.formats.images import decode_image, encode_image
from idsieve.biometrics.formats.minutiae import BIFURCATION, ENDING
from idsieve.biometrics.formats.minutiae_records import read_record
from idsieve.biometrics.modalities import FINGER
from idsieve.biometrics.samples import Entry
from idsieve.workers.sources import list_source, read_entry
from tests.support.records import tagged, transaction, type_4

PIXELS = np.arange(12, dtype=np.uint8).reshape(3, 4)
FIELDS = {6: 4, 7: 3, 8: 1, 9: 1000, 10: 1000, 11: "NONE", 13: 2}
PRINT = tagged(14, FIELDS, PIXELS.tobytes(), idc=2)
MIXED = transaction(
    tagged(2, {18: "Zoë"}),
    type_4(PIXELS.tobytes(), 4, 3, 7, idc=1),
    PRINT,
    tagged(10, {3: "FACE", 11: "PNG"}, encode_image(PIXELS, "PNG")),
    tagged(14, FIELDS | {13: 21}, PIXELS.tobytes()),
    tagged(14, FIELDS),
    tagged(10, {3: "TATTOO"}, b"image"),
)
# An ending at (100, 0) that points up the screen, and a bifurcation at (50, 250) that points right.
M1 = {130: 2, 131: 394, 132: 394, 134: 7, 137: [[1, 200, 0, 45, 1, 80], [2, 100, 500, 0, 2, 0]]}
BLOCKS = {
    "standard": {6: 7, 12: [[1, "05081270270", 2, "A", "2,3"], [2, "02540000180", 0, "B"]]},
    "M1": M1,
    "extended": {302: [[7]], 331: [[508, 0, 90, "E"], [254, 1270, 0, "B", 10, 5]]},
}


def parts(data, **said):
    return split(Entry("7", "f", None, **said).holding(data), lambda modality: False)


def test_fingers_and_faces_become_one_subject_and_the_rest_is_named(tmp_path):
    (tmp_path / "007.dat").write_bytes(MIXED)
    (entry,) = list_source(tmp_path / "007.dat").entries
    *inputs, palm, missing, tattoo = split(read_entry(entry), lambda modality: False)
    assert [(i.subject, i.modality, i.position, i.sample.dpi) for i in inputs] == [
        ("007", "finger", "left-index", 500),
        ("007", "finger", "right-index", 1000),
        ("007", "face", None, None),
    ]
    assert inputs[0].data == inputs[1].data == b"P5 4 3 255\n" + PIXELS.tobytes()  # as in 0.1
    assert "palm" in palm.error and "no image" in missing.error and "of a face" in tattoo.error
    assert palm.file.endswith("007.dat, record 6 (type 14)")


@pytest.mark.parametrize(
    "data",
    [
        transaction(PRINT) + b"\r\n",
        transaction(PRINT) + bytes(500),
        transaction(tagged(11, {3: "voice"}, b"\x1c\x1d"), PRINT),
        transaction((8, b"\0\0\0\x0c" + bytes(8)), PRINT, tagged(99, {}, b"x")),
        transaction(tagged(2, [(34, "00"), (34, "UC"), (60, "see 2.999: and 999:")]), PRINT),
        transaction((2, "2.001:17\x1d2.018:Zoë\x1c".encode()), PRINT),  # a length in characters
        transaction(tagged(14, FIELDS | {20: "case 14.999: 999:"}, PIXELS.tobytes())),
        transaction(tagged(14, [*FIELDS.items(), (9, 1000), (13, 2)], PIXELS.tobytes())),
        transaction(tagged(9, M1, idc="02"), PRINT),  # minutiae beside their own image
    ],
    ids=range(9),
)
def test_what_is_never_read_costs_no_finger(data):
    (finger,) = [one for one in parts(data) if isinstance(one, Entry)]
    assert (finger.position, finger.dpi) == ("right-index", 1000)
    assert np.array_equal(decode_image(finger.data, "L").pixels, PIXELS)
    assert not any("damaged" in getattr(one, "error", "") for one in parts(data))


def test_two_peoples_transactions_in_one_file_are_refused():
    (refusal,) = parts(transaction(PRINT) * 2)
    assert "several" in refusal.error


def test_both_resolutions_count_and_the_users_fills_in():
    def finger(across, down):
        fields = FIELDS | {9: across, 10: down}
        return parts(transaction(tagged(14, fields, PIXELS.tobytes())), dpi=569)[0]

    assert decode_image(finger(500, 250).data, "L").pixels.shape == (6, 4)
    assert (finger(250, 500).dpi, finger(72, 72).dpi) == (500, 569)


@pytest.mark.parametrize("block", BLOCKS)
def test_every_block_of_minutiae_gives_the_same(block):
    (finger,) = parts(transaction(tagged(9, BLOCKS[block])))
    found = read_record(finger.data)
    assert (finger.modality, finger.position) == ("finger", "left-index")
    assert (found.x.tolist(), found.y.tolist()) == ([100, 50], [0, 250])
    assert np.degrees(found.angle) == pytest.approx([90, 0])
    assert found.kind.tolist() == [ENDING, BIFURCATION]


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        (M1 | {3: 4}, "latent"),
        ({23: [[1, "05081270270"]]}, "vendor"),
        (M1 | {130: 0}, "resolution"),
    ],
)
def test_minutiae_that_cannot_be_used_are_named(fields, cause):
    assert cause in parts(transaction(tagged(9, fields)))[0].error


def test_minutiae_without_a_scale_take_the_users():
    (finger,) = parts(transaction(tagged(9, M1 | {130: 0})), dpi=1000)
    assert read_record(finger.data).x.tolist() == [100, 50]


def test_a_file_cut_anywhere_is_refused():
    for length in range(len(MIXED)):
        with pytest.raises(BadSampleError):
            read_transaction(MIXED[:length])


@settings(max_examples=500)
@given(
    st.sampled_from([MIXED, transaction(*(tagged(9, block) for block in BLOCKS.values()))]),
    st.dictionaries(
        st.integers(0, 800), st.sampled_from(b"\0\xff\xb2\x1c\x1d\x1e\x1f0149.:-ex"), max_size=3
    ),
)
def test_a_damaged_file_is_read_or_refused(file, changes):
    data = bytearray(file)
    for at, value in changes.items():
        data[at % len(data)] = value
    assert 0 < len(parts(bytes(data))) <= 20


@pytest.mark.parametrize("file", ["type-4-tpcard.an2", "type-14-tpcard-nqm.an2"])
def test_nists_ten_print_cards(data, file):
    items = read_transaction((data / "formats/ansi-nist" / file).read_bytes())
    plain = ["left-slap", "left-thumb", "right-thumb", "right-slap"]
    assert [item.position for item in items] == [*FINGER.positions, *plain]
    assert {item.resolution for item in items} == {(500, 500)}
    assert decode_image(items[0].data, "L").pixels.shape == (752, 804)


def test_nists_face_and_iris(data):
    (face,) = parts((data / "formats/ansi-nist/type-10-sap10.an2").read_bytes())
    assert decode_image(face.data, "RGB").pixels.shape == (1575, 1181, 3)
    (iris,) = parts((data / "formats/ansi-nist/type-17-iris.an2").read_bytes())
    assert "iris" in iris.error
