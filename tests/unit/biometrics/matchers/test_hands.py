import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps

from idsieve.biometrics.answers import SearchOptions
from idsieve.biometrics.errors import BadSampleError, ModelError
from idsieve.biometrics.matchers import model_files
from idsieve.biometrics.matchers.palm import hands, joints
from idsieve.biometrics.matchers.palm.cutting import MEAN_PALM, cut_palm, palm_square
from idsieve.biometrics.matchers.palm.joints import KNUCKLES, WRIST, Hand
from idsieve.biometrics.matchers.palm.synthetic import palm_image
from idsieve.biometrics.matchers.palm.views import Photo, View
from idsieve.biometrics.matchers.registry import load_matcher
from idsieve.biometrics.samples import Extracted, Sample
from idsieve.biometrics.search.gallery import Batch, Gallery
from idsieve.biometrics.search.identify import search
from tests.support.hands import as_fist, in_a_room, parts_of, square_of

MATCHER = load_matcher("competitive-code")
FOLDERS = ("0008-left", "0025-right", "0559-left", "1018-left")


@pytest.fixture
def photo(data):
    def opened(name="hands/0008-left/0.jpg"):
        with Image.open(data / "palm" / name) as file:
            return file.reduce(2)

    return opened


@pytest.fixture
def offline(monkeypatch, tmp_path):
    """A machine with no models. The list gains each file that it tries to download."""
    tried = []

    def fail(model, needed, path):
        tried.append(model.name)
        raise ModelError(f"the model {model.name} is missing", "missing_model")

    monkeypatch.delenv("IDSIEVE_MODELS")
    monkeypatch.setenv("IDSIEVE_CACHE", str(tmp_path))
    monkeypatch.setattr(model_files, "_download", fail)
    monkeypatch.setattr(hands, "networks", joints.networks.__wrapped__)
    monkeypatch.setattr(hands, "_failed_download", (-np.inf, ""))
    return tried


def template_of(photo):
    [part] = parts_of(photo)
    return MATCHER.stack([MATCHER.extract(part.sample).template])


def score(probe, enrolled):
    return MATCHER.compare(probe[0], enrolled, np.arange(len(enrolled)))


def drawn_hand(reach=1.2, breadth=1.0):
    """A right palm that points up, with its square's side 1."""
    places = np.full(21, 1.5 + 0.5j)
    places[[WRIST, *KNUCKLES]] = MEAN_PALM
    places[np.add(KNUCKLES, 3)] = MEAN_PALM[1:] - reach * 1j
    return (places.real - 0.5) * breadth + 1j * places.imag


@given(st.floats(0, 2 * np.pi), st.floats(60, 120), st.booleans())
def test_the_same_square_is_cut_at_any_angle_and_size_from_either_hand(angle, size, left):
    turn, centre = size * np.exp(1j * angle), 200 + 200j
    places = -drawn_hand().conj() if left else drawn_hand()
    hand, skin = Hand(centre + turn * places, 1, float(not left)), palm_image(0, 0)
    scene = Photo(Image.fromarray(skin)).show(
        View(64 + 64j - 0.42j * 128, -1j * 128 * 400 / turn), 400
    )
    region, side = cut_palm(Photo(Image.fromarray(scene)), hand, 128)
    assert side == ("left" if left else "right")
    assert palm_square(hand).up == pytest.approx(-1j * turn)
    assert np.corrcoef(region[4:-4, 4:-4].ravel(), skin[4:-4, 4:-4].ravel())[0, 1] > 0.9


@pytest.mark.parametrize(
    ("places", "rightness", "code"),
    [
        (drawn_hand() * 100, 0.1, "back_of_hand"),
        (drawn_hand(reach=-0.5) * 100, 1, "closed_hand"),
        (np.where(np.arange(21) == 4, 0.4j, drawn_hand()) * 100, 1, "closed_hand"),
        (drawn_hand(breadth=0.4) * 100, 1, "palm_turned_away"),
        (drawn_hand() * 30, 1, "palm_too_small"),
        (drawn_hand() * 100 + 150j, 1, "palm_out_of_frame"),
        (drawn_hand() * 100 + 148, 1, "palm_out_of_frame"),
    ],
)
def test_a_hand_that_does_not_show_its_palm_is_refused(places, rightness, code):
    with pytest.raises(BadSampleError) as refusal:
        cut_palm(Photo(Image.new("L", (400, 400))), Hand(places + 200 + 200j, 1, rightness), 128)
    assert refusal.value.code == code


