import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageDraw, ImageEnhance

from idsieve.biometrics.errors import BadSampleError
from idsieve.biometrics.matchers.face.detection import new_face, shows_face
from idsieve.biometrics.matchers.face.geometry import Face, Placement, fit_placement
from idsieve.biometrics.matchers.face.subject import choose_subject
from idsieve.biometrics.matchers.palm.synthetic import palm_image
from idsieve.biometrics.matchers.registry import load_matcher
from idsieve.biometrics.samples import Sample
from tests.support.faces import likeness, photo, sample

MATCHER = load_matcher("sface")


def page(portrait, ghost=None):
    """A passport's page, with lines of print in its middle."""
    sheet = Image.new("RGB", (1400, 1000), (222, 230, 220))
    for row in range(8):
        ImageDraw.Draw(sheet).text((520, 150 + 80 * row), "SPECIMEN 0000", "black", font_size=44)
    sheet.paste(portrait.resize((420, 420)), (30, 250))
    if ghost:
        faint = ImageEnhance.Contrast(ghost.convert("L")).enhance(0.35).point(lambda n: n + 70)
        sheet.paste(faint.resize((360, 360)), (960, 280))
    return sheet


@pytest.mark.parametrize(
    "change",
    [
        *(lambda image, turn=turn: image.rotate(turn) for turn in (45, 90, 180, 270)),
        lambda image: image.resize((3000, 3000)),
        lambda image: image.crop((-700, -500, 900, 700)),
        lambda image: image.crop((-700, -500, 900, 700)).rotate(90, expand=True),
        lambda image: image.crop((62, 62, 188, 200)),
        lambda image: image.point(lambda level: level // 5),
        page,
        lambda image: page(image, ghost=image),
    ],
    ids="tilted left inverted right large distant distant-left close dark page ghost".split(),  # noqa: SIM905
)
def test_a_face_is_found_however_it_was_taken(data, change):
    assert likeness(change(photo(2)), photo(2)) > 0.8


def test_a_faint_portrait_of_someone_else_is_a_second_face(data):
    with pytest.raises(BadSampleError, match="several faces"):
        MATCHER.extract(sample(page(photo(2), ghost=photo(4))))


def test_faces_that_fill_the_frame_are_found(data):
    paths = sorted(data.glob("face/orl/*/*"))[::40]
    paths += [min(folder.iterdir()) for folder in sorted(data.glob("face/yale-b/*"))[:5]]
    assert len({MATCHER.extract(Sample(path.read_bytes())).template for path in paths}) == 15


def test_people_side_by_side_are_refused_until_one_is_picked(data):
    photos = [photo(2), photo(4), photo(6)]
    group = np.hstack([one.crop((50, 0, 200, 250)) for one in photos])
    with pytest.raises(BadSampleError, match=r"several faces.*1: x \d+-\d+, y .*3: x 3\d\d-"):
        MATCHER.extract(sample(group))
    for number, one in enumerate(photos, 1):
        assert likeness(sample(group, pick=number), one) > 0.9
    with pytest.raises(BadSampleError, match="no face 4"):
        MATCHER.extract(sample(group, pick=4))


def test_a_bystander_is_not_taken_when_the_subject_shows_no_face(data):
    scene = photo(2).resize((500, 500))
    ImageDraw.Draw(scene).ellipse((140, 110, 360, 400), (50, 35, 25))  # the back of a head
    scene.paste(photo(4).crop((55, 40, 195, 210)), (355, 120))
    with pytest.raises(BadSampleError, match="bystander"):
        MATCHER.extract(sample(scene))
    assert likeness(sample(scene, pick=1), photo(4)) > 0.9


def test_a_small_or_cut_off_bystander_is_no_rival():
    subject = Face(125 + 125j, 100, 1, 1.0)
    bystanders = [Face(235 + 125j, 110, 1, 1.0), Face(60 + 60j, 50, 1, 1.0)]
    assert choose_subject([*bystanders, subject], Image.new("L", (250, 250)), None, 1) == subject


def test_a_far_smaller_face_is_no_rival_to_one_at_the_edge_of_a_page():
    main, faint = Face(280 + 470j, 348, 1, 1.0), Face(1184 + 446j, 168, 1, 1.0)
    assert choose_subject([main, faint], Image.new("L", (1476, 1039), 230), None, 1) == main


def test_boxes_are_in_the_pixels_of_the_users_file():
    faces = [Face(300 + 150j, 100, 1, 1.0), Face(100 + 150j, 90, 1, 1.0)]
    with pytest.raises(BadSampleError, match="1: x 110-290, y 210-390; 2: x 500-700"):
        choose_subject(faces, Image.new("L", (400, 300)), None, 0.5)


@settings(max_examples=12)
@given(st.sampled_from([1, 2, 31, 200, 3000]), st.integers(1, 90), st.integers(0, 255))
def test_an_image_of_any_shape_without_a_face_is_a_clear_error(width, height, top):
    noise = np.random.default_rng(top).integers(0, top + 1, (height, width), np.uint8)
    with pytest.raises(BadSampleError, match="no face was found"):
        MATCHER.extract(sample(noise))


def test_real_fingerprints_palms_and_hands_are_not_faces(data):
    for pattern, step in ("finger/*/*/*", 300), ("palm/tongji/*/*", 700), ("palm/hands/*/*", 70):
        for path in sorted(data.glob(pattern))[::step]:
            with pytest.raises(BadSampleError, match="no face was found"):
                MATCHER.extract(Sample(path.read_bytes()))


def test_a_tiny_face_is_refused(data):
    with pytest.raises(BadSampleError, match="pixels wide"):
        new_face(photo(2).resize((64, 64)), None, 1)


def test_telling_a_face_from_a_palm_downloads_nothing(data, monkeypatch, tmp_path):
    face = np.asarray(photo(2).crop((60, 60, 190, 190)).convert("L"))
    assert shows_face(face) and not shows_face(palm_image(0, 0))
    monkeypatch.delenv("IDSIEVE_MODELS")
    monkeypatch.setenv("IDSIEVE_CACHE", str(tmp_path))
    assert not shows_face(face) and not list(tmp_path.iterdir())


@given(*[st.complex_numbers(min_magnitude=0.1, max_magnitude=100)] * 2)
def test_a_placement_is_recovered_from_its_points(factor, offset):
    points = np.array([0, 5, 2 + 3j, 1 + 6j, 4 + 6j])
    assert fit_placement(points, Placement(factor, offset)(points)) == pytest.approx(
        (factor, offset)
    )
