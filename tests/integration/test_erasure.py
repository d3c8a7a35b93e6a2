"""After `delete`, the store's files are searched for the person."""

import random
import re
import shutil
import time

import numpy as np
import pytest

from idsieve.biometrics.answers import FusionMethod, Mode, SearchOptions
from idsieve.biometrics.index.settings import IndexSettings, Rule
from idsieve.biometrics.matchers.registry import load_matcher
from idsieve.storage.errors import NotFoundError
from idsieve.storage.ledger import jobs, sweeper, tasks
from idsieve.storage.ledger.jobs import JobState
from idsieve.storage.protection import erasure
from idsieve.storage.register import galleries, models, samples, subjects
from idsieve.storage.register.models import Model, ModelKind, ModelState
from idsieve.workers.admin import backups
from idsieve.workers.client import Client
from idsieve.workers.dispatch.chunks import read_chunks
from idsieve.workers.dispatch.home import Home, Submission
from idsieve.workers.errors import JobFailedError
from idsieve.workers.jobs import index as index_job
from idsieve.workers.register import Register
from idsieve.workers.requests import (
    BuildIndex,
    Dedup,
    Delete,
    Duplicates,
    Enroll,
    Evaluate,
    Reextract,
    Search,
    Train,
    Verify,
    to_json,
)
from idsieve.workers.results import Deleted
from idsieve.workers.settings import Settings
from idsieve.workers.sources import Entry, Listing, SourceError, subject_id
from tests.support.people import name
from tests.support.traces import add_subjects, contents, found, fragments, marks_of, template_marks

ERASED = "[erased]"


@pytest.fixture(scope="module")
def enrolled(tmp_path_factory, people):
    folder = tmp_path_factory.mktemp("enrolled")
    with Client(Settings(folder)) as client:
        client.run(Enroll(), people.listing(range(8), (0, 1)))
    return folder


@pytest.fixture
def settings(enrolled, tmp_path):
    return Settings(shutil.copytree(enrolled, tmp_path / "store"))


@pytest.fixture
def client(settings):
    """It stays open, so that closing the store does not empty the WAL in the job's place."""
    with Client(settings) as client:
        yield client


def listing(*entries):
    return Listing(list(entries), [])


def erase(client, id, more=(), sample=None):
    marks = marks_of(client.settings, id, sample) | set(more)
    result = client.run(Delete(id, sample))
    assert not found(marks, client.settings.folder)
    assert backups.check(client.settings).problems == []
    return result


def identify(client, people, person, **options):
    probe = listing(people.entry(person, 2, subject="probe"))
    return client.run(Search(SearchOptions(**options)), probe).found[0]


def assert_finds(client, people, person, **options):
    answer = identify(client, people, person, **options)
    assert (answer.decision, answer.candidates[0].subject) == ("match", name(person))


def stage(settings, job, request, inputs, error=None):
    """Accept a job that no worker takes; with `error`, it has failed."""
    with settings.open_store() as store:
        items = tuple(item for chunk in read_chunks(inputs) for item in chunk)
        about = job, request.kind, "default", "test", to_json(request), len(items), True
        Home(store).submit(Submission(*about, rows=items, last=True))
        if error:
            with store.write() as db:
                jobs.end(db, job, JobState.FAILED, error)


def live(settings, kind):
    with settings.open_store() as store:
        own = [m for m in models.of_gallery(store.db, 1, ModelState.LIVE) if m.kind == kind]
        return {model.id: models.data(store.db, model.id) for model in own}


def test_a_candidate_and_probe_of_old_results(client, people):
    answer = identify(client, people, 3)
    client.run(Search(), people.listing([3, 4], [2]))
    client.run(Verify(name(3)), people.listing([3], [2]))
    client.run(Evaluate(), people.listing(range(8), (0, 1)))
    assert erase(client, name(3)) == Deleted(1, 2)

    old = client.result(answer.job).found[0]
    assert old.decision == "match"
    assert [c.subject for c in old.candidates] == [
        ERASED,
        *(c.subject for c in answer.candidates[1:]),
    ]
    assert [c.score for c in old.candidates] == [c.score for c in answer.candidates]
    assert all(client.result(job.id) is not None for job in client.jobs())
    assert identify(client, people, 3).decision != "match"
    assert_finds(client, people, 4)

    client.run(Enroll(), listing(people.entry(9, subject=name(3))))
    assert client.result(answer.job).found[0] == old


