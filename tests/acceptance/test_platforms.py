"""What differs between machines and accounts."""

import fcntl
import os
import subprocess
import sys
import tomllib

import pytest

from idsieve.storage import database
from idsieve.storage.database import Store, locked
from idsieve.storage.errors import StoreError
from idsieve.workers.admin.backups import backup
from idsieve.workers.settings import Settings
from tests.support.datasets import ROOT

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
KERNEL = """
from idsieve.biometrics.kernels.compiling import kernel

print(kernel(lambda x: 2 * x)(21))
"""


@pytest.mark.parametrize("cache", ["cache", "a file/cache"])
def test_kernels_run_for_an_account_that_can_write_neither_its_home_nor_the_code(tmp_path, cache):
    """Files stand in the folders' places, since root may write anywhere."""
    for blocked in ("a file", "__pycache__"):
        (tmp_path / blocked).touch()
    (tmp_path / "double.py").write_text(KERNEL)
    environment = {k: v for k, v in os.environ.items() if not k.startswith(("NUMBA_", "XDG_"))}
    environment |= {"HOME": str(tmp_path / "a file"), "IDSIEVE_CACHE": str(tmp_path / cache)}
    command = [sys.executable, tmp_path / "double.py"]
    assert subprocess.check_output(command, env=environment, text=True) == "42\n"
    assert bool([*tmp_path.glob("cache/kernels/*/*.nbi")]) == (cache == "cache")


def test_commits_and_backups_ask_macos_to_empty_the_drives_cache(tmp_path, monkeypatch):
    asked = []
    monkeypatch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
    monkeypatch.setattr(fcntl, "fcntl", lambda descriptor, command: asked.append(command))
    with Store(tmp_path, create=True) as store:
        assert store.db.execute("PRAGMA fullfsync").fetchone() == (1,)
    backup(Settings(tmp_path), tmp_path / "saved.db")
    assert set(asked) == {51}


@pytest.mark.parametrize("lock", ["use.lock", "open.lock"])
def test_a_frozen_restore_or_migration_keeps_nobody_waiting_for_ever(tmp_path, monkeypatch, lock):
    Store(tmp_path, create=True).close()
    monkeypatch.setattr(database, "BUSY_SECONDS", 0.1)
    held = locked(tmp_path, lock, fcntl.LOCK_EX, StoreError("held"))
    with held, pytest.raises(StoreError, match="try again"):
        Store(tmp_path)


def test_what_is_patched_or_has_no_wheels_is_capped():
    assert PROJECT["requires-python"] == ">=3.11,<3.15"
    assert "Python 3.11 to 3.14" in (ROOT / "README.md").read_text()
    capped = {one.split(">")[0] for one in PROJECT["dependencies"] if "<" in one}
    assert capped >= {"celery", "kombu"}
