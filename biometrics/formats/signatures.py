"""Tells the files that describe themselves by their first bytes. Light to import."""

import re


def is_record(data: bytes) -> bool:
    """Whether `data` starts as an ISO 19794-2 or ANSI 378 minutiae record does."""
    return data.startswith(b"FMR\0")


def is_transaction(data: bytes) -> bool:
    """Whether `data` starts as an ANSI/NIST-ITL file does: with the length of a type-1 record."""
    return re.match(rb"1\.0{0,8}1:\d{1,9}\x1d", data) is not None
