"""Rank-1 on real images through the command, with `idsieve up` running."""

from collections.abc import Iterator
from itertools import product
from pathlib import Path

from .datasets import DATA
from .deployment import Node
from .galleries import scratch_node
from .identification import percent
from .results import Result

PALMS = ("palm", "palm/tongji", "a0.png", "b0.png")
FACES = ("face", "face/lfw", "00.jpg", "01.jpg")
REFERENCES = 256


def manifest(node: Node, sets: list[tuple[str, ...]], visit: int, part: slice) -> Path:
    """Subject n is the nth person of each set, so several sets make chimeric subjects."""
    rows = ["subject,modality,path"]
    for modality, folder, *files in sets:
        people = list(enumerate(sorted((DATA / folder).iterdir())))[part]
        rows += [f"{n},{modality},{person / files[visit]}" for n, person in people]
    path = node.folder / f"visit-{visit}.csv"
    path.write_text("\n".join(rows))
    return path


def rank_1(node: Node, gallery: str, probes: Path, *options: object) -> tuple[float, str]:
    """A probe or a subject whose file was rejected counts as a miss."""
    lines = node.lines("search", probes, "--gallery", gallery, *options, status=None)
    hits = sum(line.get("candidates", [{}])[0].get("subject") == line["probe"] for line in lines)
    return hits / len(lines), f"{len(lines)} searches"


def run() -> Iterator[Result]:
    with scratch_node() as node, node.up():

        def enroll(gallery: str, sets: list[tuple[str, ...]], part: slice) -> Path:
            node.run("enroll", manifest(node, sets, 0, part), "--gallery", gallery, status=None)
            return manifest(node, sets, 1, part)

        share, note = rank_1(node, "palms", enroll("palms", [PALMS], slice(None)))
        yield percent("cli-palm-rank-1", share, 99, note)
        # The references come from the first palms, so that the rest are known not to be any.
        pool = manifest(node, [PALMS], 0, slice(REFERENCES))
        node.run("index", "build", "--references", pool, "--gallery", "palms")
        others = manifest(node, [PALMS], 1, slice(REFERENCES, None))
        share, note = rank_1(node, "palms", others, "--mode", "hamming", "--shortlist", 45)
        yield percent("cli-palm-hamming-rank-1", share, 97, f"{note}, none a reference")

        share, note = rank_1(node, "faces", enroll("faces", [FACES], slice(None)))
        yield percent("cli-face-rank-1", share, 92, note)

        probes = enroll("both", [FACES, PALMS], slice(450))
        share, note = rank_1(node, "both", probes)
        yield percent("cli-fused-rank-1", share, 99.5, f"{note}, chimeric")
        for mode, fusion in product(("pearson", "hamming"), ("concat", "union", "intersection")):
            options = "--mode", mode, "--fusion", fusion, "--shortlist", 45
            print(
                f"{mode}, {fusion}, shortlist 45: {rank_1(node, 'both', probes, *options)[0]:.1%}"
            )
