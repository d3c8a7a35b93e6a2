import shutil
import signal
import sqlite3
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from sqlite_utils import Database

from idsieve.storage import database, schema
from idsieve.storage.database import FORMAT_VERSION, Store, format_version
from idsieve.storage.errors import StoreError
from idsieve.storage.protection import integrity
from idsieve.storage.register import galleries
from tests.support.traces import add_subjects

any_key = pytest.mark.parametrize("key", [None, "a passphrase"])


def data_files(folder):
    return {
        file.name: file.read_bytes()
        for file in folder.glob("idsieve.db*")
        if file.suffix != ".db-shm"
    }


def test_a_fresh_store_has_had_every_migration(tmp_path):
    with Store(tmp_path, create=True) as store:
        assert format_version(store.db) == FORMAT_VERSION
        assert schema.migrations.pending(Database(store.db)) == []
        assert len(schema.migrations.applied(Database(store.db))) == FORMAT_VERSION
        assert store.db.execute("PRAGMA page_size").fetchone()[0] == database.PAGE_SIZE
        assert integrity.problems(store.db) == []


@any_key
def test_simultaneous_first_users_get_one_store(tmp_path, key):
    start = threading.Barrier(8)

    def open_first(_):
        start.wait()
        with Store(tmp_path / "new" / "store", key, create=True) as store:
            return store.uid, len(galleries.every(store.db))

    with ThreadPoolExecutor(8) as pool:
        ((_, count),) = set(pool.map(open_first, range(8)))
    assert count == 1


KILLED_IN_A_MIGRATION = """
import os, sys
from pathlib import Path
from idsieve.storage import database, schema

@schema.migrations()
def m999_fatal(db):
    db.execute("DROP TABLE samples")
    db.execute("CREATE TABLE large AS SELECT randomblob(12000000)")  # spills into the WAL
    os.kill(os.getpid(), 9)

database.FORMAT_VERSION += 1
database.Store(Path(sys.argv[1]), sys.argv[2], create=True)
"""


@any_key
@pytest.mark.parametrize("enrolled", [0, 1], ids=["the first", "a later one"])
def test_a_kill_during_a_migration_leaves_the_store_as_it_was(tmp_path, key, enrolled):
    if enrolled:
        with Store(tmp_path, key, create=True) as store, store.write() as db:
            add_subjects(db, {"007": [b"template"]})
    killed = subprocess.run([sys.executable, "-c", KILLED_IN_A_MIGRATION, tmp_path, key or ""])
    assert killed.returncode == -signal.SIGKILL
    assert (tmp_path / "idsieve.db-wal").stat().st_size > 10**6
    with Store(tmp_path, key) as store:
        assert format_version(store.db) == FORMAT_VERSION
        assert galleries.get(store.db, "default").subjects == enrolled
        assert integrity.problems(store.db) == []


@any_key
@pytest.mark.parametrize("killed", [False, True], ids=["closed", "with a WAL"])
def test_a_newer_store_is_refused_untouched(tmp_path, key, killed):
    with Store(tmp_path / "closed", key, create=True) as store:
        store.db.execute(f"PRAGMA user_version = {FORMAT_VERSION + 1}")
        shutil.copytree(store.folder, tmp_path / "killed")
    folder = tmp_path / ("killed" if killed else "closed")
    before = data_files(folder)
    assert ("idsieve.db-wal" in before) == killed
    with pytest.raises(StoreError, match=r"newer idsieve.*upgrade"):
        Store(folder, key, create=True)
    assert data_files(folder) == before


@pytest.mark.parametrize("version", [0, 1, 99])
def test_another_programs_database_is_refused_untouched(tmp_path, version):
    with closing(sqlite3.connect(tmp_path / "idsieve.db")) as db:
        db.executescript(f"CREATE TABLE recipes (name); PRAGMA user_version = {version}")
    before = data_files(tmp_path)
    with pytest.raises(StoreError, match="another program's"):
        Store(tmp_path, create=True)
    assert data_files(tmp_path) == before
