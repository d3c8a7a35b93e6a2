"""What an enrollment refuses or holds."""

import pytest

from idsieve.biometrics.index.settings import IndexSettings
from idsieve.workers.gallery import indexes
from idsieve.workers.register import Register
from idsieve.workers.requests import BuildIndex, Enroll
from idsieve.workers.sources import Listing
from tests.support.people import name


@pytest.fixture
def client(node):
    with node.client() as client:
        yield client


def only(*entries):
    return Listing(list(entries), [])


def test_refuse_admits_nobody_whom_an_uncalibrated_matcher_cannot_check(client, node, people):
    with Register(node.settings, create=True) as register:
        register.configure(["pixels:palm"])
    first = people.entry(1, subject="a"), people.entry(1, subject="b"), people.entry(1, 1)
    result = client.run(Enroll("refuse"), only(*first))
    assert [one.code for one in result.rejected] == ["duplicate", "unchecked"]
    again = client.enroll("c", palm=people.file(1), duplicates="refuse")
    assert (again.subjects, again.duplicates[0].other) == (0, "a")
    assert client.enroll("d", palm=people.file(1)).duplicates[0].other == "a"


def test_merges_and_distinct_pairs_hold_within_one_chunk(client, node, people):
    ids = {"a": 1, "b": 1, "twin": 2, "other twin": 2}
    first = [people.entry(p, n, subject=id) for n, (id, p) in enumerate(ids.items())]
    client.run(Enroll(), only(*first))
    with Register(node.settings) as register:
        register.merge("a", "b")
        register.mark_distinct("twin", "other twin")
        more = [people.entry(p, 4 + n, subject=id) for n, (id, p) in enumerate(ids.items())]
        result = client.run(Enroll("refuse"), only(*more, people.entry(1, 4, subject="b")))
        assert (result.samples, result.unchanged, result.duplicates) == (4, 1, [])
        register.unmerge("b")
        assert [len(register.subject(id).samples) for id in "ab"] == [2, 2]


def test_nobody_has_more_than_two_palms(client, people):
    client.enroll("other", palm=people.file(0))
    crowd = client.enroll("all", palm=[people.file(person) for person in range(100, 160)])
    assert (len(crowd.held), crowd.held[0].code) == (60, "too_many")
    assert client.search(palm=people.file(100, 1)).decision != "match"
    hands = [people.file(person, n) for person in (1, 2) for n in (0, 1)]
    (stray,) = client.enroll("one", palm=[*hands, people.file(3)]).held
    assert stray.file == str(people.file(3))
    (third,) = client.enroll("one", palm=[people.file(1, 2), people.file(4)]).held
    assert third.file == str(people.file(4))


def test_an_automatic_index_never_replaces_one_that_a_user_built(client, node, people, monkeypatch):
    monkeypatch.setattr(indexes, "INDEX_FROM", 12)
    fit, overtaken = indexes.fit_encoder, []

    def slow_fit(*given):
        if not overtaken:
            overtaken.append(True)
            with node.client() as user:
                user.run(BuildIndex(IndexSettings(size=8)))
        return fit(*given)

    monkeypatch.setattr(indexes, "fit_encoder", slow_fit)
    client.run(Enroll(), people.listing(range(12)))
    with node.settings.open_store() as store:
        (recipe,) = store.db.execute("SELECT recipe FROM models WHERE kind = 'index'").fetchall()
    assert overtaken and '"size":8' in recipe[0]
    assert client.search(palm=people.file(3, 1)).candidates[0].subject == name(3)
