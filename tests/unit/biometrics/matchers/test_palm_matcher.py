from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw, ImageOps

from idsieve.biometrics.errors import BadSampleError
from idsieve.biometrics.formats.images import encode_image
from idsieve.biometrics.matchers.base import score_matrix
from idsieve.biometrics.matchers.palm.comparison import agreements, pack_code
from idsieve.biometrics.matchers.palm.lines import competitive_code, line_responses
from idsieve.biometrics.matchers.palm.synthetic import palm_image
from idsieve.biometrics.matchers.registry import load_matcher
from idsieve.biometrics.samples import Sample
from tests.support.palms import empty_frame

MATCHER = load_matcher("competitive-code")


def sample(pixels):
    return Sample(encode_image(np.asarray(pixels), "PNG"))


def templates_of(samples):
    return MATCHER.stack([MATCHER.extract(one).template for one in samples])


def rank_one(kernel, probes, gallery):
    return (score_matrix(kernel, probes, gallery).argmax(axis=1) == np.arange(len(probes))).mean()


def literal_agreement(probe, code):
    padded = np.pad(probe.astype(float), ((0, 0), (4, 4), (4, 4)), constant_values=np.nan)
    distances = np.empty((9, 9, 4, 4))
    for y, x in product(range(9), repeat=2):
        differences = np.nan_to_num(np.abs(padded[:, y : y + 32, x : x + 32] - code), nan=0.5)
        distances[y, x] = np.floor(differences.reshape(3, 4, 8, 4, 8).sum(axis=(0, 2, 4)))
    totals = [distances[y : y + 3, x : x + 3].min(axis=(0, 1)).sum() for y, x in np.ndindex(7, 7)]
    return 1 - min(totals) / 1536


@given(st.integers(0, 1000), st.integers(-6, 6), st.integers(-6, 6), st.sampled_from([0, 0.5, 1]))
def test_the_kernel_equals_the_literal_comparison(seed, down, right, ones):
    probe, other = np.random.default_rng(seed).random((2, 3, 32, 32)) < ones
    codes = other, ~probe, np.roll(probe, (down, right), (1, 2))
    scores = agreements(pack_code(probe), np.array([pack_code(c) for c in codes]), np.arange(3))
    np.testing.assert_allclose(scores, [literal_agreement(probe, c) for c in codes], atol=1e-6)


def test_codes_differ_by_the_angle_between_their_lines():
    y, x = np.mgrid[:128, :128] - 66
    codes = []
    for angle in np.arange(6) * np.pi / 6:
        line = 150 - 60 * np.exp(-((x * np.cos(angle) + y * np.sin(angle)) ** 2) / 4)
        codes.append(competitive_code(line_responses(line.astype(np.uint8)))[:, 16, 16])
    for first, second in np.ndindex(6, 6):
        steps = abs(first - second)
        assert (codes[first] != codes[second]).sum() == min(steps, 6 - steps)


def test_generated_palms_are_repeatable_accepted_and_told_apart():
    gallery = templates_of(sample(palm_image(person, 0, seed=3)) for person in range(40))
    probes = templates_of(sample(palm_image(person, 1, seed=3)) for person in range(40))
    np.testing.assert_array_equal(MATCHER.generate(40, seed=3), gallery)
    assert rank_one(MATCHER.compare, probes, gallery) == 1
    assert rank_one(MATCHER.smooth, probes, gallery) >= 0.9
    assert MATCHER.vectors(gallery).shape == (40, 600)


def test_a_kept_crop_gives_nearly_the_same_template():
    first = MATCHER.extract(sample(palm_image(0, 0)))
    again = MATCHER.extract(Sample(first.crop, kept=True))
    templates = MATCHER.stack([first.template, again.template])
    assert MATCHER.compare(templates[0], templates, np.array([1])) > 0.8
    assert again.crop == first.crop


def whole_hand(background):
    shape = Image.new("L", (256, 256))
    draw = ImageDraw.Draw(shape)
    draw.ellipse((70, 105, 190, 256), 255)
    for tip in (55, 55), (105, 22), (150, 15), (200, 40), (245, 135):
        draw.line([(130, 180), tip], 255, 25)
    skin = Image.fromarray(palm_image(0, 0)).resize(shape.size)
    return Image.composite(skin, Image.new("L", shape.size, background), shape)


@pytest.mark.parametrize(
    ("pixels", "cause"),
    [
        (np.full((128, 128), 200, np.uint8), "blank"),
        (np.random.default_rng(0).integers(0, 256, (300, 300), np.uint8), "noise"),
        (palm_image(0, 0)[:40, :40], "smaller than 64"),
        (palm_image(0, 0)[:70], "far from square"),
        (whole_hand(15), "whole hand|not just skin"),
        (whole_hand(230), "whole hand|not just skin"),
    ],
)
def test_what_is_not_a_palm_region_is_refused_with_the_cause(pixels, cause):
    with pytest.raises(BadSampleError, match=f"not a palm region: .*({cause})"):
        MATCHER.extract(sample(pixels))


@given(st.integers(1000, 2000), st.sampled_from([128, 300]))
def test_a_sensors_empty_frame_is_refused(seed, side):
    with pytest.raises(BadSampleError, match="not a palm region"):
        MATCHER.extract(sample(empty_frame(seed, side)))


@given(st.integers(0, 10**6), st.integers(0, 20))
def test_every_generated_palm_is_accepted_without_doubt(person, impression):
    assert MATCHER.extract(sample(palm_image(person, impression))).doubt is None


@pytest.mark.parametrize(
    ("pattern", "cause"),
    [("face/lfw/000*/00.jpg", "a face"), ("face/orl/*1/*", "a face"), ("finger/*/*1/*1.*", "")],
)
def test_real_faces_and_fingerprints_are_refused(data, pattern, cause):
    paths = sorted(data.glob(pattern))[:15]
    assert paths
    for path in paths:
        with pytest.raises(BadSampleError, match=f"not a palm region: .*{cause}"):
            MATCHER.extract(Sample(path.read_bytes()))


@pytest.mark.parametrize(
    "sensor",
    [
        lambda image: image,
        ImageOps.equalize,
        lambda image: image.point(lambda level: level // 3),
        lambda image: image.resize((80, 80)),
        lambda image: ImageOps.colorize(image.resize((600, 560)), "#301008", "#ffe0c8"),
    ],
    ids=["plain", "equalised", "dim", "small", "large and coloured"],
)
def test_real_palms_are_found_between_visits_and_sensors(data, sensor):
    folders = sorted((data / "palm/tongji").iterdir())[1:60:2]
    gallery = templates_of(Sample((folder / "a0.png").read_bytes()) for folder in folders)
    images = (np.asarray(sensor(Image.open(folder / "b0.png"))) for folder in folders)
    probes = templates_of(Sample(encode_image(image, "JPEG", quality=75)) for image in images)
    assert rank_one(MATCHER.compare, probes, gallery) == 1
