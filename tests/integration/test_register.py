"""A register's life through the Python client, in-process."""

import threading

import pytest
from PIL import Image

from idsieve.biometrics.answers import FusionMethod, Mode, SearchOptions
from idsieve.biometrics.index.settings import IndexSettings
from idsieve.storage.errors import NotFoundError, StoreError
from idsieve.workers.admin import backups
from idsieve.workers.errors import JobError, JobFailedError
from idsieve.workers.gallery import indexes
from idsieve.workers.jobs import dedup as dedup_job
from idsieve.workers.register import Register
from idsieve.workers.requests import (
    BuildIndex,
    Dedup,
    Delete,
    Duplicates,
    Enroll,
    Reextract,
    Search,
    Train,
    Verify,
)
from idsieve.workers.sources import Entry, Listing
from tests.support.people import name


@pytest.fixture
def client(node, people):
    with node.client() as client:
        client.run(Enroll(), people.listing(range(20)))
        yield client


@pytest.fixture
def register(client):
    with Register(client.settings) as register:
        yield register


def only(*entries):
    return Listing(list(entries), [])


def best(client, *entries, **options):
    (found,) = client.run(Search(SearchOptions(**options)), only(*entries)).found
    return found.decision, found.candidates[0].subject


def test_a_gallery_of_one_works(node, people):
    with node.client() as client:
        client.run(Enroll(), people.listing([0]))
        assert best(client, people.entry(0, 1)) == ("match", name(0))
        assert best(client, people.entry(0, 1), mode=Mode.HAMMING) == ("match", name(0))
        assert best(client, people.entry(1))[0] == "no_match"


def test_the_same_file_again_adds_nothing_and_a_bad_file_fails_alone(client, people, tmp_path):
    (tmp_path / "notes.png").write_text("not an image")
    bad = Entry(name(21), tmp_path / "notes.png", "palm")
    again, new = people.entry(0), people.entry(21)
    result = client.run(Enroll(), only(again, bad, new, new, Entry("x", new.path, "iris")))
    assert (result.subjects, result.samples, result.unchanged) == (1, 1, 2)
    assert [one.file for one in result.rejected] == [str(bad.path), str(new.path)]
    assert "no matcher for 'iris'" in result.rejected[1].error
    assert (client.status().subjects, client.status().samples) == (21, 21)


def test_galleries_are_apart_and_a_mistyped_one_is_an_error(client, node, people):
    with node.client("staff") as staff:
        with pytest.raises(NotFoundError, match="no gallery named 'staff'"):
            best(staff, people.entry(0, 1))
        assert not staff.run(Enroll(), only(people.entry(0, 1, subject="007"))).duplicates
        assert best(staff, people.entry(0, 2)) == ("match", "007")
    assert best(client, people.entry(0, 2)) == ("match", name(0))


def test_a_duplicate_is_reported_or_refused_also_within_one_import(client, people):
    twins = people.entry(30, 0, subject="a"), people.entry(30, 1, subject="b")
    result = client.run(Enroll(), only(people.entry(3, 1, subject="again"), *twins))
    assert [(one.subject, one.other) for one in result.duplicates] == [
        ("again", name(3)),
        ("b", "a"),
    ]
    assert result.subjects == 3
    refused = client.run(Enroll(Duplicates.REFUSE), only(people.entry(4, 1, subject="no")))
    assert (refused.subjects, len(refused.rejected)) == (0, 1)
    assert name(4) in refused.rejected[0].error
    assert not client.run(
        Enroll(Duplicates.IGNORE), only(people.entry(5, 1, subject="q"))
    ).duplicates


def test_two_simultaneous_enrollments_of_one_person_are_caught(client, node, people):
    for person in range(40, 44):
        entries = [people.entry(person, desk, subject=f"{person}-{desk}") for desk in (0, 1)]
        start, results = threading.Barrier(2), []

        def enroll(entry, start=start, results=results):
            with node.client() as desk:
                start.wait()
                results.append(desk.run(Enroll(), only(entry)))

        threads = [threading.Thread(target=enroll, args=(entry,)) for entry in entries]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        assert sorted(len(result.duplicates) for result in results) == [0, 1]


