"""Backup, restore, keys and `check`, through the Python API."""

import hashlib
import shutil
import threading
from contextlib import closing
from dataclasses import replace

import pytest
import sqlcipher3

from idsieve.biometrics.answers import Mode, SearchOptions
from idsieve.biometrics.index.settings import IndexSettings, Rule
from idsieve.storage.database import PAGE_SIZE
from idsieve.storage.errors import DamagedError, StoreError, WrongKeyError
from idsieve.storage.protection.safekeeping import Restored
from idsieve.storage.register import models, samples
from idsieve.workers.admin.backups import backup, check, rekey, restore
from idsieve.workers.client import Client
from idsieve.workers.errors import JobError
from idsieve.workers.register import Register
from idsieve.workers.requests import BuildIndex, Delete, Enroll, Search
from idsieve.workers.settings import Settings, read_secret
from tests.support.people import name
from tests.support.traces import add_subjects, contents, found, fragments, marks_of, template_marks

KEY, NEW_KEY = 'it\'s a "passphrase", é', "x'" + "ab" * 32 + "'"
A, B, C, D = map(name, range(4))
any_key = pytest.mark.parametrize("settings", [None, KEY], ids=["plain", "key"], indirect=True)
with_key = pytest.mark.parametrize("settings", [KEY], ids=["key"], indirect=True)


@pytest.fixture(scope="module")
def enrolled(tmp_path_factory, people):
    """Four subjects with the samples 1 and 2, 3 and 4 and so on. All are references."""
    folders = {key: tmp_path_factory.mktemp("enrolled") for key in (None, KEY)}
    for key, folder in folders.items():
        with Client(Settings(folder, key=key)) as client:
            client.run(Enroll(), people.listing(range(4), (0, 1)))
            client.run(BuildIndex(IndexSettings(size=8, rule=Rule.FIRST)))
    return folders


@pytest.fixture
def settings(enrolled, tmp_path, request):
    key = getattr(request, "param", None)
    return Settings(shutil.copytree(enrolled[key], tmp_path / "store"), key=key)


@pytest.fixture
def saved(settings, tmp_path):
    return backup(settings, tmp_path / "saved.db")


def run(settings, request, listing=None):
    with Client(settings) as client:
        return client.run(request, listing)


def held(settings):
    """Each subject's samples."""
    assert check(settings).problems == []
    with Register(settings) as register:
        names = [one.subject for one in register.subjects()]
        return {id: [one.sample for one in register.subject(id).samples] for id in names}


def change(settings, method, *arguments, **options):
    with Register(settings) as register:
        getattr(register, method)(*arguments, **options)


def state(settings):
    return {file.name: file.read_bytes() for file in settings.folder.glob("idsieve.db*")}


def flip(path, offset):
    data = bytearray(path.read_bytes())
    data[offset] ^= 0x55
    path.write_bytes(data)


def page_of(settings, table):
    with settings.open_store() as store:
        query = "SELECT rootpage FROM sqlite_schema WHERE name = ?"
        return (store.db.execute(query, (table,)).fetchone()[0] - 1) * PAGE_SIZE


@any_key
def test_restore_erases_again_and_searches_work(settings, saved, people):
    marks = marks_of(settings, A) | marks_of(settings, B, 3)
    run(settings, Delete(A))
    run(settings, Delete(B, 3))
    run(settings, Enroll(), people.listing([4]))
    assert restore(settings, saved) == Restored(subjects=3, erased_again=1, dropped=1)
    assert restore(settings, saved) == Restored(subjects=3, erased_again=1, dropped=0)
    assert held(settings) == {B: [4], C: [5, 6], D: [7, 8]}
    assert not found(marks, settings.folder)
    assert check(settings).codes == 5
    answer = run(settings, Search(SearchOptions(mode=Mode.PEARSON)), people.listing([2], [2]))
    assert answer.found[0].candidates[0].subject == C
    run(settings, Enroll(), people.listing([5]))
    with Client(settings) as client:
        assert held(settings)[name(5)] == [9]
        assert client.status().samples == 6


def test_the_audit_log_goes_on_through_restores(settings, saved, people):
    run(settings, Enroll(), people.listing([4]))
    with Register(settings) as register:
        before = register.events(-1)
    restore(settings, saved)
    restore(settings, saved)
    run(settings, Enroll(), people.listing([5]))  # gets the dropped subject's number
    with Register(settings) as register:
        after = register.events(-1)
        assert [event.subject for event in register.events(-1, name(5))] == [name(5)]
    assert [event.at for event in after[: len(before)]] == [event.at for event in before]
    assert [event.action for event in after[len(before) :]][:3] == ["restore", "restore", "enroll"]


