"""Fields: imported, shown, found, counted and erased."""

import shutil
from datetime import date, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from idsieve import Client
from idsieve.storage.database import Store
from idsieve.storage.errors import NotFoundError
from idsieve.storage.protection import gallery_erasure
from idsieve.storage.register import directory, fields, subjects
from idsieve.workers.admin import backups
from idsieve.workers.admin.exports import export_subject
from idsieve.workers.admin.summary import summarise
from idsieve.workers.errors import USER_ERRORS
from idsieve.workers.register import Register
from idsieve.workers.requests import BuildIndex, Delete, DeleteGallery, IndexSettings
from idsieve.workers.settings import Settings
from tests.support.traces import found, marks_of

BIRDS = {
    "B-1": {"name": "Émeu Grand", "site": "North"},
    "B-2": {"name": "Kestrel Small", "site": "north"},
    "B-3": {"name": "Quetzal Grand", "site": "South"},
    "B-4": {},
}


@pytest.fixture(scope="module")
def enrolled(tmp_path_factory, people):
    folder = tmp_path_factory.mktemp("fields")
    with Client(Settings(folder)) as client:
        for person, (id, own) in enumerate(BIRDS.items(), 1):
            client.enroll(id, palm=people.file(person), fields=own)
    return folder


@pytest.fixture
def client(enrolled, tmp_path):
    with Client(Settings(shutil.copytree(enrolled, tmp_path / "store"))) as client:
        yield client


@pytest.fixture
def register(client):
    with Register(client.settings) as register:
        yield register


def ids(summaries):
    return [one.subject for one in summaries]


def test_columns_are_stored_only_when_named_and_can_be_added_later(node, people):
    manifest = node.folder / "people.csv"
    manifest.write_text(f"ID,Name,Date of Birth,Palm\n7,Kestrel,1984-02-01,{people.file(7)}\n")
    assert "Name, Date of Birth" in node.run("enroll", manifest).stderr
    assert not found({b"Kestrel"}, node.store)
    done = node.json("enroll", manifest, "--fields", "name, date of birth")
    assert (done["unchanged"], done["updated"]) == (1, 1)
    (best,) = node.json("search", "--palm", people.file(7, 1))["candidates"]
    assert best["fields"] == {"name": "Kestrel", "date_of_birth": "1984-02-01"}
    assert "last matched" in node.run("verify", "7", "--palm", people.file(7, 2)).stdout
    assert node.json("subject", "set", "7", "Name=", "site=a=b")["fields"]["site"] == "a=b"
    assert node.json("subject", "rename", "7", "K-7")["subject"] == "K-7"
    assert node.json("subject", "find", "1984")[0]["subject"] == "K-7"
    assert node.json("summary", "--by", "site")[0]["verified"] == 1


def test_a_mistyped_id_changes_nobodys_fields(client, register, people):
    result = client.enroll("B-1", palm=people.file(9), fields={"name": "Other"})
    assert result.held and result.doubted[0].code == "fields_left_out"
    finger = people.file(9, 0, "finger")
    assert client.enroll("B-1", finger=finger, fields={"name": "Other"}).doubted
    assert register.subject("B-1").fields == BIRDS["B-1"]
    assert client.enroll("B-1", palm=people.file(1, 1), fields={"site": "East", "name": ""}).updated
    assert register.subject("B-1").fields == {"name": "Émeu Grand", "site": "East"}


def test_an_unchecked_sample_fills_in_no_field(client, register, people):
    assert client.enroll("B-4", finger=people.file(9, 0, "finger"), fields={"name": "X"}).doubted
    assert register.subject("B-4").fields == {}