def test_a_sample_under_a_mistyped_id_is_held_until_confirmed_or_deleted(client, register, people):
    (first,) = client.run(Enroll(), only(people.entry(50, subject=name(1)))).held
    (second,) = client.run(Enroll(), only(people.entry(51, subject=name(1)))).held
    assert best(client, people.entry(50, 1))[0] != "match"
    assert [one.subject for one in register.subjects(held_only=True)] == [name(1)]
    assert client.run(Delete(name(1), second.sample)).samples == 1
    assert register.confirm(name(1)) == [first.sample]
    assert best(client, people.entry(50, 1)) == ("match", name(1))
    assert client.status().held == 0


def test_verify(client, people):
    assert client.run(Verify(name(2)), only(people.entry(2, 1))).verified
    assert not client.run(Verify(name(2)), only(people.entry(3, 1))).verified
    assert "no searchable" in client.run(Verify(name(2)), only(people.entry(2, 0, "finger"))).error
    with pytest.raises(NotFoundError):
        client.run(Verify("nobody"), only(people.entry(2, 1)))


def test_dedup_merge_unmerge_and_distinct(client, register, people, monkeypatch):
    monkeypatch.setattr(dedup_job, "BATCH", 4)
    monkeypatch.setattr(dedup_job, "SLICE_SECONDS", 0)  # one batch a slice, so that it resumes
    extra = [people.entry(3, 1, subject="b"), people.entry(3, 2, subject="c")]
    client.run(Enroll(), only(*extra, people.entry(4, 1, subject="twin")))

    def groups():
        return sorted(group.subjects for group in client.run(Dedup()).groups)

    assert groups() == [[name(3), "b", "c"], [name(4), "twin"]]
    assert best(client, people.entry(3, 3))[0] == "review"
    register.mark_distinct("twin", name(4))
    register.merge("b", "c")
    register.merge(name(3), "b")
    assert groups() == []
    assert best(client, people.entry(3, 3)) == ("match", name(3))
    client.run(Enroll(), only(people.entry(3, 4, subject="c")))
    assert (register.subject("c").subject, len(register.subject("c").samples)) == (name(3), 4)
    with pytest.raises(StoreError, match="already merged"):
        register.merge(name(5), "b")
    with pytest.raises((JobFailedError, StoreError), match="is merged into"):
        client.run(Delete("b"))

    assert register.unmerge(name(3)) == (name(3), "b")
    assert register.unmerge("c") == ("b", "c")
    assert [len(register.subject(one).samples) for one in (name(3), "b", "c")] == [1, 1, 2]
    assert client.status().subjects == 23


@pytest.mark.parametrize("codes", ["int8", "binary", "both"])
def test_codes_are_stored_at_enrollment_and_agree_with_their_templates(client, people, codes):
    pool = people.listing(range(100, 112))
    (built,) = client.run(BuildIndex(IndexSettings(size=8, codes=codes)), pool).indexes
    assert (built.references, built.samples) == (8, 20)
    client.run(Enroll(), people.listing([60]))
    assert client.status().subjects == 21  # the pool is not enrolled
    assert backups.check(client.settings) == backups.Checked(True, [], 21)
    assert best(client, people.entry(60, 1), shortlist=10) == ("match", name(60))


def test_an_index_build_misses_no_sample_enrolled_meanwhile(client, node, people, monkeypatch):
    monkeypatch.setattr(indexes, "CODE_PAGE", 8)
    encode_page, late = indexes._Build.encode_page, iter(range(70, 73))

    def interrupted(build):
        encoded = encode_page(build)
        if not build.work.store.db.in_transaction and (person := next(late, None)):
            with node.client() as desk:
                desk.run(Enroll(), people.listing([person]))
        return encoded

    monkeypatch.setattr(indexes._Build, "encode_page", interrupted)
    client.run(BuildIndex(IndexSettings()))
    assert backups.check(client.settings) == backups.Checked(True, [], 23)


def test_the_first_index_is_built_unasked(client, people, monkeypatch):
    monkeypatch.setattr(indexes, "INDEX_FROM", 21)
    assert not client.status().modalities[0].indexed
    client.run(Enroll(), people.listing([20]))
    assert client.status().modalities[0].indexed


def test_other_versions_are_never_compared_and_reextract_renews_them(client, register, people):
    client.run(BuildIndex(IndexSettings()))
    register.configure(["pixels:palm"])
    (found,) = client.run(Search(), only(people.entry(3))).found
    assert (found.decision, found.candidates, found.not_compared) == ("review", [], 20)
    assert client.status().modalities[0].stale == 20
    assert client.run(Enroll(), people.listing([3])).samples == 1  # the file renews its sample
    assert client.run(Reextract()).renewed == 19
    assert (client.status().samples, client.status().modalities[0].stale) == (20, 0)
    assert best(client, people.entry(4), mode=Mode.PEARSON)[1] == name(4)
    assert backups.check(client.settings).ok