def test_a_reference_and_filter_bank_class(client, people):
    client.run(Enroll(), people.listing(range(8, 12), (0, 1)))
    client.run(BuildIndex(IndexSettings(size=8, rule=Rule.FIRST)))
    client.run(Train())
    marks = marks_of(client.settings, name(0))
    before = {
        kind: live(client.settings, kind) for kind in (ModelKind.INDEX, ModelKind.FILTER_BANK)
    }
    assert any(mark in data for mark in marks for data in before[ModelKind.INDEX].values())
    erase(client, name(0))
    for kind, old in before.items():
        new = live(client.settings, kind)
        assert len(new) == 1 and not new.keys() & old.keys()
    assert_finds(client, people, 1, mode=Mode.PEARSON)
    assert identify(client, people, 1, fusion=FusionMethod.CFB).candidates[0].subject == name(1)


def test_someone_who_is_in_no_model_refits_none(client):
    client.run(BuildIndex(IndexSettings(size=4, rule=Rule.FIRST)))
    before = live(client.settings, ModelKind.INDEX)
    erase(client, name(7))
    assert live(client.settings, ModelKind.INDEX) == before


@pytest.mark.parametrize("person", [2, 9], ids=["enrolled", "not enrolled"])
def test_a_reference_from_a_pool(client, people, person):
    client.run(
        BuildIndex(IndexSettings(size=4, rule=Rule.FIRST)), people.listing([person, 4, 5], [2])
    )
    marks = template_marks(people, person, 2)
    assert found(marks, client.settings.folder)
    client.run(Delete(name(person)))
    assert not found(marks | {name(person).encode()}, client.settings.folder)
    assert_finds(client, people, 1, mode=Mode.PEARSON)


def test_a_reference_from_a_pool_who_is_deleted_during_the_build(client, people, monkeypatch):
    build = index_job.build_indexes

    def interrupted(*arguments):
        monkeypatch.undo()
        with client.settings.open_store() as store, store.write() as db:
            erasure.erase_id(db, galleries.get(db, "default"), name(2))
        return build(*arguments)

    monkeypatch.setattr(index_job, "build_indexes", interrupted)
    client.run(BuildIndex(IndexSettings(size=4, rule=Rule.FIRST)), people.listing([2, 4, 5], [2]))
    (index,) = live(client.settings, ModelKind.INDEX).values()
    assert any(mark in index for mark in template_marks(people, 4, 2))
    assert not any(mark in index for mark in template_marks(people, 2, 2))


def test_a_cohort_member(tmp_path):
    matcher, settings = load_matcher("dlib-face"), Settings(tmp_path)
    templates = {name(n): [bytes(one)] for n, one in enumerate(matcher.generate(130, seed=1))}
    with settings.open_store(create=True) as store, store.write() as db:
        galleries.choose_matchers(db, 1, {"face": "dlib-face"})
        add_subjects(db, templates, "face", matcher.stamp)
    with Client(settings) as client:
        client.run(BuildIndex())
        (before,) = live(settings, ModelKind.CALIBRATION).values()
        first, second, *_ = (id for id, (template,) in templates.items() if template in before)
        erase(client, first)
        (after,) = live(settings, ModelKind.CALIBRATION).values()
        assert templates[second][0] in after