def test_undoing_a_merge_gives_each_their_own_fields_visit_and_receipt(
    client, register, people, tmp_path
):
    register.merge("B-1", "B-2")
    client.enroll("B-2", palm=people.file(2), fields={"name": "Kestrel Large"})
    assert register.set_fields("B-1", {"site": ""})["site"] == "north"
    client.search(palm=people.file(2, 1))
    export_subject(register, "B-1", tmp_path / "for kestrel")
    register.unmerge("B-2")
    assert register.subject("B-1").fields == {"name": "Émeu Grand"}
    second = register.subject("B-2")
    assert second.fields == {"name": "Kestrel Large", "site": "north"} and second.last_matched
    assert client.run(Delete("B-2")).copies[0].place.endswith("/for *")
    assert not found({b"Kestrel Large", b"kestrel large"}, client.settings.folder)


def test_a_renamed_person_outlives_the_next_holder_of_their_id(client, people, tmp_path):
    file = backups.backup(client.settings, tmp_path / "before.db")
    client.close()
    backups.restore(client.settings, file)
    with Client(client.settings) as later, Register(client.settings) as register:
        register.rename("B-1", "S-1")
        later.enroll("B-1", palm=people.file(9))
        later.run(Delete("B-1"))
    assert backups.restore(client.settings, file).subjects == len(BIRDS)
    with Register(client.settings) as register:
        assert sum(day.enrolled for day in summarise(register)) == len(BIRDS) + 1


def test_people_are_found_by_any_part_of_any_field(register):
    assert ids(register.find("emeu")) == ids(register.find("GRAND  nor")) == ["B-1"]
    assert ids(register.find("rand")) == ["B-1", "B-3"]
    assert ids(register.find("name")) == ids(register.find("grandnorth")) == []
    assert ids(register.find("", 2)) == ["B-4", "B-3"]
    register.merge("B-4", "B-3")
    assert [(one.subject, one.fields) for one in register.find("quetzal")] == [
        ("B-4", BIRDS["B-3"])
    ]
    assert register.set_fields("B-4", {"site": ""}) == {"name": "Quetzal Grand"}


words = st.text("abÉé ß", min_size=1, max_size=5).map(str.strip).filter(bool)


@pytest.fixture(scope="module")
def bare(tmp_path_factory):
    with Store(tmp_path_factory.mktemp("bare"), create=True) as store:
        with store.write() as db:
            subjects.create(db, 1, [f"{n}" for n in range(2 * directory.LINES)])
        yield store.db


@given(st.dictionaries(st.sampled_from([0, 1, 1023, 1024, 2047]), st.tuples(words, words)), words)
def test_the_directory_agrees_with_reading_every_subject(bare, values, text):
    bare.execute("BEGIN")
    fields.change(
        bare, 1, {5: {"x": "-", "y": "-"}} | {n: {"x": x, "y": y} for n, (x, y) in values.items()}
    )
    folded = {n: [directory.fold(one) for one in own] for n, own in sorted(values.items())}
    asked = directory.fold(text)
    holding = [
        n for n, own in folded.items() if all(any(w in v for v in own) for w in asked.split())
    ]
    assert list(directory.with_words(bare, 1, text)) == holding
    assert fields.having(bare, 1, {"y": text}) == [
        n for n, own in folded.items() if own[1] == asked
    ]
    bare.execute("ROLLBACK")


def test_a_filter_says_whom_it_left_out_and_clears_nobody_who_is_among_them(client, people):
    def search(person, **where):
        return client.search(palm=people.file(person, 1), where=where)

    inside, outside, stranger = (search(person, Site=" NORTH") for person in (2, 3, 40))
    assert (inside.decision, inside.gallery_size, inside.left_out) == ("match", 2, 2)
    assert "site left out 2" in inside.reason
    assert (outside.code, stranger.decision) == ("left_out", "no_match")
    assert {one.subject for one in outside.candidates} == {"B-1", "B-2"}
    assert client.search(palm=people.file(3, 2), where={"site": "north"}, case=True).case is None
    assert search(2, name="Nightjar").decision == "review"
    with pytest.raises(USER_ERRORS, match="its fields are name, site"):
        search(2, place="north")
    client.run(Delete("B-4"))
    assert not found({b"Nightjar"}, client.settings.folder)


