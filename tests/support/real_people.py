"""Real people as manifests, and how many of them the command ranks first."""

from pathlib import Path

from tests.support.datasets import DATA
from tests.support.deployment import Node

PALMS = ("palm", "palm/tongji", "a0.png", "b0.png")
FACES = ("face", "face/lfw", "00.jpg", "01.jpg")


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
