"""Listing a register of the usual size and of ten times it, and decoding WSQ beside NIST's decoder.

The registers are generated: a row a person, with a zero-padded id, three fields and three files.
Each is listed in a process of its own, whose CPU time and peak memory are reported.
"""

import csv
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from datetime import date, timedelta
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from idsieve.biometrics.formats.ansi_nist import read_transaction
from idsieve.biometrics.formats.contents import Capture
from idsieve.biometrics.formats.images import decode_image
from tests.support import workbooks
from tests.support.datasets import DATA

from .results import Result

USUAL = 10_000
HEADER = ["ID", "Name", "Born", "Site", "Photo", "Right index", "Left index"]
LIST = """
import sys, time, pathlib, resource
from idsieve.workers.sources import list_source
listing = list_source(pathlib.Path(sys.argv[1]), fields=["all"])
assert len(listing.entries) == 3 * int(sys.argv[2]) and listing.entries[3].subject == "000001"
status = pathlib.Path("/proc/self/status")  # Linux's ru_maxrss would start at the parent's
if status.exists():
    peak = 1024 * int(status.read_text().split("VmHWM:")[1].split()[0])
else:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
print(time.process_time(), peak / 1e6)
"""


def run() -> Iterator[Result]:
    yield from _wsq()
    with tempfile.TemporaryDirectory() as folder:
        for kind in "csv", "xlsx", "ods":
            path = Path(folder, f"register.{kind}")
            usual, large = (_list(path, people) for people in (USUAL, 10 * USUAL))
            for what, unit, small, big in zip(
                ("time", "memory"), ("s", "MB"), usual, large, strict=True
            ):
                against = f"ten times the {small:.3g} {unit} of {USUAL:,} (generated)"
                yield Result(
                    f"{kind} of {10 * USUAL:,} people, {what}", big, 10 * small, unit, against
                )


def _list(path: Path, people: int) -> list[float]:
    _write(path, people)
    output = subprocess.check_output([sys.executable, "-c", LIST, path, str(people)])
    return list(map(float, output.split()))


def _write(path: Path, people: int) -> None:
    rows: list[list] = [HEADER]
    for number in range(people):
        born = date(1950, 1, 1) + timedelta(number % 20_000)
        typed: list = [f"{number:06}", f"{born:%d/%m/%Y}"]
        if path.suffix == ".xlsx":
            typed = [(number, "000000"), (born, "dd/mm/yyyy")]
        elif path.suffix == ".ods":
            typed[0] = workbooks.number(number, typed[0])
        files = [f"{folder}/{number}.jpg" for folder in ("photos", "right", "left")]
        rows.append([typed[0], f"Person {number}", typed[1], "North", *files])
    if path.suffix == ".csv":
        with path.open("w", newline="") as file:
            csv.writer(file).writerows(rows)
    else:
        path.write_bytes(getattr(workbooks, path.suffix[1:])(rows))


def _wsq() -> Iterator[Result]:
    if not find_spec("_wsq"):
        return
    import _wsq

    card = read_transaction((DATA / "formats/ansi-nist/type-4-tpcard.an2").read_bytes())
    files = [item.data for item in card if isinstance(item, Capture)]
    decode_image(files[0], "L")
    seconds = np.zeros(2)
    for data in files * 3:
        start = time.process_time()
        ours = decode_image(data, "L").pixels
        middle = time.process_time()
        theirs = _wsq.decompress(data)[0]
        seconds += middle - start, time.process_time() - middle
        assert ours.tobytes() == theirs
    ms = 1000 * seconds / (3 * len(files))
    yield Result("decode a WSQ image of a ten-print card", ms[0], ms[1], "ms", "NIST's decoder")
