from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw, ImageFont

from idsieve.biometrics.errors import BadSampleError
from idsieve.biometrics.formats.images import decode_image, encode_image
from idsieve.biometrics.formats.minutiae_records import read_record, write_iso
from idsieve.biometrics.matchers.finger.extraction import extract_print
from idsieve.biometrics.matchers.finger.leader import find_minutiae
from idsieve.biometrics.matchers.finger.ridges import find_ridges, resize
from idsieve.biometrics.matchers.finger.synthetic_images import finger_image
from idsieve.biometrics.matchers.registry import load_matcher
from idsieve.biometrics.samples import Sample
from idsieve.cli.remedies import REMEDIES
from tests.support.datasets import FVC, files

MATCHER = load_matcher("minutiae")
PRINT = finger_image(1, 0)
Y, X = np.indices((320, 320))


def sample(pixels, tag=None, dpi=None):
    return Sample(encode_image(np.asarray(pixels, np.uint8), "PNG", dpi=tag), dpi)


def score(first, second):
    templates = MATCHER.stack([MATCHER.extract(one).template for one in (first, second)])
    return MATCHER.compare(templates[0], templates, np.array([1]))[0]


def writing(size, shape=(320, 320)):
    page = Image.new("L", shape[::-1], 245)
    for top in range(0, shape[0], size + 2):
        line = "the quick brown fox jumps over the lazy dog "[top % 11 :] * 4
        ImageDraw.Draw(page).text((0, top), line, 10, ImageFont.load_default(size))
    return np.array(page)


def on_a_page(pixels):
    page = np.vstack([writing(60, (500, 1300)), np.full((900, 1300), 245, np.uint8)])
    page[700:1200, 500:1000] = np.pad(np.full((490, 490), 245), 5)
    page[750 : 750 + len(pixels), 600 : 600 + pixels.shape[1]] = pixels
    return page


@pytest.fixture(scope="module")
def mate():
    """Another impression of PRINT's finger, and the score that the two have as they are."""
    other = sample(finger_image(1, 1))
    return other, score(sample(PRINT), other)


def test_synthetic_fingers_repeat_and_match_their_own_kind(mate):
    assert np.array_equal(finger_image(1, 0), PRINT)
    strangers = [finger_image(2, 0), finger_image(1, 0, seed=1)]
    assert mate[1] > 30 > 2 * max(score(sample(other), mate[0]) for other in strangers)


@pytest.mark.parametrize(
    ("dpi", "tag", "stated"),
    [
        *[(250, None, 250), (1000, None, 1000), (1000, 500, 1000)],
        *[(300, 300, None), (600, 600, None), (1000, 1000, None)],
        *[(500, 1, None), (500, 72, None), (500, 300, None), (500, 1000, None)],
        *[(400, None, None), (600, None, None)],
    ],
)
def test_a_scan_is_matched_at_its_true_resolution(mate, dpi, tag, stated):
    assert score(sample(resize(PRINT, dpi / 500), tag, stated), mate[0]) > 0.5 * mate[1]


@pytest.mark.parametrize(
    ("dpi", "tag", "stated"),
    [
        *[(250, None, None), (1000, None, None), (1000, 96, None), (1000, 500, None)],
        *[(1000, None, 500), (500, None, 1000), (500, None, 72), (500, None, 0)],
    ],
)
def test_a_resolution_that_the_ridges_contradict_is_refused(dpi, tag, stated):
    with pytest.raises(BadSampleError) as refusal:
        extract_print(sample(resize(PRINT, dpi / 500), tag, stated))
    assert refusal.value.code == ("no_dpi" if stated is None else "bad_dpi")


@pytest.mark.parametrize(("dpi", "stated"), [(250, None), (1000, None), (1000, 500), (500, 250)])
def test_a_probe_at_a_contradicted_resolution_is_matched_with_a_doubt(mate, dpi, stated):
    probe = replace(sample(resize(PRINT, dpi / 500), dpi=stated), probe=True)
    assert "true resolution" in extract_print(probe).doubt
    assert score(probe, mate[0]) > 0.5 * mate[1]


def on_a_platen(pixels, contrast, noise):
    """Under uneven light, in a dark frame, so that the image's range says nothing."""
    y, x = np.indices(pixels.shape)
    light = 240 - np.hypot(x - 160, y - 190) / 5
    grain = np.random.default_rng(0).normal(0, noise, pixels.shape)
    return np.pad((light - contrast * (245.0 - pixels) + grain).clip(0, 255), 12)


@pytest.mark.parametrize(("contrast", "noise"), [(0, 1), (0, 5), (0.04, 0), (0.04, 2), (0.06, 1)])
def test_an_empty_platen_and_a_residue_are_refused(contrast, noise):
    with pytest.raises(BadSampleError, match="no fingerprint"):
        extract_print(replace(sample(on_a_platen(PRINT, contrast, noise)), probe=True))


def test_a_faint_print_is_no_residue(mate):
    assert score(sample(on_a_platen(PRINT, 0.15, 2)), mate[0]) > 0.7 * mate[1]


def test_a_small_finger_matches_itself(mate):
    first, second = (sample(resize(finger_image(1, n), 0.72)) for n in (0, 1))
    assert score(first, second) > 0.6 * mate[1]


