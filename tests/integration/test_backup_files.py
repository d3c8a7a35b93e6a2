"""Backups' names and partial files, a full disk, and erasures through any order of restores."""

import os
import shutil
import signal
import sqlite3
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

import hypothesis
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from idsieve.storage import database
from idsieve.storage.errors import NoRoomError, StoreError
from idsieve.storage.protection import erasure, history, marks
from idsieve.storage.register import galleries, subjects
from idsieve.workers.admin.backups import backup, check, restore
from idsieve.workers.client import Client
from idsieve.workers.register import Register
from idsieve.workers.requests import Delete, Enroll
from idsieve.workers.settings import Settings
from tests.support.deployment import running
from tests.support.people import name
from tests.support.traces import add_subjects, contents

KEY = "a passphrase"


def enroll(settings, *names):
    with settings.open_store(create=True) as store, store.write() as db:
        add_subjects(db, {one: [b"template"] for one in names}, crop=lambda _: b"an image")
    return settings


def erase(settings, id):
    with settings.open_store() as store, store.write() as db:
        erasure.erase_id(db, galleries.get(db, "default"), id)


def enrolled(settings):
    with Register(settings) as register:
        return {one.subject for one in register.subjects()}


def test_backups_in_one_second_each_get_a_file_of_their_own(tmp_path, monkeypatch):
    monkeypatch.setattr(time, "strftime", lambda form: form.replace("%", ""))
    stores = [enroll(Settings(tmp_path / id), id) for id in "AB"]
    stores += [stores[0], enroll(Settings(shutil.copytree(tmp_path / "A", tmp_path / "C")), "C")]
    (folder := tmp_path / "backups").mkdir()
    start = threading.Barrier(len(stores))

    def back_up(settings):
        start.wait()
        return backup(settings, folder)

    with ThreadPoolExecutor(len(stores)) as pool:
        files = list(pool.map(back_up, stores))
    assert sorted(files) == sorted(folder.iterdir())
    for number, (settings, file) in enumerate(zip(stores, files, strict=True)):
        restore(new := Settings(tmp_path / f"new-{number}"), file)
        assert enrolled(new) == enrolled(settings)


STOPPED_BACKUP = """
import os, pathlib, signal, sys
from idsieve.storage.protection import integrity, safekeeping

integrity.damage = lambda db: os.kill(os.getpid(), signal.SIGSTOP)
safekeeping.backup(pathlib.Path(sys.argv[1]), None, pathlib.Path(sys.argv[2]), "clerk")
"""


@pytest.mark.parametrize("then", ["another store's backup", "a backup elsewhere", "an erasure"])
def test_a_killed_backups_partial_file_goes_and_a_running_ones_stays(tmp_path, then):
    settings, other = (enroll(Settings(tmp_path / id), "someone", "else") for id in "AB")
    (folder := tmp_path / "backups").mkdir()
    (folder / "film.partial").write_text("another program's")
    (folder / "idsieve-20270101-120000.db.partial").write_text("left by 0.1")
    with running([sys.executable, "-c", STOPPED_BACKUP, settings.folder, folder / "a.db"]) as slow:
        os.waitpid(slow.pid, os.WUNTRACED)
        with pytest.raises(StoreError, match="another process is writing"):
            backup(other, folder / "a.db")
        assert b"someone" in contents(folder / "a.db.partial")
        slow.send_signal(signal.SIGKILL)
    if then == "an erasure":
        with Client(settings) as client:
            client.run(Delete("someone"))
    else:
        backup(*(settings, tmp_path) if "elsewhere" in then else (other, folder)).unlink()
    assert [file.name for file in folder.iterdir()] == ["film.partial"]


@pytest.fixture
def small_disk(tmp_path):
    (folder := tmp_path / "small").mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=2m", "tmpfs", folder]
    if os.getuid() or subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("no small disk can be mounted here")
    yield folder
    subprocess.run(["umount", "--lazy", folder], check=True)


def fill(folder):
    with (folder / "filler").open("wb", 0) as file, suppress(OSError):
        while True:
            file.write(bytes(4096))


@pytest.mark.parametrize("state", ["closed", "in use", "killed"])
@pytest.mark.parametrize("key", [None, KEY])
def test_a_store_on_a_full_disk_is_backed_up_to_another(tmp_path, small_disk, state, key):
    settings = Settings(small_disk / "store", key=key)
    with replace(settings, folder=tmp_path / "first").open_store(create=True) as first:
        with first.write() as db:
            add_subjects(db, {"007": [b"template"]})
        if state != "killed":
            first.empty_wal()
        shutil.copytree(first.folder, settings.folder, ignore=shutil.ignore_patterns("*-shm"))
    with closing(settings.open_store() if state == "in use" else first):
        fill(small_disk)
        with pytest.raises((NoRoomError, StoreError), match="full"):
            backup(settings, small_disk / "no room.db")
        saved = backup(settings, tmp_path / "saved.db")
    assert {file.name for file in small_disk.iterdir()} == {"store", "filler"}
    restore(new := replace(settings, folder=tmp_path / "new"), saved)
    assert enrolled(new) == {"007"}


def test_a_store_that_takes_no_commit_is_backed_up(tmp_path, monkeypatch):
    monkeypatch.setattr(database, "BUSY_SECONDS", 0.1)
    settings = enroll(Settings(tmp_path / "store"), "007")
    with settings.open_store() as store, store.write():
        assert backup(settings, tmp_path / "saved.db").exists()


