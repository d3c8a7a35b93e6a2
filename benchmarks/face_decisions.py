"""Decisions on faces alone, for LFW people who were used for no setting.

Among 540 they go through the command, from the files. Among a million they are searched for in
memory, and all but those 540 are synthetic.
"""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from copy import copy
from pathlib import Path

import numpy as np

from idsieve.biometrics.answers import SearchOptions
from idsieve.biometrics.fusion.fitting import fit_calibration
from idsieve.biometrics.fusion.own_prior import fit_prior
from idsieve.biometrics.matchers.base import score_matrix
from idsieve.biometrics.search.identify import search
from tests.support import datasets
from tests.support.deployment import Node
from tests.support.faces import reporting_folders

from .galleries import face_templates, scratch_node
from .identification import percent
from .people import enroll, for_settings, population
from .results import Result

ENROLLED = 540
SIZE = int(os.environ.get("IDSIEVE_BENCH_SUBJECTS", 1_000_000))
LEVELS = (50, 99, 99.9, 99.99, 99.999)


def _manifest(node: Node, name: str, paths: Sequence[Path]) -> Path:
    rows = (f"{path.parent.name},face,{path.resolve()}" for path in paths)
    (node.folder / name).write_text("\n".join(["subject,modality,path", *rows]))
    return node.folder / name


def through_the_command() -> Iterator[Result]:
    folders, others = reporting_folders()[:ENROLLED], datasets.files("face/lfw-strangers")
    with scratch_node() as node:
        first, second = ([folder / name for folder in folders] for name in ("00.jpg", "01.jpg"))
        node.run("enroll", _manifest(node, "enrolled.csv", first), status=None)
        mates, strangers = (
            [line for line in node.lines("search", manifest, status=None) if "probe" in line]
            for manifest in (_manifest(node, "mates.csv", second), _manifest(node, "o.csv", others))
        )
    for title, lines in ("enrolled", mates), ("strangers", strangers):
        outcomes = Counter(line.get("code") or line["decision"] for line in lines)
        print(f"faces among {ENROLLED}, {title}: {dict(outcomes)}")
    first_ranked = [m for m in mates if m.get("candidates", [{}])[0].get("subject") == m["probe"]]

    def share(lines: list[dict], decision: str, total: int) -> float:
        return sum(line.get("decision") == decision for line in lines) / total

    note = f"{ENROLLED} enrolled and {len(others)} strangers, refusals counted as misses"
    yield percent("faces-540-rank-1", len(first_ranked) / ENROLLED, 98, note)
    yield percent("faces-540-match", share(first_ranked, "match", ENROLLED), 88, note)
    yield Result("faces-540-lost", 100 * share(mates, "no_match", ENROLLED), 2, "%", "limit")
    yield percent("faces-540-cleared", share(strangers, "no_match", len(others)), 85, note)
    yield Result("faces-540-fpir", 100 * share(strangers, "match", len(others)), 0.2, "%", "limit")


def among_a_million() -> None:
    source = population("face/lfw", "face/lfw-strangers")
    [matcher], inside = source.matchers, [one for one in source.people if one.enrolled][:ENROLLED]
    outside = [one for one in source.people if not one.enrolled]
    synthetic = face_templates(SIZE - ENROLLED, 0)
    real = matcher.stack([one.enrolled[0].template for one in inside])
    probes = matcher.stack([one.probes[0][0].template for one in outside])
    for name, others in ("real", real), ("synthetic", synthetic[:ENROLLED]):
        levels = np.percentile(score_matrix(matcher.compare, probes, others), LEVELS).round(3)
        print(f"real faces' scores with {name} strangers at {LEVELS}%: {levels}")
    gallery = enroll([matcher], [one.enrolled for one in inside], synthetic)
    for title, people in ("enrolled", inside), ("strangers", outside):
        answers = [search(gallery, one.probes[0], SearchOptions()) for one in people]
        print(f"faces among {SIZE:,}, {title}: {dict(Counter(str(a.decision) for a in answers))}")
        if people is inside:
            right = np.array([one.ranking[0].subject == n for n, one in enumerate(answers)])
            wrong = sum(answers[n].decision == "match" for n in np.flatnonzero(~right))
            print(f"  {right.sum()} ranked first, and {wrong} matched to someone else")


def own_model(spec: str, size: int = 100, draws: int = 5) -> None:
    """A matcher under a stamp that has no shipped values, calibrated on the other half."""
    data, source = (
        datasets.load("face/lfw", spec),
        population("face/lfw", "face/lfw-strangers", spec=spec),
    )
    matcher, random = copy(data.matcher), np.random.default_rng(0)
    matcher.version = "unknown"
    twice = np.flatnonzero(np.bincount(data.owners) == 2)
    inside = [one for one in source.people if one.enrolled]
    outside = [one for one in source.people if not one.enrolled]
    for count in 30, 100:
        mates, strangers = Counter(), Counter()
        for _ in range(draws):
            chosen = random.choice(twice[for_settings("face/lfw", twice)], count, replace=False)
            rows = np.isin(data.owners, chosen)
            prior, *_ = fit_prior(matcher, data.templates[rows], data.owners[rows].astype(str))
            people = random.choice(inside, size, replace=False)
            gallery = enroll([matcher], [one.enrolled for one in people], None, prior)
            shelf = gallery.shelves["face"]
            shelf.calibration, _ = fit_calibration(matcher, shelf.templates, shelf.owners, prior)
            for tally, some in (mates, people), (strangers, random.choice(outside, 400, False)):
                tally.update(
                    str(search(gallery, p.probes[0], SearchOptions()).decision) for p in some
                )
        print(f"{spec} as unknown, from {count} people: {dict(mates)}; strangers {dict(strangers)}")


def run() -> Iterator[Result]:
    yield from through_the_command()
    own_model("sface")
    own_model("dlib-face")
    among_a_million()
