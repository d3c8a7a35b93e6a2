"""The real evaluation sets, as files and as cached templates."""

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from idsieve.biometrics.arrays import Owners, Templates
from idsieve.biometrics.errors import BadSampleError
from idsieve.biometrics.matchers.base import Matcher
from idsieve.biometrics.matchers.registry import load_matcher
from idsieve.biometrics.modalities import DEFAULT_MATCHERS
from idsieve.biometrics.samples import Sample
from tests.support.models import supply_models

ROOT = Path(__file__).resolve().parents[2]
DATA = Path(os.environ.get("IDSIEVE_DATA", ROOT.parent / "shared" / "data"))
CACHE = ROOT / "build" / "cache"

FVC = [f"finger/fvc{name}" for name in ("2000-db1", "2002-db1", "2002-db2", "2002-db3")]
FVC += ["finger/fvc2004-db1", "finger/fvc2004-db3"]
CROSSMATCH = "finger/neurotech-crossmatch"
DPI = {"finger/fvc2002-db2": 569, "finger/fvc2004-db3": 512}


@dataclass(frozen=True)
class Dataset:
    """The samples of one set that the matcher accepted, in the order of their paths."""

    matcher: Matcher
    templates: Templates
    owners: Owners  # the position of each sample's folder among the set's sorted folders
    names: np.ndarray  # (samples,) "SUBJECT/FILE"
    rejected: np.ndarray  # the names of the refused files, which count as errors
    doubts: np.ndarray  # (samples,) each one's `Extraction.doubt`, or ""


def files(name: str) -> list[Path]:
    return sorted((DATA / name).glob("*/*"))


def load(name: str, spec: str | None = None) -> Dataset:
    """The templates of a set such as `palm/tongji`, extracted once for each matcher version."""
    supply_models()
    matcher = load_matcher(spec or DEFAULT_MATCHERS[name.split("/")[0]])
    cached = CACHE / f"{name}-{matcher.stamp}.npz".replace("/", "-")
    if not cached.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        partial = cached.with_suffix(f".{os.getpid()}.npz")
        np.savez(partial, allow_pickle=False, **_extract(name, matcher))
        partial.replace(cached)
    with np.load(cached) as arrays:
        return Dataset(matcher, **{"doubts": np.full(len(arrays["owners"]), "")} | dict(arrays))


def _extract(name: str, matcher: Matcher) -> dict[str, np.ndarray]:
    paths = files(name)
    numbers = {folder: n for n, folder in enumerate(sorted({path.parent for path in paths}))}
    templates, owners, names, rejected, doubts = [], [], [], [], []
    for path in paths:
        label = f"{path.parent.name}/{path.name}"
        try:
            found = matcher.extract(Sample(path.read_bytes(), DPI.get(name)))
        except BadSampleError:
            rejected.append(label)
        else:
            templates.append(found.template)
            doubts.append(found.doubt or "")
            owners.append(numbers[path.parent])
            names.append(label)
    return {
        "templates": matcher.stack(templates),
        "owners": np.array(owners, np.int32),
        "names": np.array(names),
        "rejected": np.array(rejected, str),
        "doubts": np.array(doubts, str),
    }
