"""Python as a developer uses it, and the slips that it must not let through."""

import io
import logging
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import idsieve
from idsieve.biometrics.matchers.palm.matcher import CompetitiveCodeMatcher
from idsieve.biometrics.modalities import FINGER
from idsieve.workers.errors import USER_ERRORS, JobTimeoutError
from idsieve.workers.register import Register
from idsieve.workers.requests import Delete, Enroll, Search, Verify
from idsieve.workers.sources import Entry, Listing
from idsieve.workers.validation import checked_listing
from tests.support.people import name


@pytest.fixture
def client(node, people):
    with idsieve.Client(node.settings) as client:
        client.run(Enroll(), people.listing(range(4)))
        yield client


def pixels(path):
    with Image.open(path) as image:
        return np.array(image)


FORMS = {
    "path": lambda path: path,
    "text": str,
    "bytes": lambda path: path.read_bytes(),
    "file": lambda path: io.BytesIO(path.read_bytes()),
    "image": lambda path: Image.fromarray(pixels(path)),
    "CMYK": lambda path: Image.fromarray(pixels(path)).convert("CMYK"),
    "array": pixels,
    "whole numbers": lambda path: pixels(path).astype(np.int64),
    "one channel": lambda path: pixels(path)[..., None],
    "fractions": lambda path: pixels(path) / 255,
    "RGB fractions": lambda path: np.dstack([pixels(path) / 255] * 3),
    "16 bits": lambda path: pixels(path).astype(np.uint16) * 257,
}


def test_every_form_of_a_sample_gives_the_same_answer(client, people):
    answers = {form: client.search(palm=make(people.file(2, 1))) for form, make in FORMS.items()}
    assert answers["path"].decision == "match" and answers["path"].candidates[0].subject == name(2)
    for form, found in answers.items():
        assert found.candidates[0].score == answers["path"].candidates[0].score, form


def test_one_call_enrolls_and_verifies(client, people):
    fingers = {"Right index": pixels(people.file(7, 0, "finger"))}
    palms = [people.file(7, 0), people.file(7, 1).read_bytes()]
    assert (
        client.enroll(7, finger=fingers, palm=palms, dpi=500, fields={"n": np.int64(7)}).samples
        == 3
    )
    assert client.enroll("7 ", finger=fingers, palm=palms, dpi=500).unchanged == 3
    assert client.verify(7, finger={"RI": people.file(7, 1, "finger")})
    assert not client.verify("7", palm=people.file(1, 1))


@pytest.mark.parametrize(
    "call",
    [
        lambda client, file: client.enroll("a"),
        lambda client, file: client.enroll(1.0, palm=file),
        lambda client, file: client.enroll(None, palm=file),
        lambda client, file: client.enroll("a\n", palm={"up": file}),
        lambda client, file: client.enroll("a", palm=file, duplicates="never"),
        lambda client, file: client.enroll("a", palm=b"not an image"),
        lambda client, file: client.enroll("a", palm=file.with_name("missing.png")),
        lambda client, file: client.enroll("a", iris=file),
        lambda client, file: client.search(palm=7),
        lambda client, file: client.search(palm=io.StringIO("text")),
        lambda client, file: client.search(palm=np.zeros(9)),
        lambda client, file: client.search(palm=np.zeros((9, 9, 9))),
        lambda client, file: client.search(palm=file, dpi="500"),
        lambda client, file: client.search(palm=file, pick=0),
        lambda client, file: client.search(palm=file, timeout=-1),
        lambda client, file: client.search(palm=file, top="5"),
        lambda client, file: client.search(palm=file, where="site=north"),
        lambda client, file: client.verify(name(1), palm=file, fmr=None),
        lambda client, file: client.run(Enroll(), [file]),
        lambda client, file: client.run("enroll"),
        lambda client, file: client.verify("nobody", palm=file),
        lambda client, file: client.verify(name(1), palm=b"not an image"),
        lambda client, file: client.run(Delete(name(1), "first")),
        lambda client, file: idsieve.Client(client.settings, " "),
    ],
)
def test_a_slip_raises_a_user_error_with_a_code_and_changes_nothing(shared_client, people, call):
    with pytest.raises(USER_ERRORS) as raised:
        call(shared_client, people.file(9))
    assert raised.value.code.isidentifier()
    assert shared_client.status().samples == 2


@pytest.fixture(scope="module")
def shared_client(tmp_path_factory, people):
    with idsieve.Client(tmp_path_factory.mktemp("store")) as client:
        client.run(Enroll(), people.listing(range(2)))
        yield client


