"""Searches files for what is left of a person."""

import subprocess

from idsieve.biometrics.matchers.registry import load_matcher
from idsieve.biometrics.samples import Sample
from idsieve.storage.register import galleries, models, samples, subjects
from idsieve.storage.register.models import ModelKind, ModelState
from idsieve.workers.register import Register

FRAGMENT = 24


def contents(*paths):
    """All bytes under these paths, read by a child: closing a file drops its process's locks."""
    files = [f for path in paths for f in [path, *path.rglob("*")] if f.is_file()]
    return subprocess.run(["cat", "/dev/null", *files], stdout=subprocess.PIPE).stdout


def fragments(blob, count=6):
    """Pieces spread over a blob, without those so regular that others' blobs hold them too."""
    starts = range(len(blob) // 8, len(blob) - FRAGMENT, max(len(blob) // count, FRAGMENT))
    pieces = (blob[start : start + FRAGMENT] for start in starts)
    return {piece for piece in pieces if len(set(piece)) > FRAGMENT // 2}


def marks_of(settings, name, sample=None):
    """A subject's id with pieces of their images, templates and codes; or one sample's pieces."""
    with Register(settings) as register:
        db, subject = register.store.db, register.subject(name)
        ids = [one.sample for one in subject.samples if sample in (None, one.sample)]
        blobs = [read(db, id) for id in ids for read in (samples.template, samples.crop)]
        for model in models.of_gallery(db, 1, ModelState.LIVE):
            blobs += models.codes(db, model.id, ids) if model.kind == ModelKind.INDEX else []
    marks = {piece for blob in blobs if blob for piece in fragments(blob)}
    assert found(marks, settings.folder) or settings.key
    return marks if sample else marks | {id.encode() for id in (subject.subject, *subject.merged)}


def template_marks(people, person, impression):
    """Pieces of the template of a palm that need not be enrolled."""
    sample = Sample(people.file(person, impression).read_bytes())
    return fragments(load_matcher("competitive-code").extract(sample).template)


def found(marks, *paths):
    data = contents(*paths)
    return {mark for mark in marks if mark in data}


def add_subjects(db, templates, modality="palm", stamp="none/1", crop=lambda template: None):
    """Enroll `{id: [template, ...]}` without a job or a matcher. Returns the samples' ids."""
    gallery = galleries.get(db, "default").id
    new = [name for name in templates if not subjects.find(db, gallery, name)]
    subjects.create(db, gallery, new)
    rows = []
    for name, own in templates.items():
        origin = subjects.get(db, gallery, name)
        about = (subjects.keeper(db, gallery, origin).number, origin.number, modality, None, stamp)
        rows += [samples.NewSample(*about, 0, 1.0, False, one, crop(one)) for one in own]
    return samples.add(db, gallery, rows)
