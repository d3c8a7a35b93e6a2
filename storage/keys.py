"""Turns a passphrase into a file's key once a process, where SQLCipher would once a connection."""

import hashlib
import os
from contextlib import closing
from functools import cache
from pathlib import Path

import sqlcipher3

KDF_ROUNDS = 256_000  # SQLCipher 4's own, so that its tools open a store with the passphrase
PLAIN_HEADER = b"SQLite format 3\0"


def raw_key(path: Path, passphrase: str) -> str:
    """The key and the salt, as `PRAGMA key` takes them. An empty file gets a random salt."""
    return _derive(passphrase, _salt(path))


def is_plain(path: Path) -> bool:
    return _salt(path) == PLAIN_HEADER


@cache
def _derive(passphrase: str, salt: bytes) -> str:
    key = hashlib.pbkdf2_hmac("sha512", os.fsencode(passphrase), salt, KDF_ROUNDS, 32)
    return f"x'{key.hex()}{salt.hex()}'"


def _salt(path: Path) -> bytes:
    """The file's first 16 bytes. Reading them with `open` would drop this process's file locks."""
    with closing(sqlcipher3.connect(path)) as db:
        db.execute("PRAGMA key = 'never used'")
        return bytes.fromhex(db.execute("PRAGMA cipher_salt").fetchone()[0])
