"""The rearranged network against the published one, written out layer by layer."""

import numpy as np
import pytest
from scipy.ndimage import maximum_filter
from scipy.special import expit, ndtr

from idsieve.biometrics.errors import ModelError
from idsieve.biometrics.formats.minutiae import BIFURCATION, ENDING
from idsieve.biometrics.matchers.finger.leader import (
    MIN_CONFIDENCE,
    find_minutiae,
    read_weights,
)
from idsieve.biometrics.matchers.finger.synthetic_images import finger_image
from idsieve.biometrics.matchers.model_list import LEADER


def taps(x, kernel, spread=1):
    reach, (height, width) = len(kernel) // 2 * spread, x.shape[:2]
    padded = np.pad(x, [(reach, reach), (reach, reach), (0, 0)])
    for i, j in np.ndindex(kernel.shape[:2]):
        yield padded[i * spread :, j * spread :][:height, :width], kernel[i, j]


def depthwise(x, kernel):
    return sum(shifted * tap[:, 0] for shifted, tap in taps(x, kernel))


def conv(x, kernel, bias=0, spread=1):
    return sum(shifted @ tap for shifted, tap in taps(x, kernel, spread)) + bias


def norm(x, gain, shift):
    return (x - x.mean(2, keepdims=True)) / np.sqrt(x.var(2, keepdims=True) + 1e-3) * gain + shift


def gelu(x):
    return x * ndtr(x)


def pool(x, how):
    return how(x.reshape(len(x) // 2, 2, -1, 2, x.shape[2]), axis=(1, 3))


def double(x):
    return x.repeat(2, 0).repeat(2, 1)


def hourglass(x, block, number):
    skips = []
    for level in range(4):
        skips.append(block(x, f"enc{number}_{level}"))
        first, second = np.split(skips[-1], 2, axis=2)
        x = np.dstack([pool(first, np.max), pool(second, np.mean)])
    for level in (3, 2, 1, 0):
        x = np.dstack([double(block(x, f"dec{number}_{level}")), skips[level]])
    return x


def published_network(pixels):
    weights, image = read_weights(), pixels[..., None].astype(np.float32)

    def stem(name, how):
        near = conv(image, *weights[f"{name}_conv"])
        far = conv(image, *weights[f"{name}_dilated_conv"], spread=2)
        return pool(gelu(norm(np.dstack([near, far]), *weights[f"{name}_ln"])), how)

    def separable(x, name):
        spatial, *pointwise = weights[f"{name}_conv"]
        return gelu(norm(conv(depthwise(x, spatial), *pointwise), *weights[f"{name}_ln"]))

    def bottleneck(x, name):
        y = norm(depthwise(x, *weights[f"{name}_depthwise_conv"]), *weights[f"{name}_ln"])
        y = conv(gelu(conv(y, *weights[f"{name}_conv_exp"])), *weights[f"{name}_conv_red"])
        return conv(x + y, *weights[f"{name}_conv_adj"])

    def head(x, name, output):
        x = conv(double(bottleneck(x, f"{name}_ibc")), *weights[f"{name}_conv1"])
        x = gelu(conv(norm(x, *weights[f"{name}_ln"]), *weights[f"{name}_conv2"]))
        return conv(x, *weights[f"head_conv_{output}"])

    x = hourglass(stem("stem0", np.max), separable, 0)
    views = [gelu(conv(x, *weights[f"attention_conv_d{n}"], spread=n)) for n in (1, 3, 6)]
    x = x * expit(conv(np.dstack(views), *weights["attention_s"]))
    x = hourglass(np.dstack([x, stem("stem1", np.mean)]), bottleneck, 1)
    heat = conv(expit(head(x, "head_0", "pos")), *weights["nms_Gaussian_blur"])[..., 0]
    return heat, head(x, "head_1", "dir"), expit(head(x, "head_2", "typ"))[..., 0]


def test_minutiae_are_those_of_the_published_network():
    pixels = finger_image(0, 0)[96:288, 80:240]
    heat, direction, ending = published_network(pixels)
    peaks = np.argwhere((heat == maximum_filter(heat, 7)) & (heat >= MIN_CONFIDENCE))
    found = find_minutiae(pixels)
    at = found.y.astype(int), found.x.astype(int)
    assert len(found) >= 10
    assert sorted(zip(*at, strict=True)) == sorted(map(tuple, peaks))
    assert found.quality == pytest.approx(heat[at], abs=0.003)
    turn = found.angle - np.arctan2(direction[at][:, 1], direction[at][:, 0])
    assert np.abs(np.exp(1j * turn) - 1).max() < 1e-3
    assert np.array_equal(found.kind, np.where(ending[at] >= 0.5, ENDING, BIFURCATION))


def test_a_blank_image_of_any_size_has_no_minutiae():
    found = find_minutiae(np.full((45, 7), 255, np.uint8))
    assert (len(found), found.width, found.height) == (0, 7, 45)


def test_damaged_weights_are_refused(tmp_path, monkeypatch):
    (tmp_path / LEADER.name).write_bytes(b"something else")
    monkeypatch.setenv("IDSIEVE_MODELS", str(tmp_path))
    with pytest.raises(ModelError, match="damaged"):
        read_weights()
