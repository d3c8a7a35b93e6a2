import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from idsieve.biometrics.errors import BadSampleError, ModelError
from idsieve.biometrics.formats.images import encode_image
from idsieve.biometrics.matchers.embeddings import cosines, pack, packed_bytes, unpack
from idsieve.biometrics.matchers.palm.synthetic import palm_image
from idsieve.biometrics.matchers.registry import load_matcher
from idsieve.biometrics.samples import Sample


@given(st.integers(2, 700), st.integers(0, 1000), st.lists(st.integers(0, 5), max_size=9))
def test_cosines_equal_those_of_the_vectors(length, seed, rows):
    vectors = np.random.default_rng(seed).standard_normal((6, length), np.float32)
    templates, rows = pack(vectors), np.array(rows, np.int64)
    assert templates.shape == (6, packed_bytes(length))
    scores, kept = cosines(templates[0], templates, rows), unpack(templates, length)
    np.testing.assert_allclose(scores, kept[rows] @ kept[0], atol=1e-5)
    exact = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    np.testing.assert_allclose(scores, exact[rows] @ exact[0], atol=0.01)


def test_extreme_and_empty_vectors():
    templates = pack(np.ones((3, 4096), np.float32) * np.array([[1], [-1], [0]], np.float32))
    np.testing.assert_allclose(
        cosines(templates[0], templates, np.arange(3)), [1, -1, 0], atol=1e-6
    )


def test_the_pixels_matcher_ignores_exposure():
    matcher = load_matcher("pixels:palm")
    images = palm_image(0, 0), palm_image(0, 0) // 2, palm_image(1, 0)
    samples = [Sample(encode_image(image, "PNG")) for image in images]
    templates = matcher.stack([matcher.extract(sample).template for sample in samples])
    _, darker, other = matcher.compare(templates[0], templates, np.arange(3))
    assert darker > 0.99 > 0.8 > other
    assert matcher.vectors(templates).shape == (3, 64 * 64)
    assert matcher.stamp != load_matcher("pixels:face").stamp


def test_the_pixels_matcher_refuses_a_blank_image_or_an_unknown_modality():
    with pytest.raises(BadSampleError, match="blank"):
        load_matcher("pixels:face").extract(Sample(encode_image(np.ones((80, 80), "u1"), "PNG")))
    with pytest.raises(ModelError, match="pixels:face"):
        load_matcher("pixels")
