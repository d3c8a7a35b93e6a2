"""A gallery's move to another matcher, and a calibration from outside it."""

import subprocess
import sys

import pytest

from idsieve.biometrics.answers import Mode, SearchOptions
from idsieve.biometrics.index.settings import IndexSettings
from idsieve.biometrics.matchers.registry import load_matcher
from idsieve.biometrics.samples import Sample
from idsieve.storage.register import samples
from idsieve.workers.admin import backups
from idsieve.workers.errors import JobFailedError
from idsieve.workers.gallery import moving
from idsieve.workers.jobs import search as search_job
from idsieve.workers.register import Register
from idsieve.workers.requests import BuildIndex, Calibrate, Enroll, Reextract, Search
from idsieve.workers.sources import Entry, Listing
from tests.support.faults import Traps, query
from tests.support.people import name

OLD, NEW = "pixels:palm", "competitive-code"
KILLED_AT = """
import itertools, os, sys
from idsieve.cli.main import main
from idsieve.workers.gallery import moving
from idsieve.workers.jobs import reextract

moving.PAGE, calls = 4, itertools.count(1)
module, name, fatal = {"moving": moving, "reextract": reextract}[sys.argv[1]], *sys.argv[2:4]
step = getattr(module, name)
kill = lambda *given: os.kill(os.getpid(), 9) if next(calls) == int(fatal) else step(*given)
setattr(module, name, kill)
sys.argv[1:] = ["reextract", "--matcher", "competitive-code"]
main()
"""


@pytest.fixture
def client(node, people, monkeypatch):
    monkeypatch.setattr(moving, "PAGE", 4)
    with Register(node.settings, create=True) as register:
        register.configure([OLD])
    with node.client() as client:
        client.run(Enroll(), people.listing(range(10)))
        yield client


def assert_answers(client, people, spec, size=10):
    (found,) = client.run(Search(), people.listing([3])).found
    assert (found.candidates[0].subject, found.not_compared) == (name(3), 0)
    (palms,) = client.status().modalities
    assert (palms.matcher, palms.samples, palms.stale) == (load_matcher(spec).stamp, size, 0)


def holds(node, data):
    """Read by another process, since closing the file here would drop SQLite's locks."""
    return data in subprocess.check_output(["cat", *node.store.glob("*.db*")])


@pytest.mark.parametrize(
    ("point", "serving"),
    [
        ("moving _stage 2", OLD),
        ("moving outdate_models 1", OLD),
        ("reextract calibrate_where_due 1", NEW),
    ],
)
def test_a_killed_move_leaves_everyone_searchable(client, node, people, point, serving):
    client.run(BuildIndex(IndexSettings(size=4)))
    done = subprocess.run([sys.executable, "-c", KILLED_AT, *point.split()], env=node.env)
    assert done.returncode == -9
    assert_answers(client, people, serving)
    assert client.run(Reextract(NEW)).renewed == 10 * (serving == OLD)
    assert_answers(client, people, NEW)
    assert client.status().modalities[0].indexed
    (found,) = client.run(Search(SearchOptions(mode=Mode.PEARSON)), people.listing([3], [1])).found
    assert (found.decision, found.candidates[0].subject) == ("match", name(3))
    assert backups.check(client.settings).ok


def test_the_register_works_on_during_a_move_and_erases_next_templates(
    client, node, people, monkeypatch
):
    with Register(node.settings) as register:
        crop, old = samples.crop(register.store.db, 1), samples.template(register.store.db, 2)
    erased, read, pages = (
        load_matcher(NEW).extract(Sample(crop, kept=True)).template,
        moving.from_kept,
        [],
    )

    def meanwhile(work, specs):
        pages.append(specs)
        if len(pages) == 2:
            assert holds(node, erased[:200])
            node.run("delete", name(0), "--yes")
            node.run("enroll", people.manifest([20, 21]))
            assert node.json("search", "--palm", people.file(3))["not_compared"] == 0
        return read(work, specs)

    monkeypatch.setattr(moving, "from_kept", meanwhile)
    assert client.run(Reextract(NEW)).renewed == 11
    assert_answers(client, people, NEW, size=11)
    assert not holds(node, erased[:200]) and not holds(node, old[1000:1200])
    assert query(node, "SELECT count(*) FROM next_templates") == [(0,)]


def test_a_search_that_the_move_overtakes_is_answered(client, node, people, monkeypatch):
    run = search_job.run

    def overtaken(work, request):
        node.run("reextract", "--matcher", NEW)
        run(work, request)

    monkeypatch.setattr(search_job, "run", overtaken)
    (found,) = client.run(Search(), people.listing([3], [1])).found
    assert (found.decision, found.candidates[0].subject) == ("match", name(3))


def test_a_gallery_without_images_keeps_its_matcher(client, node, people):
    with Register(node.settings) as register:
        register.configure(keep_images=False)
    with pytest.raises(JobFailedError, match="10 palm samples have no kept image"):
        client.run(Reextract(NEW))
    assert_answers(client, people, OLD)


def test_status_recommends_the_move_from_dlib(data, node):
    with Register(node.settings, create=True) as register:
        register.configure(["dlib-face"])
    first, second = (
        Listing([Entry("A", data / f"face/lfw/0002/0{n}.jpg", "face")], []) for n in (0, 1)
    )
    with node.client() as client:
        client.run(Enroll(), first)
        assert "`idsieve reextract --matcher sface`" in client.status().advice[0]
        assert client.run(Reextract("sface")).renewed == 1
        assert client.run(Search(), second).found[0].decision == "match"
        assert "reextract" not in str(client.status().advice)


def test_a_folder_calibrates_an_own_matcher_and_enrolls_nobody(node, people, tmp_path, monkeypatch):
    traps = Traps(tmp_path / "site")
    monkeypatch.syspath_prepend(traps.folder)
    node.env |= traps.env
    with Register(node.settings, create=True) as register:
        register.configure(["faulty"])
    with node.client() as client:

        def decision(person):
            return client.run(Search(), people.listing([person], [1])).found[0].decision

        client.run(Enroll(), people.listing(range(3)))
        assert decision(1) == "review" and "idsieve calibrate" in str(client.status().advice)
        (trait,) = node.json("calibrate", people.manifest(range(10, 40), (0, 1)))["traits"]
        assert trait == {"matcher": "faulty/1", "people": 30, "returning": 30}
        assert decision(1) == "match"
        client.run(Enroll(), people.listing(range(3, 8)))  # which fits the gallery's own too
        assert decision(1) == "match" != decision(10)
        assert client.status().subjects == 8


def test_too_few_people_calibrate_nothing(client, people):
    with pytest.raises(JobFailedError, match="30 people, and 0 of these 5"):
        client.run(Calibrate(), people.listing(range(5)))