def test_a_match_tells_when_that_person_last_matched(client, register, people):
    assert client.search(palm=people.file(2, 1)).last_matched is None
    first = register.subject("B-2").last_matched
    assert client.search(palm=people.file(2, 2)).last_matched == first
    assert client.verify("B-2", palm=people.file(2, 3)).last_matched > first
    assert client.verify("B-2", palm=people.file(3, 1)).fields == {}


def test_erasure_leaves_no_field_old_or_new_and_gives_a_receipt(client, register, people, tmp_path):
    client.run(BuildIndex(IndexSettings()))
    client.search(palm=people.file(3, 1))
    register.set_fields("B-3", {"name": "Hoopoe Grand"})
    register.rename("B-3", "RENAMED-3")
    export_subject(register, "RENAMED-3", folder := tmp_path / "RENAMED-3")
    with pytest.raises(USER_ERRORS, match="already"):
        register.rename("B-2", "B-1")
    marks = marks_of(client.settings, "RENAMED-3") | {b"uetzal", b"oopoe", b"B-3", b"renamed-3"}
    receipt = client.run(Delete("RENAMED-3"))
    assert [(one.kind, one.place) for one in receipt.copies] == [("export", str(folder))]
    assert not found(marks, client.settings.folder)
    assert backups.check(client.settings).ok


def test_a_deleted_gallery_leaves_nothing_and_its_name_starts_afresh(client, people, tmp_path):
    client.run(BuildIndex(IndexSettings()))
    client.enroll("TWICE-2", palm=people.file(2, 1))
    client.search(palm=people.file(2, 2), case=True)
    file = backups.backup(client.settings, tmp_path / "before.db")
    marks = marks_of(client.settings, "TWICE-2") | {b"Kestrel", b"kestrel", b"B-1"}
    with Client(client.settings, "other") as other:
        other.enroll("stays", palm=people.file(5))
        assert client.run(DeleteGallery()).subjects == 5
        assert not found(marks, client.settings.folder) and backups.check(client.settings).ok
        client.enroll("new", palm=people.file(6))
        assert [one.subject for one in client.search(palm=people.file(1, 1)).candidates] == ["new"]
        with Register(client.settings) as register:
            assert sum(day.enrolled for day in summarise(register)) == 1
        assert other.run(DeleteGallery()).subjects == 1
        with pytest.raises(NotFoundError, match="no gallery"):
            other.search(palm=people.file(5, 1))
    client.close()
    assert backups.restore(client.settings, file).subjects == 0
    assert not found(marks, client.settings.folder)


def test_a_gallery_is_never_left_half_erased(client, monkeypatch):
    erase_some = gallery_erasure.erase_some

    def cancel_first(db):
        with pytest.raises(USER_ERRORS, match="cannot be stopped"):
            client.cancel(client.jobs(1)[0].id)
        return erase_some(db)

    monkeypatch.setattr(gallery_erasure, "erase_some", cancel_first)
    assert client.run(DeleteGallery()).subjects == len(BIRDS)


def test_the_summary_counts_by_day_and_field(client, register, people):
    for person in (1, 1, 3, 40):
        client.search(palm=people.file(person, 1))
    client.enroll("B-1", palm=people.file(1, 2))
    register.cases.decide(client.enroll("X", palm=people.file(2, 1)).duplicates[0].case, "same")
    days = summarise(register)
    counted = ("enrolled", "match", "no_match", "cases_opened", "cases_settled")
    assert [sum(getattr(day, name) for day in days) for name in counted] == [5, 3, 1, 1, 1]
    by_site = summarise(register, date.today() - timedelta(1), "Site")
    assert {one.value: one.match for one in by_site if one.match} == {"North": 2, "South": 1}
    assert summarise(register, date.today() + timedelta(2)) == []
