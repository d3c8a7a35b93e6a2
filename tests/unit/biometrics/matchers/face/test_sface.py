from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from idsieve.biometrics.errors import BadSampleError
from idsieve.biometrics.matchers.face import avx2_matrix, yunet
from idsieve.biometrics.matchers.face.detection import new_face
from idsieve.biometrics.matchers.face.geometry import PORTRAIT_SIZE
from idsieve.biometrics.matchers.face.quality import FAULTS, UNCLEAR, assess
from idsieve.biometrics.matchers.face.sface import POORNESS
from idsieve.biometrics.matchers.face.sface_network import embed_chips
from idsieve.biometrics.matchers.model_files import find_models, onnx_session
from idsieve.biometrics.matchers.model_list import SFACE, YUNET
from idsieve.biometrics.matchers.onnx_graph import split_layers
from idsieve.biometrics.matchers.palm.synthetic import palm_image
from idsieve.biometrics.matchers.registry import load_matcher
from idsieve.biometrics.samples import Sample
from tests.support import spoiling
from tests.support.faces import likeness, photo, sample

MATCHER = load_matcher("sface")


def textures(count, side):
    images = (np.dstack([palm_image(n, c) for c in range(3)]) for n in range(count))
    return np.array([Image.fromarray(image).resize((side, side)) for image in images])


def run_as_published(model, name, image):
    graph = onnx.load(*find_models([model]))
    del graph.graph.input[1:]  # SFace lists weights that it no longer has
    if model == YUNET:  # ONNX Runtime cannot unpack some of its weights
        layers, values = split_layers(graph)
        weights = [onnx.numpy_helper.from_array(value, key) for key, value in values.items()]
        ends = graph.graph.input, graph.graph.output
        graph.graph.CopyFrom(onnx.helper.make_graph(layers, "unpacked", *ends, weights))
    session = onnx_session(graph.SerializeToString())
    outputs = session.run(None, {name: image.transpose(2, 0, 1)[None].astype(np.float32)})
    return dict(zip((one.name for one in session.get_outputs()), outputs, strict=True))


