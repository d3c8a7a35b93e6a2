from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from idsieve.biometrics.errors import BadSampleError
from idsieve.biometrics.formats.minutiae import Minutiae
from idsieve.biometrics.formats.minutiae_records import write_iso
from idsieve.biometrics.kernels.threads import limit_threads
from idsieve.biometrics.matchers.base import score_matrix
from idsieve.biometrics.matchers.finger import descriptors, pairing, spectrum
from idsieve.biometrics.matchers.finger.matcher import TEMPLATE_VERSION, MinutiaeMatcher
from idsieve.biometrics.matchers.finger.screen import ANCHORS, HANDICAPS
from idsieve.biometrics.matchers.finger.synthetic import finger_templates
from idsieve.biometrics.matchers.finger.template import (
    CAPACITY,
    HEADER,
    SIGNS,
    STRIDE,
    as_words,
    pack,
    unpack,
)
from idsieve.biometrics.samples import Sample

MATCHER = MinutiaeMatcher()
KERNELS = [MATCHER.smooth, MATCHER.screen, MATCHER.compare]


@pytest.fixture(scope="module")
def gallery():
    return finger_templates(range(200), 0)


@pytest.fixture(scope="module")
def probes():
    return finger_templates(range(100), 1)


def strewn(count, seed):
    """Minutiae on a whorl, as dense as a real finger's, so that more of them cover more skin."""
    random = np.random.default_rng(seed)
    around = random.uniform(0, 2 * np.pi, count)
    radius = np.sqrt(random.random(count) * count * 1600 / np.pi)
    angle = (around + np.pi * (random.integers(2, size=count) + 0.5)) % (2 * np.pi)
    x, y = np.rint([500 + radius * np.cos(around), 500 - radius * np.sin(around)])
    columns = np.float32([x, y, angle, random.uniform(0.7, 1, count)])
    kind = random.integers(1, 3, count, np.uint8)
    return Minutiae(*columns[:3], kind, columns[3], 1000, 1000)


def part(minutiae, kept):
    fields = ("x", "y", "angle", "kind", "quality")
    return replace(minutiae, **{name: getattr(minutiae, name)[kept] for name in fields})


def moved(minutiae, motion):
    """`motion` maps places, as complex numbers about the centre, and so turns directions too."""
    place = minutiae.x - minutiae.x.mean() - 1j * (minutiae.y - minutiae.y.mean())
    to, ahead = motion(place), motion(place + np.exp(1j * minutiae.angle))
    return replace(minutiae, x=600 + to.real, y=600 - to.imag, angle=np.angle(ahead - to))


def score(kernel, probe, template):
    return kernel(probe, template[None], np.arange(1))[0]


def bits_of(template):
    words = as_words(template)[0]
    records = words[HEADER:].reshape(-1, STRIDE)[: words[0], 1:]
    return np.unpackbits(records.copy().view(np.uint8), axis=1, bitorder="little")


def triangle(turns):
    return np.abs(turns - np.rint(turns)) - 0.25


def plain_spectrum(minutiae):
    first, second, phase, amplitude = spectrum.WAVES
    place, sums = minutiae.x - 1j * minutiae.y, np.zeros((spectrum.RADIAL, spectrum.ANGULAR))
    for one, two in np.argwhere(~np.eye(len(place), dtype=bool)):
        line = place[two] - place[one]
        weight = np.clip((spectrum.RADIUS - abs(line)) / spectrum.FADE, 0, 1)
        weight *= minutiae.quality[one] * minutiae.quality[two] / np.sqrt(abs(line) + 20)
        share = np.log1p(abs(line) / spectrum.LINEAR) / np.log1p(spectrum.RADIUS / spectrum.LINEAR)
        a, b = (minutiae.angle[[one, two]] - np.angle([line, -line])) / (2 * np.pi)
        angular = amplitude * triangle(first * a + second * b + phase)
        sums += weight * np.outer(triangle(np.arange(spectrum.RADIAL) / 2 * share), angular)
    return sums.reshape(spectrum.RADIAL, -1, 16).swapaxes(0, 1).reshape(32, 16)


def test_descriptors_equal_their_definition():
    minutiae = strewn(40, 0)
    columns = minutiae.x, minutiae.y, minutiae.angle, minutiae.quality
    words = descriptors.describe(*columns, len(minutiae))
    place = minutiae.x + 1j * minutiae.y
    offset = (place - place[:, None]) * np.exp(1j * minutiae.angle[:, None])
    turn = (minutiae.angle[:, None] - minutiae.angle) / (2 * np.pi)
    weight = np.clip((descriptors.RADIUS - abs(offset)) / descriptors.FADE, 0, 1) * minutiae.quality
    np.fill_diagonal(weight, 0)
    phase = np.stack([offset.real, offset.imag, turn, np.ones_like(turn)], -1) @ descriptors.WAVES
    sums = (weight[..., None] * triangle(phase)).sum(axis=1)
    bits = np.unpackbits(words.view(np.uint8), axis=1, bitorder="little")
    assert np.all((bits == (sums > 0)) | (abs(sums) < 1e-4))