def test_merged_held_refused_and_rejected(client, people, tmp_path):
    bad = tmp_path / "Ana Lopez, passport.png"
    bad.write_bytes(b"no image")
    twin, other = people.entry(1, 2, subject="twin-of-one"), people.entry(9, subject=name(1))
    client.run(Enroll(Duplicates.REFUSE), listing(people.entry(1, 3, subject="refused")))
    result = client.run(Enroll(), listing(twin, other, Entry(name(1), bad, "palm")))
    assert result.held and result.rejected and result.duplicates
    assert client.run(Dedup()).groups
    with Register(client.settings) as register:
        register.mark_distinct("twin-of-one", name(2))
        register.merge(name(1), "twin-of-one")
    with pytest.raises(JobFailedError, match="delete that id to erase both"):
        client.run(Delete("twin-of-one"))
    assert erase(client, name(1), [b"Ana Lopez"]) == Deleted(1, 4)
    with Register(client.settings) as register:
        assert register.subject(name(2)).distinct == []
    assert_finds(client, people, 2)


@pytest.mark.parametrize("person", [3, 9], ids=["enrolled", "not enrolled"])
def test_someone_waiting_in_jobs(client, people, person):
    settings, id, inputs = client.settings, name(person), people.listing([person, 10], [2])
    stage(settings, "queued", Enroll(), inputs)
    stage(settings, "failed", Enroll(), inputs, error=f"{people.file(person, 2)} was too much")
    stage(settings, "search", Search(), listing(people.entry(person, 2, subject="x")), "no memory")
    marks = fragments(people.file(person, 2).read_bytes()) | {id.encode()}
    assert found(marks, settings.folder)
    with settings.open_store() as store, store.write() as db:
        db.execute("UPDATE tasks SET state = 'waiting'")  # or `run` would go on to do them
    client.run(Delete(id))
    assert not found(marks, settings.folder)

    client.retry("failed")
    result = client.wait("failed")
    assert result.subjects == 1
    assert [one.error for one in result.rejected] == ["its subject was deleted while it waited"]
    assert not found(marks, settings.folder)


def test_jobs_that_name_someone_deleted_meanwhile_fail_without_the_id(client, people):
    stage(client.settings, "verify", Verify(name(3)), people.listing([3], [2]), "no memory")
    stage(client.settings, "delete", Delete(name(3)), listing(), "no memory")
    erase(client, name(3))
    client.run(Enroll(), listing(people.entry(9, subject=name(3))))
    for job in ("verify", "delete"):
        client.retry(job)
        with pytest.raises(JobFailedError, match="deleted"):
            client.wait(job)
    assert client.status().subjects == 8


def test_an_unknown_id_is_refused_and_not_kept(client):
    with pytest.raises(NotFoundError, match="no subject 'nobody-at-all'"):
        client.run(Delete("nobody-at-all"))
    assert not found([b"nobody-at-all"], client.settings.folder)


def test_ids_with_one_hash_are_told_apart(client, people):
    client.run(Enroll(), listing(people.entry(9, subject="plumless")))
    stage(client.settings, "other", Enroll(), listing(people.entry(10, subject="buckeroo")))
    erase(client, "plumless")
    assert client.wait("other").subjects == 1


def test_nobody_may_have_the_id_that_stands_for_the_erased():
    with pytest.raises(SourceError, match="another id"):
        subject_id(ERASED)


@pytest.mark.parametrize("id", ["1", "e", "rank", "match", '"', "\\", "a'\"\\b-c", "Zoë", "P-0"])
def test_other_peoples_results_stay_as_they_were(client, people, tmp_path, id):
    bad, longer = tmp_path / "12" / "1.png", f"{id}-2"
    bad.parent.mkdir()
    bad.write_bytes(b"no image")
    entries = (
        people.entry(9, subject=id),
        people.entry(10, subject=longer),
        Entry("12", bad, "palm"),
    )
    client.run(Enroll(), listing(*entries))
    client.run(Enroll(Duplicates.REFUSE), listing(people.entry(9, 1, subject="again")))
    client.run(Search(SearchOptions(top=10)), listing(people.entry(10, 1, subject=longer)))
    stage(client.settings, "failed", Train(), listing(), "1 worker died; see /logs/1/a")
    before = {job.id: to_json(client.result(job.id)) for job in client.jobs() if not job.error}
    client.run(Delete(id))
    for job, text in before.items():
        quoted = to_json(id)
        expected = text.replace(f'"subject":{quoted}', f'"subject":"{ERASED}"')
        expected = expected.replace(f'"other":{quoted}', f'"other":"{ERASED}"')
        expected = expected.replace(f"of subject {quoted[1:]}", f'of subject {ERASED}"')
        assert to_json(client.result(job)) == expected
    assert client.job("failed").error == "1 worker died; see /logs/1/a"