def test_the_network_in_bytes_agrees_with_the_published_one():
    chips = textures(3, 112)
    chips[2, :, 56:] = 255 * (np.indices((112, 56, 3)).sum(axis=0) // 9 % 2)  # the harshest edges
    vectors, _ = embed_chips(chips)
    for chip, vector in zip(chips, vectors, strict=True):
        expected = run_as_published(SFACE, "data", chip)["fc1"][0]
        assert np.linalg.norm(vector - expected) < 1  # a face's vector is 9 to 14 long
    np.testing.assert_array_equal(embed_chips(chips[1:2])[0][0], vectors[1])


@pytest.mark.skipif(not avx2_matrix.pays_here(), reason="this processor does not use the kernel")
class TestAvx2Kernel:
    @given(st.integers(1, 110), st.sampled_from([32, 64, 256]), st.sampled_from([16, 48]))
    def test_it_multiplies_exactly(self, rows, channels, columns):
        random = np.random.default_rng(rows)
        levels = random.normal(128, 40, (rows, channels)).clip(0, 255).astype(np.uint8)
        matrix = random.normal(0, 18, (channels, columns)).clip(-63, 63).astype(np.int8)
        products = avx2_matrix.multiply(levels, avx2_matrix.arrange(matrix, 128))
        np.testing.assert_array_equal(products, (levels.astype(int) - 128) @ matrix)

    def test_the_network_gives_the_same_with_onnx_runtime(self, monkeypatch):
        chips = textures(4, 112)
        own, _ = embed_chips(chips)
        monkeypatch.setattr(avx2_matrix, "pays_here", lambda: False)
        np.testing.assert_array_equal(own, embed_chips(chips)[0])


def test_the_detector_equals_the_published_one():
    [image] = textures(1, 640)
    expected = run_as_published(YUNET, "input", image[..., ::-1])
    levels = yunet._session().run(None, {"images": image.transpose(2, 0, 1)[None].astype("f4")})
    for stride, cells in zip(yunet.STRIDES, levels, strict=True):
        cells = cells.reshape(-1, 16)
        cells[:, :2] = 1 / (1 + np.exp(-cells[:, :2]))
        heads = [expected[f"{head}_{stride}"][0] for head in ("cls", "obj", "bbox", "kps")]
        np.testing.assert_allclose(cells, np.hstack(heads), atol=2e-3)


def test_people_are_told_apart_from_several_threads(data):
    folders = sorted((data / "face/lfw").iterdir())[1:50:2]
    samples = [
        Sample((one / name).read_bytes()) for name in ("00.jpg", "01.jpg") for one in folders
    ]
    with ThreadPoolExecutor(3) as pool:
        made = list(pool.map(MATCHER.extract, samples))
    templates = MATCHER.stack([one.template for one in made])
    gallery, probes = np.split(MATCHER.vectors(templates), 2)
    assert ((probes @ gallery.T).argmax(axis=1) == np.arange(25)).all()
    assert made[7] == MATCHER.extract(samples[7])
    assert MATCHER.qualities(templates) == pytest.approx([one.quality for one in made])
    assert sum(bool(one.doubt) for one in made) <= 2


def test_only_a_pair_of_poor_faces_scores_less_than_its_cosine():
    random = np.random.default_rng(0)
    templates = MATCHER.templates_of(random.normal(size=(40, 128)), np.linspace(0, 1, 40))
    rows, vectors = random.permutation(40), MATCHER.vectors(templates)
    poorness = POORNESS[templates[:, -1]]
    expected = 1 - (1 - vectors @ vectors.T) * (1 + np.outer(poorness, poorness))
    scores = np.array([MATCHER.compare(probe, templates, rows) for probe in templates])
    np.testing.assert_allclose(scores, expected[:, rows], atol=1e-5)
    plain = MATCHER.smooth(templates[0], templates, rows)
    np.testing.assert_allclose(plain, vectors[rows] @ vectors[0], atol=1e-5)
    assert poorness[0] > 0 == poorness[-1]


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (spoiling.masked, "covered; take the photo again without the mask"),
        (spoiling.sunglasses, "eyes are hidden"),
        (spoiling.blurred, "blurred"),
        (spoiling.dark, "dark"),
        (spoiling.washed_out, "washed out"),
    ],
)
def test_a_spoilt_face_is_recognised_or_doubted_with_its_cause(data, spoil, reason):
    random, doubts = np.random.default_rng(0), []
    for person in range(3, 33, 4):
        plain = photo(person, 1)
        spoilt = sample(spoil(plain, new_face(plain, None, 1).points, random))
        try:
            made = MATCHER.extract(spoilt)
        except BadSampleError as error:
            doubts.append(str(error))
        else:
            assert made.doubt or likeness(spoilt, photo(person)) > 0.33
            doubts += [made.doubt] * bool(made.doubt)
    assert sum(reason in doubt for doubt in doubts) > len(doubts) / 2


@pytest.mark.parametrize("name", FAULTS)
def test_each_fault_lowers_the_quality_and_names_itself(name):
    faultless = {one: fault.begins for one, fault in FAULTS.items()}
    plain, faulty = assess(10, faultless), assess(10, faultless | {name: FAULTS[name].certain})
    assert plain.doubt is None
    assert faulty.quality < plain.quality and faulty.doubt == FAULTS[name].reason
    assert assess(7, faultless).doubt == UNCLEAR


def test_a_kept_crop_is_compact_and_never_loses_its_face(data):
    crop = MATCHER.extract(sample(photo(2).rotate(90))).crop
    assert len(crop) < 20_000
    assert likeness(Sample(crop, kept=True), photo(2)) > 0.95
    assert likeness(sample(photo(2), kept=True), photo(2)) > 0.95


@pytest.mark.parametrize("size", [PORTRAIT_SIZE, (90, 90)])
def test_a_kept_crop_is_never_refused(size):
    made = MATCHER.extract(sample(Image.new("RGB", size, "grey"), kept=True))
    assert made.quality == 0 and made.doubt


def test_generated_references_lose_nothing_of_an_embedding():
    assert np.linalg.matrix_rank(MATCHER.vectors(MATCHER.generate(256, seed=0))) == 128
