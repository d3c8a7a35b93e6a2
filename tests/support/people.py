"""Generated people, as files. Person 7 has the id `P-0007`."""

import itertools

from idsieve.biometrics.formats.images import encode_image
from idsieve.biometrics.matchers.finger.synthetic_images import finger_image
from idsieve.biometrics.matchers.palm.synthetic import palm_image
from idsieve.workers.sources import Entry, Listing

DRAW = {"finger": finger_image, "palm": palm_image}


def name(person):
    return f"P-{person:04}"


class People:
    def __init__(self, folder):
        self.folder = folder
        self._manifests = itertools.count()

    def file(self, person, impression=0, modality="palm"):
        path = self.folder / name(person) / f"{modality}-{impression}.png"
        if not path.exists():
            path.parent.mkdir(exist_ok=True)
            path.write_bytes(encode_image(DRAW[modality](person, impression), "PNG"))
        return path

    def entry(self, person, impression=0, modality="palm", subject=None, position=None):
        path = self.file(person, impression, modality)
        return Entry(subject or name(person), path, modality, position)

    def listing(self, persons, impressions=(0,), modalities=("palm",)):
        combinations = itertools.product(persons, impressions, modalities)
        return Listing([self.entry(*combination) for combination in combinations], [])

    def manifest(self, persons, impressions=(0,), modalities=("palm",)):
        entries = self.listing(persons, impressions, modalities).entries
        rows = [f"{e.subject},{e.modality},{e.path.relative_to(self.folder)}" for e in entries]
        path = self.folder / f"manifest-{next(self._manifests)}.csv"
        path.write_text("\n".join(["subject,modality,path", *rows]))
        return path
