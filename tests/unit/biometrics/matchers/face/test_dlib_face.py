import subprocess
import sys

import dlib
import numpy as np
import pytest

from idsieve.biometrics.errors import BadSampleError
from idsieve.biometrics.formats.images import decode_image
from idsieve.biometrics.matchers.palm.synthetic import palm_image
from idsieve.biometrics.matchers.registry import load_matcher
from idsieve.biometrics.samples import Sample
from tests.support.datasets import ROOT
from tests.support.faces import likeness, photo, sample

MATCHER = load_matcher("dlib-face")


def test_the_converted_network_equals_dlibs_own():
    chips = np.array([np.dstack([palm_image(n, c) for c in range(3)]) for n in range(2)])
    chips = np.pad(chips, ((0, 0), (11, 11), (11, 11), (0, 0)))
    original = dlib.face_recognition_model_v1(str(MATCHER.model_paths[1]))
    expected = [np.array(original.compute_face_descriptor(chip)) for chip in chips]
    np.testing.assert_allclose(MATCHER.embed_chips(chips), expected, atol=1e-5)


def test_a_portrait_holds_the_chip_that_dlib_would_cut(data):
    predictor = dlib.shape_predictor(str(MATCHER.model_paths[0]))
    for person in 2, 4, 6:
        portrait = decode_image(MATCHER.extract(sample(photo(person))).crop, "RGB").pixels
        shape = predictor(portrait, dlib.rectangle(46, 59, 176, 189))
        chip = dlib.get_face_chip_details(shape, 150, 0.25).rect
        assert (chip.left(), chip.top(), chip.width()) == pytest.approx((36, 52, 150), abs=6)


def test_turned_distant_and_close_faces_are_found(data):
    plain = photo(2)
    changed = plain.rotate(45), plain.rotate(90), plain.crop((-700, -500, 900, 700))
    for image in *changed, plain.crop((62, 62, 188, 200)):
        assert likeness(image, plain, "dlib-face") > 0.97


def test_no_face_is_a_clear_error():
    with pytest.raises(BadSampleError, match="no face was found"):
        MATCHER.extract(sample(palm_image(0, 0)))


@pytest.mark.parametrize(("old", "new"), [("dlib-face", "sface"), ("sface", "dlib-face")])
def test_each_matcher_takes_the_others_portrait(data, old, new):
    kept = Sample(load_matcher(old).extract(sample(photo(2))).crop, kept=True)
    assert likeness(kept, photo(2), new) > 0.94


def test_nothing_else_imports_dlib():
    sources = (
        path for top in ("biometrics", "workers", "cli") for path in ROOT.glob(f"{top}/**/*.py")
    )
    assert {path.parent.name for path in sources if "import dlib" in path.read_text()} == {
        "dlib_face"
    }


def test_without_dlib_templates_are_compared_and_a_photo_says_what_to_install():
    script = """if True:
        import sys; sys.modules["dlib"] = None
        from idsieve.biometrics.matchers.registry import load_matcher
        from idsieve.biometrics.samples import Sample
        matcher = load_matcher("dlib-face")
        print(matcher.vectors(matcher.generate(2, 0)).shape)
        matcher.extract(Sample(b""))"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout == "(2, 128)\n"
    assert "ModelError" in done.stderr and "pip install dlib-bin" in done.stderr
