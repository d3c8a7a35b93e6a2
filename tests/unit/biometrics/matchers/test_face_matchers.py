from concurrent.futures import ThreadPoolExecutor

import dlib
import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from PIL import Image

from idsieve.biometrics.errors import BadSampleError, ModelError
from idsieve.biometrics.formats.images import decode_image, encode_image
from idsieve.biometrics.matchers.face.alignment import PORTRAIT_SIZE
from idsieve.biometrics.matchers.face.detection import Face
from idsieve.biometrics.matchers.face.onnx_face import OnnxFaceMatcher, arcface_chip
from idsieve.biometrics.matchers.face.subject import choose_subject
from idsieve.biometrics.matchers.model_list import DLIB_LANDMARKS, DLIB_RESNET
from idsieve.biometrics.matchers.palm.synthetic import palm_image
from idsieve.biometrics.matchers.registry import load_matcher
from idsieve.biometrics.samples import Sample

MATCHER = load_matcher("dlib-face")


def sample(image, **options):
    return Sample(encode_image(np.asarray(image), "JPEG", quality=95), **options)


def vector(sample, matcher=MATCHER):
    return matcher.vectors(matcher.stack([matcher.extract(sample).template]))[0]


@pytest.fixture(scope="module")
def photos(data):
    paths = sorted(data.glob("face/lfw/*/00.jpg"))[1:7:2]
    return [Image.open(path).convert("RGB") for path in paths]


def test_the_converted_network_equals_dlibs_own():
    chips = np.array([np.dstack([palm_image(n, c) for c in range(3)]) for n in range(2)])
    chips = np.pad(chips, ((0, 0), (11, 11), (11, 11), (0, 0)))
    original = dlib.face_recognition_model_v1(str(MATCHER.model_paths[DLIB_RESNET]))
    expected = [np.array(original.compute_face_descriptor(chip)) for chip in chips]
    np.testing.assert_allclose(MATCHER.embed_chips(chips), expected, atol=1e-5)


def test_a_portrait_holds_the_chip_that_dlib_would_cut(photos):
    predictor = dlib.shape_predictor(str(MATCHER.model_paths[DLIB_LANDMARKS]))
    for photo in photos:
        portrait = decode_image(MATCHER.extract(sample(photo)).crop, "RGB").pixels
        shape = predictor(portrait, dlib.rectangle(46, 59, 176, 189))
        chip = dlib.get_face_chip_details(shape, 150, 0.25).rect
        assert (chip.left(), chip.top(), chip.width()) == pytest.approx((36, 52, 150), abs=6)


def test_people_are_told_apart_from_several_threads(data):
    folders = sorted((data / "face/lfw").iterdir())[1:50:2]
    paths = [folder / name for name in ("00.jpg", "01.jpg") for folder in folders]
    with ThreadPoolExecutor(3) as pool:
        vectors = np.array(list(pool.map(lambda path: vector(Sample(path.read_bytes())), paths)))
    gallery, probes = np.split(vectors, 2)
    assert ((probes @ gallery.T).argmax(axis=1) == np.arange(25)).sum() >= 24
    np.testing.assert_array_equal(gallery[7], vector(Sample(paths[7].read_bytes())))


