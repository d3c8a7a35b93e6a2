from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from idsieve.biometrics.matchers.finger.looks import mirrored, scaled
from idsieve.biometrics.matchers.finger.synthetic import finger_templates
from idsieve.biometrics.matchers.finger.template import pack, unpack
from idsieve.biometrics.matchers.registry import load_matcher
from tests.support import datasets

correspond = load_matcher("minutiae").correspond


def template(person):
    return finger_templates(np.array([person]), 0, 0)[0]


def misfit(fit):
    placed = fit.points @ fit.placement[:, :2].T + fit.placement[:, 2]
    return np.median(np.hypot(*(placed - fit.partners).T))


@given(st.integers(0, 1000), st.floats(-3.1, 3.1))
def test_a_turned_print_is_turned_back(person, angle):
    upright = unpack(template(person))
    moved = (upright.x + 1j * upright.y) * np.exp(1j * angle) + 900 + 900j
    turned = replace(
        upright, x=moved.real, y=moved.imag, angle=(upright.angle - angle) % (2 * np.pi)
    )
    fit = correspond(pack(turned), pack(upright))
    assert len(fit.points) > 0.9 * len(upright) and misfit(fit) < 1.5
    assert np.arctan2(*fit.placement[::-1, 0]) == pytest.approx(-angle, abs=0.02)


@pytest.mark.parametrize(
    ("slip", "spoil"), [("mirrored", mirrored), ("resolution", lambda one: scaled(one, 1.5))]
)
def test_a_slip_is_undone_only_when_it_is_named(slip, spoil):
    probe = pack(spoil(unpack(template(1))))
    fit, own = correspond(probe, template(1), slip), unpack(probe)
    assert misfit(fit) < 3 and len(fit.points) > 0.8 * len(own)
    assert np.abs(fit.points[:, None] - np.column_stack([own.x, own.y])).max(2).min(1).max() < 2
    plain = correspond(probe, template(1))
    assert plain is None or np.linalg.det(plain.placement[:, :2]) == pytest.approx(1)


def test_real_mates_come_into_line_and_strangers_do_not(data):
    prints = datasets.load("finger/fvc2002-db1")
    fits = {True: [], False: []}
    for first in range(0, len(prints.owners), 3):
        for second in range(first):
            fit = correspond(prints.templates[first], prints.templates[second])
            fits[bool(prints.owners[first] == prints.owners[second])].append(fit)
    assert np.mean([fit is not None and misfit(fit) < 10 for fit in fits[True]]) > 0.95
    assert np.mean([fit is not None for fit in fits[False]]) < 0.01
