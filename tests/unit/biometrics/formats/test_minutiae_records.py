import struct

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from idsieve.biometrics.captures import split
from idsieve.biometrics.errors import BadSampleError
from idsieve.biometrics.formats.minutiae import Minutiae
from idsieve.biometrics.formats.minutiae_records import (
    is_record,
    read_record,
    read_views,
    write_iso,
)
from idsieve.workers.sources import Entry, read_entry


def minutia(quarter_turn):
    """A bifurcation at (100, 200) that points up, of quality 80."""
    return struct.pack(">HHBB", 2 << 14 | 100, 200, quarter_turn, 80)


def iso_2005(codes, resolution=197):
    views = b"".join(bytes([code, 0, 60, 1]) + minutia(64) + b"\0\3ext" for code in codes)
    header = struct.pack(
        ">IH4HBx", 24 + len(views), 0, 300, 400, resolution, resolution, len(codes)
    )
    return b"FMR\0 20\0" + header + views


def ansi_2004(codes, long=False):
    views = b"".join(bytes([code, 0, 60, 1]) + minutia(45) + b"\0\3ext" for code in codes)
    length = struct.pack(">HI", 0, 30 + len(views)) if long else struct.pack(">H", 26 + len(views))
    return b"FMR\0 20\0" + length + struct.pack(">6x4HBx", 300, 400, 197, 197, len(codes)) + views


def ansi_2009(codes):
    views = b"".join(
        struct.pack(">B7x4HB", code, 300, 400, 197, 197, 1) + minutia(45) + bytes(2)
        for code in codes
    )
    return b"FMR\x00030\0" + struct.pack(">I6xBx", 20 + len(views), len(codes)) + views


def iso_2011(codes, certified=True, size=6):
    views = b""
    for code in codes:
        view = b"\xff" * 9 + bytes(5) + b"\1" + bytes(5) + (b"\1" + bytes(3)) * certified
        view += struct.pack(">BxHHxHHBB", code, 197, 197, 300, 400, size << 4, 1)
        view += minutia(64)[:size] + bytes(2)
        views += struct.pack(">I", 4 + len(view)) + view
    return b"FMR\x00030\0" + struct.pack(">IHB", 15 + len(views), len(codes), certified) + views


EDITIONS = [iso_2005, ansi_2004, lambda codes: ansi_2004(codes, long=True), ansi_2009, iso_2011]


def random_minutiae(count, seed):
    x, y, turns, quality = np.random.default_rng(seed).random((4, count), np.float32)
    kind = (np.arange(count) % 3).astype(np.uint8)
    return Minutiae(400 * x, 500 * y, 4 * np.pi * (turns - 0.5), kind, quality, 401, 501)


def turn_between(a, b):
    return np.abs(np.angle(np.exp(1j * (a - b))))


@pytest.mark.parametrize("edition", EDITIONS)
def test_every_edition_gives_the_same_minutia(edition):
    views = read_views(edition([2, 7]))
    assert [view.finger_code for view in views] == [2, 7]
    for found in (view.minutiae for view in views):
        assert (*found.x, *found.y, *found.kind) == (100, 200, 2)
        assert (*found.angle, *found.quality) == pytest.approx((np.pi / 2, 0.8))
        assert (found.width, found.height) == (300, 400)


@pytest.mark.parametrize("edition", EDITIONS)
def test_a_record_cut_anywhere_is_refused(edition):
    data = edition([2, 7])
    for length in range(len(data)):
        with pytest.raises(BadSampleError):
            read_views(data[:length])


def test_iso_2011_without_certificates_or_quality():
    found = read_record(iso_2011([1], certified=False, size=5))
    assert (*found.x, *found.quality) == (100, 0.5)


def test_lengths_are_brought_to_500_dpi():
    found = read_record(iso_2005([1], resolution=394))
    assert (*found.x, *found.y, found.width) == (50, 100, 150)


@pytest.mark.parametrize("resolution", [0, 500])
def test_an_impossible_resolution_is_refused(resolution):
    with pytest.raises(BadSampleError, match="pixels per cm"):
        read_record(iso_2005([1], resolution))