def test_smooth_is_the_cosine_of_a_spectrum_and_stored_signs(gallery, probes):
    plain = plain_spectrum(unpack(probes[0]))
    signs = (as_words(gallery)[:, None, SIGNS:HEADER] >> np.arange(32)[:, None] & 1) * 2 - 1
    expected = (signs * plain).sum(axis=(1, 2)) / np.linalg.norm(plain) / np.sqrt(512)
    assert MATCHER.smooth(probes[0], gallery, np.arange(200)) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("row", range(4))
def test_screen_equals_its_definition(gallery, probes, row):
    ours, theirs = unpack(probes[0]), unpack(gallery[row])
    alike = 1 - 2 * (bits_of(probes[0])[:, None] != bits_of(gallery[row])).mean(axis=2)
    theirs, likeness = part(theirs, alike.argmax(axis=1)), alike.max(axis=1).clip(0)
    turn = np.exp(1j * (ours.angle - theirs.angle))
    here, there = ours.x + 1j * ours.y, theirs.x + 1j * theirs.y
    supports = []
    for anchor in np.argsort(-likeness, stable=True)[:ANCHORS]:
        error = abs((here - here[anchor]) * turn[anchor] - (there - there[anchor]))
        offset = error / np.hypot(pairing.SLACK, pairing.STRETCH * abs(here - here[anchor]))
        twist = np.angle(turn / turn[anchor]) / (2 * np.pi * pairing.TWIST)
        supports.append(likeness @ (1 - offset**2 - twist**2).clip(0))
    expected = max(supports) * HANDICAPS[alike.shape[1]]
    assert score(MATCHER.screen, probes[0], gallery[row]) == pytest.approx(expected, abs=1e-3)


def test_stored_templates_stay_comparable():
    """If this fails, raise TEMPLATE_VERSION and write the new words here."""
    x, y, angle = np.float32([[10, 61, 33, 90], [20, 37, 88, 71], [0.3, 1.1, 4.0, 5.2]])
    template = pack(Minutiae(x, y, angle, np.uint8([1, 2, 1, 0]), np.ones(4, np.float32), 99, 99))
    stored = np.frombuffer(bytes.fromhex(STORED), np.uint8)
    assert TEMPLATE_VERSION == "2"
    assert np.bitwise_count(template[: len(stored)] ^ stored).sum() <= 2  # sums near zero may flip


STORED = (
    "04000000630063000000000066a5c964964e9b4659999933932699ec3933c926b23366c6677652dbe476cdcc"
    "a49b66b36ca4ec93cc4ea466da333131cd249bce93a999464e995266cece64c63d94d0e2af0727c51c307eb4"
    "1d656c9fc4fcca340a50c0d0d47f44bf57919b7139d440a28fa10325"
)


@given(st.integers(1, CAPACITY), st.integers(0, 5000), st.integers(0, 99))
def test_packing_keeps_the_minutiae(count, shift, seed):
    before = strewn(count, seed)
    before = replace(before, x=before.x + shift, width=1000 + shift)
    after = unpack(pack(before))
    before, after = (part(m, np.lexsort((m.kind, m.y, m.x))) for m in (before, after))
    assert np.array_equal([before.x, before.y, before.kind], [after.x, after.y, after.kind])
    assert abs(np.exp(1j * before.angle) - np.exp(1j * after.angle)).max() < 0.02
    assert (after.width, after.height) == (before.width, before.height)


def test_an_exported_template_comes_back_as_the_same_finger(gallery):
    _, record = MATCHER.export(gallery[3])
    [again] = MATCHER.stack([MATCHER.extract(Sample(record)).template])
    itself = score(MATCHER.compare, gallery[3], gallery[3])
    assert score(MATCHER.compare, again, gallery[3]) == pytest.approx(itself, rel=0.05)


def test_a_record_far_larger_than_a_finger_is_refused():
    minutiae = strewn(40, 0)
    record = write_iso(replace(minutiae, x=minutiae.x * 12, y=minutiae.y * 12))
    with pytest.raises(BadSampleError, match="wider than one finger"):
        MATCHER.extract(Sample(record))


@pytest.mark.parametrize("level", [0.0, 0.05, 0.5])
def test_the_scale_of_a_vendors_qualities_does_not_matter(level):
    minutiae = strewn(30, 1)
    graded = [pack(replace(minutiae, quality=np.full(30, q, np.float32))) for q in (level, 1)]
    assert np.array_equal(*graded)


@pytest.mark.parametrize(("kernel", "floor"), list(zip(KERNELS, [0.75, 0.98, 0.99], strict=True)))
def test_mates_come_first(gallery, probes, kernel, floor):
    assert np.mean(score_matrix(kernel, probes, gallery).argmax(axis=1) == np.arange(100)) >= floor