def test_hands_in_a_room_find_their_own_palm_and_side(data, photo):
    gallery = np.concatenate([template_of(photo(f"hands/{name}/0.jpg")) for name in FOLDERS])
    for number, name in enumerate(FOLDERS):
        [part] = parts_of(in_a_room(data / "palm/hands" / name / "1.jpg", number))
        scores = score(MATCHER.stack([MATCHER.extract(part.sample).template]), gallery)
        assert name.endswith(part.position)
        assert scores[number] > 0.26 > np.delete(scores, number).max()


@pytest.mark.parametrize(
    "camera",
    [
        lambda image: image.convert("L"),
        lambda image: image.resize((320, 240)),
        lambda image: image.point(lambda level: level // 4),
        lambda image: ImageOps.expand(image, (900, 700, 0, 0), "navy"),
    ],
    ids=["grey", "small", "dark", "far"],
)
def test_other_cameras_give_the_same_palm(photo, camera):
    assert score(template_of(camera(photo())), template_of(photo())) > 0.35


def test_real_photos_are_refused_with_the_reason(photo):
    palm, back = photo(), photo("hand-backs/0019-left/0.jpg")
    both = Image.fromarray(np.hstack([palm, photo("hands/0025-right/0.jpg")]))
    middle = square_of(palm)[0].centre.imag
    for image, code in [
        (back, "back_of_hand"),
        (as_fist(palm, back), "closed_hand"),
        (palm.crop((0, middle, *palm.size)), "palm_out_of_frame"),
        (both, "several_hands"),
    ]:
        assert [part.code for part in parts_of(image)] == [code]


def test_a_label_that_disagrees_leaves_the_side_unknown(photo):
    left, mirrored = photo(), ImageOps.mirror(photo())
    assert [parts_of(left, label)[0].position for label in ("left", "right")] == ["left", None]
    assert [parts_of(mirrored, label)[0].position for label in (None, "left")] == ["right", None]
    look = MATCHER.other_looks(template_of(mirrored)[0])["mirrored"]
    assert score(look, template_of(left)) > 0.5


def test_a_photos_region_is_known_as_one_when_it_is_kept_and_given_again(photo):
    [part] = parts_of(photo())
    made = MATCHER.extract(part.sample)
    [again] = parts_of(made.crop)
    for sample in Sample(made.crop, kept=True), again.sample:
        assert MATCHER.extract(sample).template == made.template
    assert MATCHER.framings(MATCHER.stack([made.template])) == 1
    assert parts_of(photo()) == [part]


def test_a_users_own_crop_of_the_hand_can_match_and_has_another_framing(photo):
    view, shown = square_of(photo(), 1.1)
    own = template_of(Image.fromarray(shown.show(replace(view, centre=view.centre + 6), 400)))
    assert MATCHER.framings(own) == 0
    assert score(template_of(photo()), own) > 0.3


def test_a_photo_clears_nobody_who_was_enrolled_from_a_crop(photo):
    gallery, owners = Gallery([MATCHER]), np.arange(12)
    gallery.put(owners, {"palm": Batch(MATCHER.generate(12, 0), owners.astype(np.int32))})
    crop, hand = (template_of(one).tobytes() for one in (palm_image(99, 0), photo()))
    answers = [search(gallery, [Extracted("palm", None, t)], SearchOptions()) for t in (crop, hand)]
    assert [one.code or one.decision for one in answers] == ["no_match", "other_framing"]


@pytest.mark.parametrize("shape", [(1, 5000), (3000, 2), (70, 170), (200, 200)])
def test_noise_of_any_shape_is_refused(shape):
    [refused] = parts_of(np.random.default_rng(0).integers(0, 256, shape, np.uint8))
    assert refused.error.startswith("not a palm region")


@pytest.mark.parametrize("size", [(128, 128), (600, 600), (800, 600)])
def test_crops_stay_whole_and_need_no_model(offline, size):
    crop = ImageOps.colorize(Image.fromarray(palm_image(0, 0)).resize(size), "#301008", "#ffe0c8")
    [part] = parts_of(crop, "left")
    assert (part.path, part.position, offline) == ("photo", "left", [])
    MATCHER.extract(part.sample)


def test_without_models_photos_are_refused_after_one_try_and_so_is_a_face(data, photo, offline):
    for _ in range(2):
        [refused] = parts_of(photo())
        assert refused.code == "missing_model"
    [face] = parts_of((data / "face/lfw/0001/00.jpg").read_bytes())
    assert "a face" in face.error
    assert len(offline) == 1


def test_a_face_is_refused_without_dlib(data):
    code = (
        "import sys; from tests.support.hands import parts_of; "
        "print(parts_of(open(sys.argv[1], 'rb').read())[0].error, 'dlib' in sys.modules)"
    )
    command = [sys.executable, "-c", code, data / "face/lfw/0002/00.jpg"]
    said = subprocess.check_output(command, text=True)
    assert "a face" in said and said.endswith("False\n")