def test_a_merge_after_the_backup(settings, saved):
    change(settings, "merge", A, B)
    run(settings, Delete(A))
    assert restore(settings, saved).erased_again == 2
    assert list(held(settings)) == [C, D]


@pytest.mark.parametrize("erased", [A, B, C])
def test_an_unmerge_after_the_backup(settings, tmp_path, erased):
    change(settings, "merge", B, C)
    change(settings, "merge", A, B)
    saved = backup(settings, tmp_path / "saved.db")
    change(settings, "unmerge", B)
    change(settings, "unmerge", C)
    run(settings, Delete(erased))
    marks = {erased.encode()}
    left = sorted(sample for own in held(settings).values() for sample in own)
    assert restore(settings, saved).erased_again == 1
    assert sorted(sample for own in held(settings).values() for sample in own) == left
    assert not found(marks, settings.folder)


def test_a_subject_whose_samples_in_the_backup_were_all_erased(settings, saved, people, tmp_path):
    run(settings, Enroll(), people.listing([3], [2]))
    later = backup(settings, tmp_path / "later.db")
    run(settings, Delete(D, 7))
    run(settings, Delete(D, 8))
    assert restore(settings, saved) == Restored(subjects=3, erased_again=1, dropped=0)
    assert D not in held(settings)
    restore(settings, later)  # the subject was never deleted
    assert held(settings)[D] == [9]


def test_a_file_enrolled_again_for_a_new_matcher_is_no_erasure(settings, saved, people):
    change(settings, "configure", ["pixels:palm"])
    run(settings, Enroll(), people.listing([2, 3], (0, 1)))
    run(settings, Delete(D, held(settings)[D][0]))
    restore(settings, saved)
    assert held(settings) == {A: [1, 2], B: [3, 4], C: [5, 6], D: [8]}


def test_an_erased_reference_from_a_pool_stays_erased(settings, people, tmp_path):
    run(settings, BuildIndex(IndexSettings(size=8)), people.listing(range(9, 17)))
    saved, marks = backup(settings, tmp_path / "saved.db"), template_marks(people, 9, 0)
    restore(settings, saved)
    assert found(marks, settings.folder)
    run(settings, Delete(name(9)))
    restore(settings, saved)
    assert not found(marks, settings.folder)
    assert check(settings).codes == 8


def test_erased_images_stay_erased(settings, saved):
    with Register(settings) as register:
        marks = fragments(register.image(1))
        register.configure(keep_images=False)
    restore(settings, saved)
    assert len(held(settings)) == 4 and not found(marks, settings.folder)


@any_key
def test_a_backup_is_of_one_moment_while_others_write(settings, tmp_path):
    stop = threading.Event()

    def enroll():
        with settings.open_store() as store:
            for number in range(10**6):
                with store.write() as db:
                    add_subjects(db, {f"new-{number}": [b"one", b"two"]}, "face")
                if stop.wait(0.001):
                    return

    writer = threading.Thread(target=enroll)
    writer.start()
    try:
        files = [backup(settings, tmp_path / f"{number}.db") for number in range(4)]
    finally:
        stop.set()
        writer.join()
    for file in files:
        elsewhere = replace(settings, folder=tmp_path / file.stem)
        restore(elsewhere, file)
        assert {len(own) for own in held(elsewhere).values()} == {2}


def test_a_backup_holds_no_results_and_overwrites_nothing(settings, people, tmp_path):
    run(settings, Search(), people.listing([9]))
    saved = backup(settings, tmp_path / "new" / "saved.db")
    assert list(saved.parent.iterdir()) == [saved] and not found([name(9).encode()], saved)
    with pytest.raises(StoreError, match="exists"):
        backup(settings, saved)


@any_key
def test_a_backup_from_before_a_new_key(settings, saved, monkeypatch):
    monkeypatch.setenv("IDSIEVE_NEW_KEY", NEW_KEY)
    rekey(settings)
    new = replace(settings, key=NEW_KEY)
    run(new, Delete(D))
    if settings.key:
        with pytest.raises(WrongKeyError, match="IDSIEVE_BACKUP_KEY_FILE"):
            restore(new, saved)
        monkeypatch.setenv("IDSIEVE_BACKUP_KEY", settings.key)
    restore(new, saved)
    assert list(held(new)) == [A, B, C]
    assert not found([A.encode()], new.folder)