def test_the_same_id_in_another_gallery_stays(client, people):
    with Client(client.settings, "other") as other:
        other.run(Enroll(), people.listing([3]))
        answer = identify(other, people, 3)
        client.run(Delete(name(3)))
        assert other.result(answer.job).found == [answer]


def test_one_sample_and_then_the_last(client, people):
    client.run(BuildIndex(IndexSettings(size=16, rule=Rule.FIRST)))
    with Register(client.settings) as register:
        first, last = (one.sample for one in register.subject(name(0)).samples)
    with pytest.raises(JobFailedError, match="has no sample"):
        client.run(Delete(name(1), first))
    assert erase(client, name(0), sample=first) == Deleted(0, 1)
    assert_finds(client, people, 0, mode=Mode.HAMMING)
    assert erase(client, name(0), [name(0).encode()], sample=last) == Deleted(1, 1)


def test_templates_of_an_earlier_matcher(client):
    old = marks_of(client.settings, name(5))
    with Register(client.settings) as register:
        register.configure(["pixels:palm"])
    assert client.run(Reextract()).renewed == 16
    erase(client, name(5), old)


def test_templates_only_erases_the_images_and_keeps_no_more(client, people):
    with Register(client.settings) as register:
        marks = {piece for sample in range(1, 17) for piece in fragments(register.image(sample))}
        register.configure(keep_images=False)
        assert marks and not found(marks, client.settings.folder)
        client.run(Enroll(), people.listing([9]))
        assert not register.subject(name(9)).samples[0].image_kept
    assert_finds(client, people, 9)


def test_probes_go_with_their_job_and_the_rest_expires(client, people, monkeypatch):
    settings = client.settings
    answer = client.run(Search(), listing(people.entry(9, subject="a-visitor"))).found[0]
    stage(settings, "failed", Enroll(), people.listing([10]), "no memory")
    probe = fragments(people.file(9).read_bytes()) | template_marks(people, 9, 0)
    kept = fragments(people.file(10).read_bytes()) | {b"a-visitor", name(10).encode()}
    with settings.open_store() as store:
        sweeper.sweep(store, lambda worker: False)
        store.empty_wal()
        assert not found(probe, settings.folder)
        assert b"a-visitor" in found(kept, settings.folder)
        later = time.time() + jobs.KEEP_SECONDS + 1
        monkeypatch.setattr(time, "time", lambda: later)
        sweeper.sweep(store, lambda worker: False)
        store.empty_wal()
    assert not found(kept, settings.folder)
    with pytest.raises(NotFoundError, match="forgotten 7 days after"):
        client.job(answer.job)


def test_the_audit_log_keeps_the_events_without_the_id(client, people):
    identify(client, people, 3)
    erase(client, name(3))
    client.run(Enroll(), listing(people.entry(9, subject=name(3))))
    with Register(client.settings) as register:
        erased = [event for event in register.events(-1) if event.erased]
        assert [event.action for event in register.events(-1, name(3))] == ["enroll"]
    assert [event.action for event in erased] == ["enroll", "match", "erase subject"]
    assert all(event.actor and event.subject is None for event in erased)


