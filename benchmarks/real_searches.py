"""Rank-1 on real images through the command, with `idsieve up` running."""

from collections.abc import Iterator
from itertools import product
from pathlib import Path

from tests.support.real_people import FACES, PALMS, manifest, rank_1

from .galleries import scratch_node
from .identification import percent
from .results import Result

REFERENCES = 256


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
        yield percent("cli-face-rank-1", share, 98, note)

        probes = enroll("both", [FACES, PALMS], slice(450))
        share, note = rank_1(node, "both", probes)
        yield percent("cli-fused-rank-1", share, 99.5, f"{note}, chimeric")
        for mode, fusion in product(("pearson", "hamming"), ("concat", "union", "intersection")):
            options = "--mode", mode, "--fusion", fusion, "--shortlist", 45
            print(
                f"{mode}, {fusion}, shortlist 45: {rank_1(node, 'both', probes, *options)[0]:.1%}"
            )