def test_entries_are_stored_as_the_command_line_would_store_them(client, node, people):
    def finger(subject, impression, position):
        path = str(people.file(8, impression, "finger"))
        return Listing([Entry(subject, path, "Fingerprint", position)], [])

    assert client.run(Enroll(), finger(" P7 ", 0, "right index")).samples == 1
    assert client.run(Enroll("refuse"), finger(8, 1, "RI")).duplicates[0].other == "P7"
    assert client.run(Verify(" P7"), finger("", 1, 2)).verified
    (rejected,) = client.run(Enroll(), finger("P8", 2, "the long one")).rejected
    assert "not a finger position" in rejected.error
    with Register(node.settings) as register:
        assert register.subject("P7 ").samples[0].position == "right-index"
    assert node.json("delete", "P7")["subjects"] == 1


anything = st.none() | st.integers() | st.floats() | st.text(max_size=12) | st.booleans()


@given(anything, anything, anything, anything)
def test_any_entry_is_rejected_or_brought_into_form(subject, position, dpi, pick):
    given = Entry(subject, "file", "finger", position, dpi, pick)
    listing = checked_listing(Enroll(), Listing([given], []))
    assert len(listing.entries) + len(listing.rejections) == 1
    assert checked_listing(Enroll(), listing) == listing
    for entry in listing.entries:
        assert entry.subject == entry.subject.strip() != ""
        assert entry.position in (None, *FINGER.positions, *FINGER.spellings.values())


def test_any_number_of_positions_leaves_searches_working(client, node, people):
    entries = [people.entry(20 + n, position=None) for n in range(70)]
    client.run(Enroll("ignore"), Listing(entries, []))
    with node.settings.open_store() as store, store.write() as db:  # as format 1 allowed
        db.execute("UPDATE samples SET position = 'spot ' || id")
    with node.client() as later:
        found = later.search(palm={"left": people.file(80, 1)})
    assert (found.decision, found.candidates[0].subject) == ("match", name(80))


def test_threads_share_a_client_and_leave_no_connection_behind(client, people):
    files = [people.file(person, 1) for person in range(4)]
    with ThreadPoolExecutor(8) as pool:
        found = pool.map(lambda n: client.search(palm=files[n % 4]), range(24))
        assert [one.candidates[0].subject for one in found] == [name(n % 4) for n in range(24)]
        twins = [people.file(30, n) for n in range(4)]
        results = pool.map(lambda n: client.enroll(n, palm=twins[n], duplicates="refuse"), range(4))
        assert sum(one.subjects for one in results) == 1
    before = psutil.Process().num_fds()
    for _ in range(200):
        thread = threading.Thread(target=client.jobs)
        thread.start()
        thread.join()
    assert psutil.Process().num_fds() <= before + 2


def test_a_timeout_ends_the_call_and_cancels_the_job(client, people, monkeypatch):
    extract, go_on = CompetitiveCodeMatcher.extract, threading.Event()
    monkeypatch.setattr(
        CompetitiveCodeMatcher, "extract", lambda *given: go_on.wait(60) and extract(*given)
    )
    with pytest.raises(JobTimeoutError) as raised:
        client.enroll("late", palm=people.file(31), timeout=0.2)
    assert isinstance(raised.value, TimeoutError) and client.jobs(1)[0].state == "cancelled"
    go_on.set()
    assert client.enroll("prompt", palm=people.file(31), timeout=60).duplicates == []


def test_a_new_gallery_is_always_announced(client, node, people, caplog):
    with node.client("staf") as typo, caplog.at_level(logging.WARNING):
        assert typo.enroll("a", palm=people.file(1)).new_gallery is True
        assert typo.enroll("b", palm=people.file(2)).new_gallery is False
    assert caplog.messages == ["Made a new gallery, 'staf'."]
    words = "enroll", "--subject", "a", "--palm", people.file(1), "--gallery", "stafff"
    assert "new gallery, 'stafff'" in node.run(*words).stderr
    assert "new gallery, 'x'" in node.run("gallery", "set", "--gallery", "x").stderr


def test_a_remedy_is_worded_for_python(node, people):
    with node.client() as client, pytest.raises(USER_ERRORS) as raised:
        client.run(Search(), people.listing([1]))
    assert raised.value.code == "no_store" and "Client" in raised.value.__notes__[0]
    assert "--" not in str(raised.value).replace(str(node.store), "")
    assert "--store" in node.run("search", "--palm", people.file(1), status=1).stderr