def test_reextract_names_the_samples_that_have_no_image(client, register):
    register.configure(["pixels:palm"], keep_images=False)
    result = client.run(Reextract())
    assert (result.renewed, len(result.rejected)) == (0, 20)
    register.configure(["competitive-code"])
    assert client.status().modalities[0].stale == 0


def test_the_filter_bank_needs_no_retraining_and_takes_missing_traits(node, people):
    both, cfb = ("palm", "finger"), {"fusion": FusionMethod.CFB}
    with node.client() as client:
        client.run(Enroll(), people.listing(range(3), modalities=both))
        with pytest.raises(JobFailedError, match="at least 10 subjects"):
            client.run(Train())
        with pytest.raises(JobFailedError, match="no current filter bank"):
            best(client, people.entry(0, 1), **cfb)
        client.run(Enroll(), people.listing(range(14), modalities=both))
        assert client.run(Train()).modalities == ["finger", "palm"]
        client.run(Enroll(), people.listing([14]))
        for person, modalities in (2, both), (3, ["palm"]), (14, both):
            probe = people.listing([person], [1], modalities).entries
            assert best(client, *probe, **cfb)[1] == name(person)


def test_outdated_templates_do_not_switch_the_checks_off(client, register, people):
    client.run(Enroll(), only(people.entry(50, subject=name(1))))
    register.configure(["pixels:palm"])
    mistyped, still_held = people.entry(51, subject=name(2)), people.entry(50, subject=name(1))
    result = client.run(Enroll(), only(mistyped, still_held, people.entry(52)))
    assert [one.subject for one in result.held] == [name(2), name(1)]
    assert result.unchecked == 1
    (rejected,) = client.run(Enroll(Duplicates.REFUSE), only(people.entry(5, subject="x"))).rejected
    assert rejected.code == "unchecked"


def test_a_new_trait_that_is_someone_elses_is_held(client, register, people):
    client.run(Enroll(), only(people.entry(70, 0, "finger")))
    status = client.status()
    assert {one.modality: one.lacking for one in status.modalities} == {"finger": 20, "palm": 1}
    assert [one.strangers for one in status.settled[:2]] == [0, 0]
    assert [one.subject for one in register.subjects(without="palm")] == [name(70)]
    result = client.run(Enroll(), only(people.entry(4, 1, subject=name(70))))
    assert name(4) in result.held[0].error
    assert not result.duplicates
    assert not client.run(Enroll(), only(people.entry(70))).held


def test_the_same_file_with_a_corrected_position_replaces_its_sample(client, register, people):
    for position, stored in ("left", 1), ("right", 1), ("right", 0), (None, 0):
        result = client.run(Enroll(), only(people.entry(80, position=position)))
        assert (result.samples, result.held) == (stored, [])
    assert [one.position for one in register.subject(name(80)).samples] == ["right"]


def test_an_unmerge_never_leaves_a_subject_without_samples(client, register):
    (own,) = register.subject(name(2)).samples
    register.merge(name(1), name(2))
    client.run(Delete(name(1), own.sample))
    with pytest.raises(JobError, match="no sample"):
        register.unmerge(name(2))
    assert client.status().subjects == 19


def test_a_print_of_doubtful_resolution_is_reported_and_never_rules_anyone_out(node, people):
    small = node.folder / "small.png"
    with Image.open(people.file(1, 0, "finger")) as image:
        image.resize((int(0.64 * image.width), int(0.64 * image.height))).save(small)
    unstated, stated = Entry("x", small, "finger"), Entry("x", small, "finger", dpi=320)
    with node.client() as client:
        client.run(Enroll(), people.listing([0], modalities=["finger"]))
        (found,) = client.run(Search(), only(unstated)).found
        assert (found.code, "resolution" in found.next_step) == ("doubtful_sample", True)
        assert best(client, stated)[0] == "no_match"
        assert "resolution" in client.run(Enroll(), only(unstated)).doubted[0].error
        corrected = client.run(Enroll(), only(stated))
        assert (corrected.samples, corrected.doubted, client.status().samples) == (1, [], 2)