class Churn:
    """Everything that belongs to subject 7 is made of the text `<00007>`."""

    def __init__(self, store):
        self.store, self.random, self.ids, self.jobs, self.index = store, random.Random(7), [], 0, 0

    def blob(self, id):
        return id.encode() * self.random.choice([2, 10, 40, 150, 400, 1300])

    def enroll(self, db, count):
        new = [f"<{n:05}>" for n in range(len(self.ids), len(self.ids) + count)]
        self.ids += new
        templates = {id: [self.blob(id)] for id in new}
        added = add_subjects(db, templates, crop=lambda template: self.blob(template[:7].decode()))
        if self.index:
            models.add_codes(
                db, self.index, zip(added, (id.encode() * 30 for id in new), strict=True)
            )

    def reextract(self, db):
        for id, template in samples.templates_after(db, 1, "palm", "none/1", 0, -1)[::9]:
            samples.renew(db, 1, id, "none/1", self.blob(template[:7].decode()), 1.0)

    def rebuild_index(self, db):
        self.index = models.begin(db, Model(0, 1, "index", "palm", "none/1", "", 0, ""), b"", [])
        rows = samples.templates_after(db, 1, "palm", "none/1", 0, -1)
        models.add_codes(db, self.index, [(id, template[:7] * 30) for id, template in rows])
        models.make_live(db, self.index)
        for model in models.of_gallery(db, 1, ModelState.RETIRED):
            models.drop_some(db, model, 100)  # the next `delete` finds the rest half dropped

    def run_job(self, db, alive):
        self.jobs += 1
        job, named = self.random.randbytes(8).hex(), self.random.choices(alive, k=12)
        jobs.create(db, job, "verify", "default", "test", to_json({"subject": named[0]}))
        if self.jobs % 20 == 0:
            inputs = [(id, self.blob(id)) for id in named[:3]]
            jobs.add_chunk(db, jobs.get(db, job), inputs, ("extract", None), start=False)
        jobs.accept(db, job, "search")
        for _ in range(2):
            shown = named[: self.random.randrange(12)]
            jobs.add_outcome(db, job, 0, to_json([{"subject": id, "score": 1.5} for id in shown]))
        if self.jobs % 7 == 0:
            jobs.take_outcomes(db, job)
        failed = self.jobs % 5 == 0
        jobs.end(db, job, *((JobState.FAILED, f"{named[1]}.png") if failed else (JobState.DONE,)))


def test_nothing_is_left_after_churn_has_rebalanced_every_table(tmp_path):
    settings, erased = Settings(tmp_path), set()
    with settings.open_store(create=True) as store, Client(settings) as client:
        churn = Churn(store)
        for _ in range(6):
            with store.write() as db:
                churn.enroll(db, 500)
                alive = [id for id in churn.ids if id not in erased]
                for _ in range(700):
                    churn.run_job(db, alive)
                churn.reextract(db)
                churn.rebuild_index(db)
                pairs = np.reshape(churn.random.sample(alive[-500:], 40), (20, 2)).tolist()
                for pair in pairs:
                    subjects.merge(db, 1, *(subjects.get(db, 1, id) for id in pair))
                db.execute(  # as if a week had passed for the oldest, give or take
                    "UPDATE jobs SET touched = 0 WHERE id IN"
                    " (SELECT id FROM jobs ORDER BY params + unicode(id) LIMIT 450)"
                )
            sweeper.sweep(store, lambda worker: False)
            with store.write() as db:
                for id in churn.random.sample(alive, 300) + [kept for kept, _ in pairs[1:5]]:
                    subject = subjects.find(db, 1, id)
                    if subject and subject.merged_into is None and id not in pairs[0]:
                        erased.update(erasure.ids_of(db, 1, id))
                        erasure.erase_id(db, galleries.get(db, "default"), id)
            client.run(Delete(pairs[0][0]))
            erased.update(pairs[0])
            left = set(re.findall(r"<\d{5}>", contents(tmp_path).decode("latin-1")))
            assert left == set(churn.ids) - erased
        assert len(erased) > 1500
        assert store.db.execute("SELECT min(id) FROM notes").fetchone()[0] > 1000
        assert tasks.depths(store.db) == {}