@given(st.integers(0, 255), st.integers(0, 99))
def test_a_written_record_reads_back(count, seed):
    written = random_minutiae(count, seed)
    data = write_iso(written)
    found = read_record(data)
    assert is_record(data) and len(data) == int.from_bytes(data[8:12]) == 30 + 6 * count
    assert np.allclose([found.x, found.y], [written.x, written.y], atol=0.5)
    assert np.allclose(found.quality, written.quality, atol=0.011)
    assert (turn_between(found.angle, written.angle) <= np.pi / 255).all()
    assert np.array_equal(found.kind, written.kind) and (found.width, found.height) == (401, 501)


@pytest.mark.parametrize("header", [0, 500])
def test_the_users_dpi_replaces_only_an_unusable_resolution(header):
    def part(resolution, dpi):
        return split(Entry("7", "f", "finger", dpi=dpi).holding(iso_2005([2], resolution)))[0]

    assert part(header, None).code == "no_dpi"
    assert part(header, 500).position == "right-index"
    for dpi, per_cm in (500, 197), (1000, 394):
        assert read_record(part(header, dpi).data).x == read_record(iso_2005([2], per_cm)).x
    assert part(197, 1000).data == iso_2005([2])


def test_only_the_best_255_minutiae_are_written():
    written = random_minutiae(400, 0)
    found = read_record(write_iso(written))
    assert np.allclose(np.sort(found.quality), np.sort(written.quality)[-255:], atol=0.011)


def test_several_views_are_split_and_never_dropped(tmp_path):
    data = ansi_2004([2, 7, 0])
    with pytest.raises(BadSampleError, match="3 finger views"):
        read_record(data)
    (tmp_path / "a.fmr").write_bytes(data)
    inputs = split(read_entry(Entry("007", tmp_path / "a.fmr", "finger")))
    assert [item.position for item in inputs] == ["right-index", "left-index", None]
    assert [read_record(item.sample.data).x[0] for item in inputs] == [100] * 3


def test_a_records_own_position_counts_when_none_is_given(tmp_path):
    path = tmp_path / "a.iso"
    path.write_bytes(iso_2005([6]))
    assert split(read_entry(Entry("007", path, "finger")))[0].position == "left-thumb"
    assert split(read_entry(Entry("007", path, "finger", "left-ring")))[0].position == "left-ring"
    assert "not a face" in split(read_entry(Entry("007", path, "face")))[0].error


@settings(max_examples=400)
@given(
    st.sampled_from(EDITIONS),
    st.dictionaries(st.integers(4, 55), st.integers(0, 255), max_size=6),
    st.binary(max_size=300),
)
def test_a_damaged_record_is_read_or_refused(edition, changes, tail):
    data = bytearray(edition([2, 7]) + tail)
    for at, value in changes.items():
        data[at % len(data)] = value
    try:
        views = read_views(bytes(data))
    except BadSampleError:
        return
    for view in views:
        assert (view.minutiae.x < view.minutiae.width).all() and (view.minutiae.kind <= 2).all()
        assert len(read_record(write_iso(view.minutiae, view.finger_code))) == len(view.minutiae)


@pytest.mark.parametrize("file", ["fmr.ansi2004", "fmr.ansi2007"])
def test_nists_records_of_one_finger_agree(data, file):
    iso, ansi = (
        read_views((data / "formats/nist" / f).read_bytes()) for f in ("fmr.iso2005", file)
    )
    assert len(iso) == 2
    for ours, theirs in zip(iso, ansi, strict=False):
        assert ours.finger_code == theirs.finger_code
        assert np.array_equal(ours.minutiae.x, theirs.minutiae.x)
        assert turn_between(ours.minutiae.angle, theirs.minutiae.angle).max() < np.radians(2.1)


def test_another_vendors_records_fit_their_frame(data):
    records = [read_record(f.read_bytes()) for f in (data / "formats/iso-19794-2").rglob("*.iso")]
    assert len(records) == 80
    assert all(found.x.max() < found.width and found.y.max() < found.height for found in records)