@any_key
@pytest.mark.parametrize("harm", ["page", "image", "cut", "empty", "text"])
def test_a_damaged_backup_changes_nothing(settings, saved, harm):
    data = saved.read_bytes()
    if harm == "page":
        flip(saved, 3 * PAGE_SIZE)
    elif harm == "image":
        with Register(settings) as register:
            piece = min(
                piece for piece in fragments(register.image(1)) if settings.key or piece in data
            )
        flip(saved, 3 * PAGE_SIZE - 100 if settings.key else data.index(piece))
    else:
        saved.write_bytes(
            {"cut": data[: len(data) // 2], "empty": b"", "text": b"a,b\n" * 999}[harm]
        )
    before = state(settings)
    with pytest.raises(StoreError, match=r"nothing was changed\. (Restore another|Put its key)"):
        restore(settings, saved)
    assert state(settings) == before


@any_key
def test_a_damaged_store_is_restored_if_its_erasures_can_be_read(settings, saved, tmp_path):
    run(settings, Delete(D))
    path, erasures = settings.folder / "idsieve.db", page_of(settings, "erasures")
    flip(path, page_of(settings, "samples"))
    with pytest.raises(StoreError, match="damaged"):
        backup(settings, tmp_path / "damaged.db")
    assert not list(tmp_path.glob("damaged*"))
    flip(path, erasures)
    before = state(settings)
    with pytest.raises(DamagedError, match="Restore into a new folder"):
        restore(settings, saved)
    assert state(settings) == before
    flip(path, erasures)
    restore(settings, saved)
    assert list(held(settings)) == [A, B, C]


def test_another_stores_backup_replaces_only_an_empty_store(
    settings, enrolled, tmp_path, monkeypatch
):
    other = backup(Settings(enrolled[KEY], key=KEY), tmp_path / "other.db")
    monkeypatch.setenv("IDSIEVE_BACKUP_KEY", KEY)
    before = state(settings)
    with pytest.raises(StoreError, match="another store"):
        restore(settings, other)
    assert state(settings) == before
    empty = Settings(tmp_path / "empty")
    empty.open_store(create=True).close()
    assert restore(empty, other).subjects == 4


@any_key
@pytest.mark.parametrize("lost", [False, True], ids=["beside its database", "alone"])
def test_a_killed_stores_wal_is_not_applied_to_the_restored_one(settings, saved, tmp_path, lost):
    killed = replace(settings, folder=tmp_path / "killed")
    with settings.open_store() as store:
        with store.write() as db:
            add_subjects(db, {f"late-{n}": [b"template" * 999] for n in range(50)}, "face")
        shutil.copytree(settings.folder, killed.folder)
    if lost:
        (killed.folder / "idsieve.db").unlink()
    assert restore(killed, saved).dropped == (0 if lost else 50)
    assert list(held(killed)) == [A, B, C, D]


@with_key
def test_an_encrypted_store_and_its_backup_hold_no_plain_bytes(
    settings, enrolled, people, tmp_path
):
    marks = marks_of(Settings(enrolled[None]), A) | fragments(people.file(9).read_bytes())
    marks |= {b"CREATE TABLE", b"SQLite format", b"competitive-code", name(9).encode()}
    with Client(settings) as client:
        client.run(Enroll(), people.listing([9]))
        backup(settings, tmp_path)
        assert contents(settings.folder / "idsieve.db-wal")
        assert not found(marks, tmp_path)


@with_key
def test_sqlcipher_opens_the_store_with_the_passphrase(settings):
    with closing(sqlcipher3.connect(settings.folder / "idsieve.db")) as db:
        db.execute("PRAGMA key = '{}'".format(KEY.replace("'", "''")))
        db.execute(f"PRAGMA cipher_page_size = {PAGE_SIZE}")
        assert db.execute("SELECT count(*) FROM samples").fetchone() == (8,)


def test_a_process_derives_a_key_once(tmp_path, people, monkeypatch):
    derive, calls = hashlib.pbkdf2_hmac, []
    monkeypatch.setattr(hashlib, "pbkdf2_hmac", lambda *values: calls.append(1) or derive(*values))
    settings = Settings(tmp_path, key=KEY)
    run(settings, Enroll(), people.listing([0]))
    assert list(held(settings)) == [A]
    assert len(calls) == 1


@pytest.mark.parametrize(
    ("settings", "key", "message"),
    [(KEY, "wrong", "does not open"), (KEY, None, "set IDSIEVE_KEY_FILE"), (None, KEY, "rekey")],
    ids=["wrong", "missing", "needless"],
    indirect=["settings"],
)
def test_a_bad_key_changes_nothing(settings, saved, tmp_path, key, message, monkeypatch, capfd):
    killed = Settings(tmp_path / "killed", key=key)
    with settings.open_store() as store:
        with store.write() as db:
            add_subjects(db, {"late": [b"template"]}, "face")
        shutil.copytree(settings.folder, killed.folder)
    monkeypatch.setenv("IDSIEVE_NEW_KEY", NEW_KEY)
    monkeypatch.setenv("IDSIEVE_BACKUP_KEY", KEY)
    before = contents(killed.folder / "idsieve.db", killed.folder / "idsieve.db-wal")
    for action in (check, rekey, lambda bad: restore(bad, saved), lambda bad: run(bad, Delete(A))):
        with pytest.raises(WrongKeyError, match=message):
            action(killed)
    assert contents(killed.folder / "idsieve.db", killed.folder / "idsieve.db-wal") == before
    assert "late" in held(replace(killed, key=settings.key))
    assert capfd.readouterr().err == ""


def test_a_key_file_must_be_text_and_alone(tmp_path, monkeypatch):
    file = tmp_path / "key"
    monkeypatch.setenv("IDSIEVE_KEY_FILE", str(file))
    with pytest.raises(JobError, match="cannot be read"):
        read_secret("IDSIEVE_KEY")
    for data, message in ((b"\n", "empty"), (b"\xff\x00\xfe", "not text"), (b"a\0b", "not text")):
        file.write_bytes(data)
        with pytest.raises(JobError, match=message):
            read_secret("IDSIEVE_KEY")
    file.write_bytes(b"\xef\xbb\xbfsecret\r\n")
    assert read_secret("IDSIEVE_KEY") == "secret"
    assert "secret" not in repr(Settings.from_environment(tmp_path / "store")).replace(
        str(tmp_path), ""
    )
    monkeypatch.setenv("IDSIEVE_KEY", "another")
    with pytest.raises(JobError, match="not both"):
        read_secret("IDSIEVE_KEY")


def test_check_passes_codes_made_at_enrollment(settings, people):
    run(settings, Enroll(), people.listing([4, 5]))
    assert check(settings).ok and check(settings).codes == 10


@any_key
@pytest.mark.parametrize("table", ["vault", "samples_by_subject", "store", "audit"])
def test_check_finds_a_flipped_page(settings, table):
    flip(settings.folder / "idsieve.db", page_of(settings, table))
    (problem,) = check(settings).problems
    assert "damaged" in problem and "restore a backup" in problem


@pytest.mark.parametrize("read", [samples.template, samples.crop])
def test_check_names_the_sample_with_a_flipped_byte(settings, people, read):
    run(settings, Enroll(), people.listing([4], (0, 1)))
    with settings.open_store() as store:
        pieces = fragments(read(store.db, 9))
    path = settings.folder / "idsieve.db"
    flip(path, path.read_bytes().index(min(found(pieces, path))))
    assert f"sample 9 of subject {name(4)} is damaged" in check(settings).problems[-1]
    run(settings, Delete(name(4), 9))
    assert check(settings).ok


def test_check_finds_a_damaged_model(settings):
    with settings.open_store() as store:
        (model,) = store.db.execute("SELECT id FROM models WHERE kind = 'index'").fetchone()
        pieces = fragments(models.data(store.db, model))
    path = settings.folder / "idsieve.db"
    flip(path, path.read_bytes().rindex(min(found(pieces, path))))
    assert "is damaged" in check(settings).problems[-1]


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("UPDATE codes_{} SET code = zeroblob(length(code)) WHERE sample = 3", "1 palm codes"),
        ("DELETE FROM codes_{} WHERE sample = 3", "1 palm codes"),
        ("DELETE FROM vault WHERE id = (SELECT template FROM samples)", "have no template"),
        ("DELETE FROM vault WHERE id = (SELECT crop FROM samples)", "lost their image"),
        ("UPDATE samples SET subject = 99 WHERE id = 1", "belong to nobody"),
    ],
)
def test_check_finds_rows_that_disagree(settings, statement, message):
    with settings.open_store() as store:
        (model,) = store.db.execute("SELECT id FROM models WHERE kind = 'index'").fetchone()
        store.db.execute(statement.format(model))
    (problem,) = check(settings).problems
    assert message in problem
    if "codes" in message:
        run(settings, BuildIndex(IndexSettings()))
        assert check(settings).ok