@pytest.mark.parametrize(
    "change",
    [
        *(lambda photo, turn=turn: photo.rotate(turn) for turn in (45, 90, 180, 270)),
        lambda photo: photo.resize((3000, 3000)),
        lambda photo: photo.crop((-700, -500, 900, 700)),
        lambda photo: photo.crop((62, 62, 188, 200)),
        lambda photo: photo.point(lambda level: level // 5),
    ],
    ids=["tilted", "left", "upside down", "right", "large", "distant", "close", "dark"],
)
def test_a_face_is_found_however_it_was_taken(photos, change):
    assert vector(sample(change(photos[0]))) @ vector(sample(photos[0])) > 0.97


def test_faces_that_fill_the_frame_are_found(data):
    paths = sorted(data.glob("face/orl/*/*"))[::40]
    paths += [min(folder.iterdir()) for folder in sorted(data.glob("face/yale-b/*"))[:5]]
    assert len({MATCHER.extract(Sample(path.read_bytes())).template for path in paths}) == 15


def test_people_side_by_side_are_refused_until_one_is_picked(photos):
    group = np.hstack([photo.crop((50, 0, 200, 250)) for photo in photos])
    with pytest.raises(BadSampleError, match=r"several faces.*1: x \d+-\d+, y .*3: x 3\d\d-"):
        MATCHER.extract(sample(group))
    for number, photo in enumerate(photos, 1):
        assert vector(sample(group, pick=number)) @ vector(sample(photo)) > 0.99
    with pytest.raises(BadSampleError, match="no face 4"):
        MATCHER.extract(sample(group, pick=4))


def test_generated_references_lose_nothing_of_an_embedding():
    assert np.linalg.matrix_rank(MATCHER.vectors(MATCHER.generate(256, seed=0))) == 128


def test_a_small_or_cut_off_bystander_is_no_rival():
    subject = Face(125 + 125j, 100, 1, 1.0)
    bystanders = [Face(235 + 125j, 110, 1, 2.0), Face(60 + 60j, 50, 1, 2.0)]
    assert choose_subject([*bystanders, subject], (250, 250), None, 1.0) == subject


def test_boxes_are_in_the_pixels_of_the_users_file():
    faces = [Face(300 + 150j, 100, 1, 1.0), Face(100 + 150j, 90, 1, 1.0)]
    with pytest.raises(BadSampleError, match="1: x 110-290, y 210-390; 2: x 500-700"):
        choose_subject(faces, (400, 300), None, 0.5)


@pytest.mark.parametrize(
    "pixels",
    [
        np.zeros((1, 1), "u1"),
        np.zeros((2, 3000), "u1"),
        np.ones((200, 200), "u1"),
        palm_image(0, 0),
    ],
    ids=["dot", "strip", "blank", "palm"],
)
def test_no_face_is_a_clear_error(pixels):
    with pytest.raises(BadSampleError, match="no face was found"):
        MATCHER.extract(sample(pixels))


def test_real_fingerprints_and_palms_are_not_faces(data):
    for path in sorted(data.glob("finger/*/*/*"))[::150] + sorted(data.glob("palm/*/00*/a0.png")):
        with pytest.raises(BadSampleError, match="no face was found"):
            MATCHER.extract(Sample(path.read_bytes()))


def test_a_tiny_face_is_refused(photos):
    with pytest.raises(BadSampleError, match="pixels wide"):
        MATCHER.extract(sample(photos[0].resize((64, 64))))


def test_a_kept_crop_is_compact_and_never_loses_its_face(photos):
    crop = MATCHER.extract(sample(photos[0].rotate(90))).crop
    assert len(crop) < 20_000
    assert vector(Sample(crop, kept=True)) @ vector(sample(photos[0])) > 0.99
    assert vector(sample(photos[0], kept=True)) @ vector(sample(photos[0])) > 0.99
    for size in PORTRAIT_SIZE, (90, 90):
        assert MATCHER.extract(sample(Image.new("RGB", size, "grey"), kept=True)).quality == 0


def save_model(path, steps, shape="1, 3, 112, 112", axes="2, 3"):
    """A model whose embedding is the mean of each channel, as its first layer sees them."""
    model = onnx.parser.parse_model(
        f"""<ir_version: 8, opset_import: ["" : 13]>
        net (float[{shape}] data) => (float[1, 3] embedding) {{
            {steps}
            means = ReduceMean <axes = [{axes}], keepdims = 0> (scaled)
            layer = MatMul (means, eye)
            embedding = Mul (layer, one)
        }}"""
    )
    for name, value in ("eye", np.eye(3)), ("half", 127.5), ("one", 1):
        model.graph.initializer.append(numpy_helper.from_array(np.array(value, "f4"), name))
    onnx.save(model, path)
    return str(path)


PLAIN = "scaled = Identity (data)"
SELF_SCALING = "centred = Sub (data, half) scaled = Div (centred, half)"


@pytest.mark.parametrize(
    "model", [(PLAIN,), (SELF_SCALING,), (PLAIN, "n, 112, 112, 3", "1, 2")], ids=str
)
def test_every_family_of_model_sees_rgb_from_minus_one_to_one(tmp_path, model):
    matcher = OnnxFaceMatcher(save_model(tmp_path / "net.onnx", *model))
    embedding = matcher.embed(Image.new("RGB", PORTRAIT_SIZE, (255, 51, 0)))
    np.testing.assert_allclose(embedding / 2, [1, -0.6, -1], atol=1e-3)


def test_a_real_faces_eyes_land_where_arcface_expects_them(photos):
    predictor = dlib.shape_predictor(str(MATCHER.model_paths[DLIB_LANDMARKS]))
    for photo in photos:
        portrait = Image.fromarray(decode_image(MATCHER.extract(sample(photo)).crop, "RGB").pixels)
        shape = predictor(arcface_chip(portrait), dlib.rectangle(12, 24, 100, 112))
        corners = np.array([(point.x, point.y) for point in shape.parts()])
        eyes = corners[:4].reshape(2, 2, 2).mean(axis=1)
        np.testing.assert_allclose(eyes, [(73.5, 51.5), (38.3, 51.7)], atol=3)


def test_another_model_takes_a_kept_crop(photos, tmp_path):
    matcher = load_matcher(f"onnx-face:{save_model(tmp_path / 'net.onnx', PLAIN)}")
    kept = Sample(MATCHER.extract(sample(photos[0])).crop, kept=True)
    assert vector(kept, matcher) @ vector(sample(photos[0]), matcher) > 0.99


def test_the_version_follows_the_files_content_however_it_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("IDSIEVE_MODELS", str(tmp_path))
    names = save_model(tmp_path / "net.onnx", PLAIN), str(tmp_path), "net.onnx"
    [stamp] = {OnnxFaceMatcher(name).stamp for name in names}
    assert OnnxFaceMatcher(save_model(tmp_path / "other.onnx", SELF_SCALING)).stamp != stamp
    with pytest.raises(ModelError, match=r"holds 2 \.onnx files"):
        _ = OnnxFaceMatcher(str(tmp_path)).stamp


def test_an_unusable_model_is_the_models_fault(tmp_path):
    (tmp_path / "text.onnx").write_text("not a model")
    save_model(tmp_path / "small.onnx", PLAIN, "1, 3, 96, 96")
    for name, message in ("absent", "no model"), ("text", "not an ONNX"), ("small", "112x112"):
        with pytest.raises(ModelError, match=message):
            _ = OnnxFaceMatcher(str(tmp_path / f"{name}.onnx")).template_bytes
