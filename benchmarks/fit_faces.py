"""Writes the directions that `sface` takes out of its vectors: `python -m benchmarks.fit_faces`.

They are the mean of all faces, and the three in which spoiling moves a face most, on the fitting
half of LFW. Writing them changes every template, so the matcher's version must change too.
"""

import json

import numpy as np
from PIL import Image

from idsieve.biometrics.arrays import Floats
from idsieve.biometrics.errors import BadSampleError
from idsieve.biometrics.matchers.face.detection import new_face
from idsieve.biometrics.matchers.face.photos import exposure
from idsieve.biometrics.matchers.face.sface import COMMON_DIRECTIONS, cut_views
from idsieve.biometrics.matchers.face.sface_network import embed_chips
from tests.support import datasets
from tests.support.models import supply_models
from tests.support.spoiling import FITTED

from .people import for_settings

SPOILINGS = 3  # of each person's second photo
SHIFTS = 3


def _read(photo: Image.Image) -> tuple[Floats, np.ndarray]:
    face = new_face(photo, None, 1)
    vector = embed_chips(cut_views(photo, face, exposure(photo, face))[1])[0].sum(axis=0)
    return vector / np.linalg.norm(vector), face.points


def main() -> None:
    supply_models()
    folders = np.array(sorted((datasets.DATA / "face/lfw").iterdir()))
    random, faces, shifts = np.random.default_rng(0), [], []
    for number, folder in enumerate(folders[for_settings("face/lfw", np.arange(len(folders)))]):
        first, second = (Image.open(folder / name).convert("RGB") for name in ("00.jpg", "01.jpg"))
        for turn in range(SPOILINGS):
            try:
                if turn == 0:
                    plain, points = _read(second)
                    faces.append(_read(first)[0])
                spoil = FITTED[(SPOILINGS * number + turn) % len(FITTED)]
                spoilt, _ = _read(spoil(second, points, random))
            except BadSampleError:
                break
            shifts.append(spoilt - plain * (spoilt @ plain))
    directions = [np.mean(faces, axis=0), *np.linalg.svd(shifts, full_matrices=False)[2][:SHIFTS]]
    rows = (np.rint(99 * row / abs(row).max()).astype(int).tolist() for row in directions)
    COMMON_DIRECTIONS.write_text("[\n" + ",\n".join(map(json.dumps, rows)) + "\n]\n")


if __name__ == "__main__":
    main()
