"""Reviews as a user meets them: through a store, with their codes and next steps."""

import pytest
from PIL import Image, ImageOps

from idsieve.storage.database import Store
from idsieve.workers.register import Register
from idsieve.workers.requests import Dedup, Enroll
from idsieve.workers.sources import Listing
from tests.support.people import name


@pytest.fixture
def client(node, people):
    with node.client() as client:
        client.run(Enroll(), people.listing(range(4)))
        yield client


def named(found):
    return [one.subject for one in found.candidates if one.named]


def test_a_mirrored_print_is_reviewed_by_every_command(node, people):
    mirrored = node.folder / "mirrored.png"
    with Image.open(people.file(1, 1, "finger")) as image:
        ImageOps.mirror(image).save(mirrored)
    with node.client() as client:
        client.run(Enroll(), people.listing(range(2), modalities=["finger"]))
        found, claim = client.search(finger=mirrored), client.verify(name(1), finger=mirrored)
        assert (found.decision, found.code, named(found)) == ("review", "mirrored", [name(1)])
        assert (claim.verified, claim.code, claim.next_step) == (False, "mirrored", found.next_step)
        (pair,) = client.enroll("again", finger=mirrored).duplicates
        (group,) = client.run(Dedup()).groups
        assert (pair.other, pair.code, group.pairs[0].code) == (name(1), "mirrored", "mirrored")
    shown = node.run("search", "--finger", people.file(0, 1, "finger"), "--finger", mirrored).stdout
    assert "review, look at " in shown and "Next: " in shown


def test_a_held_sample_is_searched_until_it_is_confirmed_or_removed(client, node, people):
    (held,) = client.enroll(name(0), palm=people.file(50)).held
    found = client.search(palm=people.file(50, 1))
    assert (found.code, named(found)) == ("held_sample", [name(0)])
    assert client.verify(name(0), palm=people.file(50, 1)).code == "held_sample"
    with Register(node.settings) as register:
        register.confirm(name(0), held.sample)
    assert client.search(palm=people.file(50, 1)).decision == "match"
    client.enroll(name(1), palm=people.file(51))
    assert client.search(palm=people.file(51, 1)).code == "held_sample"
    node.run("delete", name(1), "--yes")
    assert client.search(palm=people.file(51, 1)).decision == "no_match"


@pytest.mark.parametrize("damage", ["randomblob(length(data))", "substr(data, 2)", "NULL"])
def test_a_damaged_template_is_never_called_someone_elses(client, node, people, damage):
    with Store(node.store) as store, store.write() as db:
        db.execute(
            f"UPDATE vault SET data = {damage} WHERE id = (SELECT min(template) FROM samples)"
        )
    with node.client() as fresh:
        claim = fresh.verify(name(0), palm=people.file(0, 1))
        assert (claim.decision, claim.code) == ("review", "damaged_template")
        assert fresh.search(palm=people.file(0, 1)).code == "damaged_template"
        assert fresh.search(palm=people.file(1, 1)).decision == "match"


def test_one_picture_under_many_ids_is_reported_as_a_placeholder(client, people):
    ids = [f"gap-{n}" for n in range(12)]
    result = client.run(Enroll(), Listing([people.entry(50, subject=id) for id in ids], []))
    assert [pair.code for pair in result.duplicates] == [None] + ["placeholder"] * 10
    assert client.search(palm=people.file(50)).code == "placeholder"
    found = client.run(Dedup())
    assert (found.groups, [sorted(one.subjects) for one in found.placeholders]) == (
        [],
        [sorted(ids)],
    )


def test_enroll_says_how_many_it_could_not_compare_and_search_what_would_reach_them(client, people):
    assert client.enroll("prints only", finger=people.file(9, 0, "finger")).not_compared == 4
    found = client.search(palm=people.file(50))
    assert (found.code, found.next_step) == (
        "missing_trait",
        "Capture a finger too: 1 person has no palm.",
    )


def test_dedup_lists_what_enroll_reports_though_its_own_threshold_is_higher(client, people):
    (pair,) = client.enroll("again", palm=people.file(2, 1)).duplicates
    found = client.run(Dedup(false_pairs=1e-200))
    assert (found.groups, [(one.other, one.subject) for one in found.possible]) == (
        [],
        [(pair.subject, pair.other)],
    )


def test_status_predicts_for_both_hands_where_both_are_enrolled(node, people):
    sides = enumerate(["left", "right"])
    entries = [people.entry(n, subject="a", position=side) for n, side in sides]
    with node.client() as client:
        client.run(Enroll(), Listing(entries, []))
        assert [one.traits for one in client.status().settled] == [["palm"], ["palm", "palm"]]
