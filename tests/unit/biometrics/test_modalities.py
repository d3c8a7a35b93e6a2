import pytest

from idsieve.biometrics.errors import BadSampleError
from idsieve.biometrics.modalities import MODALITIES, modality_of, position_of


@pytest.mark.parametrize(
    ("modality", "spellings"),
    [
        ("finger", ["finger", "Fingerprint", " FINGER PRINTS "]),
        ("palm", ["palmprint", "Palm-Print", "palms"]),
        ("face", ["photo", "Faces"]),
        ("iris", ["Iris"]),
    ],
)
def test_modalities(modality, spellings):
    assert {modality_of(text) for text in spellings} == {modality}


@pytest.mark.parametrize("text", ["", "a/b.png", "12", "x" * 33])
def test_a_malformed_modality(text):
    with pytest.raises(BadSampleError, match="face, finger or palm"):
        modality_of(text)


@pytest.mark.parametrize(
    ("modality", "position", "spellings"),
    [
        ("finger", "right-index", ["Right Index Finger", "R_index", "index (right)", "RI", "2"]),
        ("finger", "right-index", ["02", "2.0", "RightIndex", "right forefinger"]),
        ("finger", "left-little", ["left pinky", "10", "Left hand, little finger"]),
        ("finger", "left-thumb", ["6", "12"]),
        ("finger", "right-slap", ["Right slap", "slap (R)", "13", "Plain right four fingers"]),
        ("finger", "left-slap", ["left_slap", "LH slap", "14", "left 4 fingers"]),
        ("finger", "thumbs", ["Thumbs", "both thumbs", "15", "Left and right thumbs"]),
        ("finger", "right-thumb", ["Plain right thumb"]),
        ("finger", None, ["", " ", "0", "Unknown", "N/A", None]),
        ("palm", "left", ["L", "Left palm", "left hand", "23"]),
        ("face", None, ["", "frontal"]),
        ("iris", "left", ["Left"]),
    ],
)
def test_positions(modality, position, spellings):
    assert {position_of(modality, text) for text in spellings} == {position}


def test_a_canonical_position_stays():
    for modality, positions in ((name, one.positions) for name, one in MODALITIES.items()):
        assert tuple(position_of(modality, position) for position in positions) == positions


@pytest.mark.parametrize("text", ["index", "left", "16", "slap", "R4", "R2", "1-0", "-2", "2.5"])
def test_an_unclear_finger_is_refused_with_the_valid_ones(text):
    with pytest.raises(BadSampleError, match="right-thumb, right-index"):
        position_of("finger", text)