def test_whitened_smooth_scores_put_mates_near_the_top(probes):
    enrolled, references = finger_templates(range(1500), 0), MATCHER.generate(256, seed=0)
    known, asked = (score_matrix(MATCHER.smooth, t, references) for t in (enrolled, probes))
    values, vectors = np.linalg.eigh(np.cov(known.T))
    whitening = vectors / np.sqrt(values + 0.1 * values.mean())
    known, asked = ((scores - known.mean(axis=0)) @ whitening for scores in (known, asked))
    cosines = asked @ known.T / np.linalg.norm(known, axis=1)
    assert np.quantile((cosines > cosines.diagonal()[:, None]).mean(axis=1), 0.9) < 0.01


@given(st.floats(0, 2 * np.pi), st.sampled_from(KERNELS))
def test_turning_a_print_hardly_changes_its_score(gallery, probes, turn, kernel):
    upright = unpack(probes[0])
    turned = pack(moved(upright, lambda place: place * np.exp(1j * turn)))
    expected = score(kernel, pack(upright), gallery[0])
    assert score(kernel, turned, gallery[0]) == pytest.approx(expected, rel=0.12)


@pytest.mark.parametrize(
    "motion",
    [
        pytest.param(lambda z: z * np.exp(0.35j * np.exp(-(abs(z) ** 2) / 120**2)), id="twisted"),
        pytest.param(lambda z: z + 0.15 * z.imag, id="sheared"),
        pytest.param(lambda z: z * 1.1, id="enlarged"),
    ],
)
def test_distorted_skin_is_found(gallery, probes, motion):
    bent = np.array([pack(moved(unpack(probe), motion)) for probe in probes[:30]])
    assert np.array_equal(score_matrix(MATCHER.compare, bent, gallery).argmax(axis=1), range(30))


@pytest.mark.parametrize("kernel", KERNELS[1:])
def test_a_rolled_print_matches_a_plain_one_either_way(kernel):
    rolled = [strewn(190, seed) for seed in range(20)]
    plain = np.array([pack(part(m, np.hypot(m.x - 580, m.y - 540) < 130)) for m in rolled])
    rolled = np.array([pack(minutiae) for minutiae in rolled])
    for scores in score_matrix(kernel, plain, rolled), score_matrix(kernel, rolled, plain):
        assert scores.diagonal().min() > 2 * scores[~np.eye(20, dtype=bool)].max()


def test_more_minutiae_do_not_raise_the_impostors_tail():
    tails = []
    for count in 15, 45, 100:
        prints = np.array([pack(strewn(count, seed)) for seed in range(100)])
        tails.append(np.quantile(score_matrix(MATCHER.compare, prints[:50], prints[50:]), 0.995))
    assert max(tails) < 13
    assert tails[2] < tails[0] + 2


@pytest.mark.parametrize("kernel", KERNELS)
def test_a_score_does_not_depend_on_the_rows_before_it(gallery, probes, kernel):
    rows = np.random.default_rng(0).integers(200, size=60)
    alone = [score(kernel, probes[0], gallery[row]) for row in rows]
    assert kernel(probes[0], gallery, rows).tolist() == alone
    assert kernel(probes[0], gallery, rows[:0]).shape == (0,)


@pytest.mark.parametrize("kernel", KERNELS)
def test_odd_and_damaged_templates_match_nobody(gallery, kernel):
    heap = moved(strewn(60, 0), lambda place: place * 1e-3)
    line = moved(strewn(60, 1), lambda place: place.real + 0j)
    odd = [pack(m) for m in (strewn(0, 0), strewn(1, 0), strewn(2, 1), heap, line)]
    noise = np.random.default_rng(0).integers(256, size=(20, MATCHER.template_bytes), dtype="u1")
    odd = np.concatenate([odd, noise])
    typical = np.median([score(kernel, template, template) for template in gallery])
    for scores in score_matrix(kernel, odd, gallery), score_matrix(kernel, gallery, odd):
        assert scores.max() < 0.3 * typical
    assert np.isfinite(score_matrix(kernel, odd, odd)).all()


@pytest.mark.parametrize("row", [-1, 200])
def test_a_row_outside_the_gallery_is_refused(gallery, row):
    with pytest.raises(IndexError):
        MATCHER.screen(gallery[0], gallery, np.array([0, row]))


def test_a_synthetic_finger_depends_on_its_person_and_seed_alone(gallery):
    with limit_threads(1):
        assert np.array_equal(finger_templates([150, 7], 0), gallery[[150, 7]])
    others = np.concatenate([finger_templates(range(20), 0, seed=1), MATCHER.generate(20, seed=0)])
    assert score_matrix(MATCHER.compare, others, gallery[:40]).max() < 20


def test_real_prints_are_told_apart(data):
    folders = sorted((data / "finger/fvc2002-db3").iterdir())[:4]
    samples = [Sample((folder / f"{n}.png").read_bytes()) for n in (1, 2) for folder in folders]
    templates = MATCHER.stack([MATCHER.extract(sample).template for sample in samples])
    scores = score_matrix(MATCHER.compare, templates[4:], templates[:4])
    assert scores.diagonal().min() > 20 > scores[~np.eye(4, dtype=bool)].max()