@pytest.mark.parametrize("change", [np.invert, lambda pixels: np.pad(pixels, 50), on_a_page])
def test_a_print_is_found_in_odd_surroundings(mate, change):
    assert score(sample(change(PRINT)), mate[0]) > 0.5 * mate[1]


@pytest.mark.parametrize(
    ("pixels", "reason"),
    [
        (np.full((300, 300), 200), "blank"),
        (PRINT[:8, :8], "too small"),
        (PRINT[90:170, 120:200], "too few minutiae"),
        (np.hstack([np.pad(PRINT, 40, constant_values=245)] * 2), "several prints"),
        (np.random.default_rng(0).integers(256, size=(320, 320)), "no fingerprint"),
        (resize(np.random.default_rng(0).integers(256, size=(80, 80), dtype="u1"), 4), "no finger"),
        (128 + 100 * np.sin(0.6 * X + 0.3 * Y), "no fingerprint"),
        (X * 255 // 320, "no fingerprint"),
        (writing(9), "no fingerprint"),
        (writing(24), "no fingerprint"),
    ],
)
def test_what_cannot_be_used_is_refused_with_the_reason(pixels, reason):
    with pytest.raises(BadSampleError, match=reason):
        extract_print(sample(pixels))


@given(
    st.integers(1, 130), st.integers(1, 130), st.floats(0.1, 3), st.none() | st.integers(-1, 5000)
)
def test_any_small_image_gives_minutiae_inside_it_or_a_reason(height, width, scale, dpi):
    try:
        found = extract_print(sample(resize(PRINT[130:, 100:][:height, :width], scale), dpi=dpi))
    except BadSampleError as error:
        assert ";" in str(error) or error.code in REMEDIES  # the cause, then the remedy
    else:
        assert 0 <= found.minutiae.x.min() <= found.minutiae.x.max() < found.minutiae.width


@pytest.mark.parametrize("period", [4, 6.5, 9, 12.5, 18, 36])
def test_the_period_of_rings_is_measured(period):
    y, x = np.indices((int(30 * period),) * 2) - 15 * period
    rings = 128 + 60 * np.sin(2 * np.pi * np.hypot(x, y) / period)
    assert find_ridges(rings.astype(np.uint8)).period == pytest.approx(period, rel=0.04)


def test_quality_falls_with_noise_and_with_area():
    noisy = (PRINT + np.random.default_rng(0).normal(0, 70, PRINT.shape)).clip(0, 255)
    whole, *poorer = (MATCHER.extract(sample(p)).quality for p in (PRINT, noisy, PRINT[:200]))
    assert whole > max(poorer)


def test_the_kept_crop_is_small_at_500_dpi_and_as_good(mate):
    found = extract_print(sample(resize(on_a_page(PRINT), 1.5), dpi=750))
    kept = Sample(found.crop, kept=True)
    image = decode_image(found.crop, "L")
    assert len(found.crop) < 40_000
    assert (image.dpi, *image.pixels.shape) == (500, found.minutiae.height, found.minutiae.width)
    assert extract_print(kept).crop == found.crop
    assert score(kept, mate[0]) > 0.8 * mate[1]


def test_a_kept_crop_is_never_refused():
    assert MATCHER.extract(replace(sample(np.zeros((20, 20))), kept=True)).quality == 0


def test_a_record_is_its_own_crop_and_needs_enough_minutiae():
    minutiae = extract_print(sample(PRINT)).minutiae
    record = write_iso(minutiae)
    found = extract_print(Sample(record))
    assert (found.crop, len(found.minutiae)) == (record, len(minutiae))
    few = {name: getattr(minutiae, name)[:3] for name in ("x", "y", "angle", "kind", "quality")}
    with pytest.raises(BadSampleError, match="too few minutiae"):
        extract_print(Sample(write_iso(replace(minutiae, **few))))


def test_angles_agree_with_another_vendors(data):
    pixels = decode_image((data / "finger/fvc2002-db1/103/1.png").read_bytes(), "L").pixels
    ours = find_minutiae(pixels)
    theirs = read_record((data / "formats/iso-19794-2/fvc2002-db1/103/1.iso").read_bytes())
    # That vendor stretched each image to the size in the record's header.
    across, down = ours.width / theirs.width, ours.height / theirs.height
    apart = np.hypot(theirs.x[:, None] * across - ours.x, theirs.y[:, None] * down - ours.y)
    paired = apart.min(axis=1) < 9
    angle = np.arctan2(np.sin(theirs.angle) * down, np.cos(theirs.angle) * across)
    turn = (angle - ours.angle[apart.argmin(axis=1)])[paired]
    assert paired.mean() > 0.8
    assert np.cos(turn).min() > 0.85


def test_real_prints_pass_without_a_resolution_and_faces_and_palms_do_not(data):
    for name in FVC:
        assert MATCHER.extract(Sample(files(name)[3].read_bytes())).quality > 0.2
    for name in ("face/lfw", "face/orl", "palm/tongji"):
        for path in files(name)[:60:20]:
            with pytest.raises(BadSampleError, match="no fingerprint"):
                extract_print(Sample(path.read_bytes()))