ENROLL, ERASE, BACKUP, RESTORE, MOVE = "enroll", "erase", "backup", "restore", "move"
B, X, NOT_X = (BACKUP, 0), (ENROLL, 0), (ERASE, 0)


@hypothesis.settings(max_examples=10)
@given(
    st.lists(
        st.tuples(st.sampled_from([ENROLL, ERASE, BACKUP, RESTORE, MOVE]), st.integers(0, 3)),
        min_size=8,
        max_size=16,
    )
)
@example([X, B, (RESTORE, 0), X, NOT_X, (RESTORE, 1)])
@example([X, B, (RESTORE, 0), X, NOT_X, X, B, (RESTORE, 1), (RESTORE, 2), (MOVE, 1), (MOVE, 2)])
@example([X, B, (MOVE, 0), X, NOT_X, (MOVE, 1)])
@example([X, B, NOT_X, (MOVE, 1)])
def test_a_restore_gives_the_backup_without_whoever_was_erased_since(steps):
    """A move is a last backup, and then a restore into a new folder."""
    with tempfile.TemporaryDirectory() as scratch:
        settings = enroll(Settings(Path(scratch, "store")), "first")
        now, saved = {"first"}, []
        for step, (action, choice) in enumerate([B, *steps]):
            id = "XY"[choice % 2]
            if action == ENROLL and id not in now:
                enroll(settings, id)
                now.add(id)
            if action == ERASE and id in now:
                erase(settings, id)
                for held in (now, *(held for _, held in saved)):
                    held.discard(id)
            if action in (BACKUP, MOVE):
                saved.append((backup(settings, Path(scratch, f"{step}.db")), set(now)))
            if action == MOVE:
                settings = Settings(Path(scratch, f"store-{step}"))
            if action in (RESTORE, MOVE):
                file, held = saved[choice % len(saved)]
                restore(settings, file)
                now = set(held)
                assert enrolled(settings) == now


def test_a_sample_enrolled_on_both_sides_of_a_restore_stays_erased(tmp_path, people):
    def run(*arguments):
        with Client(settings) as client:
            return client.run(*arguments)

    settings = Settings(tmp_path / "store")
    run(Enroll(), people.listing([0]))
    first = backup(settings, tmp_path / "first.db")
    run(Enroll(), people.listing([0], (1, 2)))
    second = backup(settings, tmp_path / "second.db")
    restore(settings, first)
    run(Enroll(), people.listing([0], [2]))
    run(Delete(name(0), 2))
    restore(settings, second)
    with Register(settings) as register:
        assert [one.sample for one in register.subject(name(0)).samples] == [1, 2]
    assert check(settings).ok


@pytest.mark.parametrize("kept_again", [False, True])
@pytest.mark.parametrize("folder", ["store", "new"])
def test_erased_images_stay_erased(tmp_path, folder, kept_again):
    settings = enroll(Settings(tmp_path / "store"), "007")
    first = backup(settings, tmp_path / "first.db")
    with Register(settings) as register:
        register.configure(keep_images=False)
        register.configure(keep_images=kept_again)
    second = backup(enroll(settings, "008") if kept_again else settings, tmp_path / "second.db")
    for file in (first, second):
        restore(settings := Settings(tmp_path / folder), file)
        with Register(settings) as register:
            assert register.image(1) is None
            assert galleries.get(register.store.db, "default").keep_images == kept_again
            assert not (kept_again and file == second) or register.image(2)


def test_other_files_beside_a_backup_are_left_alone_and_unreadable_ones_named(
    tmp_path, monkeypatch
):
    settings, folder = enroll(Settings(tmp_path / "store", key=KEY), "X", "Y"), tmp_path / "backups"
    first = backup(settings, folder / "monday")
    erase(settings, "X")
    backup(settings, folder / "tuesday.bak")
    for other, key in ("plain", None), ("secret", "another key"):
        theirs = enroll(Settings(tmp_path / other, key=key), "Y", "Z")
        restore(theirs, backup(theirs, tmp_path / f"{other}.db"))
        erase(theirs, "Y")
        backup(theirs, folder / other)
    with closing(sqlite3.connect(folder / "recipes.db")) as db:
        db.executescript("PRAGMA journal_mode = WAL; CREATE TABLE recipes (name)")
    (folder / "notes.txt").write_text("a note")
    before = {file: file.read_bytes() for file in folder.iterdir()}
    monkeypatch.setenv("IDSIEVE_BACKUP_KEY", KEY)
    restored = restore(new := Settings(tmp_path / "new", key="a new key"), first)
    assert (enrolled(new), restored.unread) == ({"Y"}, (str(folder / "secret"),))
    assert {file: file.read_bytes() for file in folder.iterdir()} == before


def test_of_backups_named_by_idsieve_only_this_stores_later_ones_are_opened(tmp_path):
    later = ["20261231-230000-0123abcd", "20270101-120000-0123abcd_2", "20270301-000000"]
    others = ["20261201-120000-0123abcd", "20261201-120000", "20270301-000000-99999999"]
    files = [tmp_path / f"idsieve-{name}.db" for name in ["20270101-120000", *later, *others]]
    for file in files:
        file.write_bytes(bytes(database.PAGE_SIZE))
    assert list(history.files_beside(files[0], "0123abcd4567", tmp_path / "none")) == files[1:4]


def test_a_store_that_was_never_restored_keeps_no_hash_of_an_erased_id(tmp_path):
    erase(settings := enroll(Settings(tmp_path), "X"), "X")
    with settings.open_store() as store:
        assert subjects.issued(store.db, 1) == 1 and not marks.every(store.db)
