"""Cases, from what opens them to what their verdicts do and undo."""

import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import combinations

import pytest
from hypothesis import Phase
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule

from idsieve import Client
from idsieve.biometrics.answers import Ranked
from idsieve.storage.database import Store
from idsieve.storage.errors import NotFoundError, StoreError
from idsieve.storage.ledger import sweeper
from idsieve.storage.register import cases, galleries
from idsieve.workers.admin import backups
from idsieve.workers.callers import Caller, Role
from idsieve.workers.cases.opening import Opener
from idsieve.workers.errors import USER_ERRORS, ConflictError, ForbiddenError
from idsieve.workers.register import Register
from idsieve.workers.requests import Dedup, Delete, Enroll
from idsieve.workers.settings import Settings
from tests.support.people import name
from tests.support.traces import add_subjects, found, fragments, template_marks


@pytest.fixture(scope="module")
def enrolled(tmp_path_factory, people):
    """Six people, of whom the first is enrolled again: case 1."""
    folder = tmp_path_factory.mktemp("cases")
    with Client(Settings(folder)) as client:
        client.run(Enroll(), people.listing(range(6)))
        assert client.enroll("again", palm=people.file(0, 1)).duplicates[0].case == 1
    return folder


@pytest.fixture
def client(enrolled, tmp_path):
    with Client(Settings(shutil.copytree(enrolled, tmp_path / "store"))) as client:
        yield client


@pytest.fixture
def reviewer(client):
    with client.settings.open_store() as store:
        yield lambda who, role=Role.REVIEWER: Register(store, who=Caller(who, role))


def test_a_verdict_merges_or_tells_apart_and_can_be_undone(client, reviewer, people):
    first = reviewer("first")
    (case,) = first.cases.list()
    assert (case.kind, case.subject, case.candidates[0].subject) == ("duplicate", "again", name(0))
    settled = first.cases.decide(1, "same", name(0), "the same scar")
    assert (settled.state, settled.verdicts[0].note) == ("settled", "the same scar")
    assert client.search(palm=people.file(0, 2)).candidates[0].subject == name(0)
    assert (client.status().subjects, first.cases.list()) == (6, [])
    with pytest.raises(ConflictError, match="unmerge"):
        first.mark_distinct("again", name(0))
    assert first.cases.reopen(1).verdicts[0].undone
    assert client.status().subjects == 7
    first.cases.decide(1, "different")
    assert client.run(Dedup()).groups == []
    with pytest.raises(ConflictError, match="case 1 found them"):
        first.merge(name(0), "again")
    first.cases.reopen(1)
    assert client.run(Dedup()).groups[0].pairs[0].case == 1
    first.cases.decide(1, "same", "again")
    assert first.subject(name(0)).subject == "again"
    assert first.unmerge("again") == ("again", name(0))
    assert [one.case for one in first.cases.list()] == [1]


def test_no_pair_is_asked_twice(client, reviewer, people):
    third = client.enroll("third", palm=people.file(0, 2))
    assert {one.case for one in third.duplicates} == {2, 3}
    client.enroll("third", palm=people.file(0, 3))
    client.run(Dedup())
    queue = reviewer("first").cases
    assert len(queue.list()) == 3
    queue.decide(1, "same", name(0))
    (left,) = queue.list()
    queue.decide(left.case, "different")
    assert queue.list() == []
    queue.reopen(left.case)
    queue.reopen(1)
    assert len(queue.list()) == 3


def test_a_held_sample_is_confirmed_or_given_to_its_owner(client, reviewer, people):
    queue = reviewer("first").cases
    (held,) = client.enroll(name(1), palm=people.file(50)).held
    assert queue.decide(held.case, "same").sample == held.sample
    assert client.search(palm=people.file(50, 1)).decision == "match"
    queue.reopen(held.case)
    assert client.search(palm=people.file(50, 1)).decision != "match"
    (mistyped,) = client.enroll(name(1), palm=people.file(2, 1)).held
    with pytest.raises(USER_ERRORS, match="not in case"):
        queue.decide(mistyped.case, "same", name(4))
    client.run(Delete(name(1), held.sample))
    with pytest.raises(NotFoundError):
        queue.show(held.case)


def test_a_new_trait_that_is_someone_elses_can_be_moved_to_them(client, reviewer, people):
    first = reviewer("first")
    client.enroll("fingers", finger=people.file(60, 0, "finger"))
    (held,) = client.enroll("fingers", palm=people.file(3, 1)).held
    assert first.cases.show(held.case).candidates[0].subject == name(3)
    first.cases.decide(held.case, "same", name(3))
    assert [one.held for one in first.subject(name(3)).samples] == [False, False]
    first.cases.reopen(held.case)
    assert [one.held for one in first.subject("fingers").samples] == [False, True]
    client.run(Delete(name(3)))
    assert first.cases.show(held.case).candidates == []


def test_two_reviewers_never_settle_one_case_twice(reviewer):
    def decide(number):
        try:
            return reviewer(f"r{number}").cases.decide(1, ("same", "different")[number % 2]).verdict
        except ConflictError:
            return None

    for _ in range(5):
        with ThreadPoolExecutor(8) as pool:
            (verdict,) = filter(None, pool.map(decide, range(8)))
        shown = reviewer("first").cases.show(1)
        assert [one.verdict for one in shown.verdicts if not one.undone] == [verdict]
        reviewer("first").cases.reopen(1)


def test_a_claim_keeps_others_off_for_a_while(reviewer, monkeypatch):
    first, second = reviewer("first").cases, reviewer("second").cases
    first.claim(1)
    assert (len(first.list(mine=True)), second.list(free=True)) == (1, [])
    for attempt in (second.claim, lambda number: second.decide(number, "different")):
        with pytest.raises(ConflictError, match="first has claimed"):
            attempt(1)
    with pytest.raises(ForbiddenError):
        second.release(1)
    later = time.time() + 3600
    monkeypatch.setattr(time, "time", lambda: later)
    assert second.decide(1, "unsure").state == "unsure"
    assert (second.list(free=True), first.decide(1, "different").state) == ([], "settled")


def test_a_second_opinion_is_blind_and_no_command_goes_round_it(client, reviewer):
    admin, first, second = reviewer("admin", Role.ADMIN), reviewer("first"), reviewer("second")
    admin.configure(second_opinion=True)
    assert first.merge(name(0), "again") is False
    with pytest.raises(ConflictError, match="another person's"):
        first.cases.decide(1, "same")
    with pytest.raises(ForbiddenError):
        second.cases.reopen(1)
    assert (second.cases.show(1).verdicts, client.status().subjects) == ([], 7)
    assert not any("same" in event.action for event in admin.events())
    assert second.cases.decide(1, "different").state == "disputed"
    assert admin.cases.decide(1, "same").state == "settled"
    admin.cases.reopen(1)
    assert {one.by for one in second.cases.show(1).verdicts} == {"second"}
    assert first.cases.decide(1, "different").state == "waiting"
    assert second.mark_distinct("again", name(0)) is True


@pytest.mark.parametrize("end", ["verdict", "age", "candidate"])
def test_a_probe_is_erased(client, reviewer, people, monkeypatch, end):
    first = reviewer("first")
    assert client.search(palm=people.file(0, 2)).case is None
    assert client.search(palm=people.file(1, 2), case=True).case is None  # a match
    case = client.search(palm=people.file(0, 2), case=True).case
    assert client.search(palm=people.file(0, 2), case=True).case == case
    marks = template_marks(people, 0, 2) | fragments(first.cases.probe(case, 0).crop)
    first.cases.decide(case, "unsure", note="wears a zigzag bracelet")
    assert found(marks, client.settings.folder)
    if end == "verdict":
        first.cases.decide(case, "same", "again")
        assert first.subject("again").last_matched == first.cases.show(case).opened
        assert first.cases.reopen(case).probe == [] and not first.subject("again").last_matched
    elif end == "age":
        later = time.time() + cases.PROBE_SECONDS + 1
        monkeypatch.setattr(time, "time", lambda: later)
        sweeper.sweep(first.store, lambda worker: False)
    else:
        client.run(Delete(first.cases.show(case).candidates[1].subject))
        marks |= {b"zigzag"}
    assert not found(marks, client.settings.folder)


def test_a_backup_carries_cases_and_a_restore_erases_them_again(client, reviewer, tmp_path):
    first = reviewer("first")
    first.set_fields("again", {"name": "Quokka"})
    first.cases.decide(1, "unsure", note="wears a zigzag bracelet")
    (tmp_path / "backups").mkdir()
    file = backups.backup(client.settings, tmp_path / "backups")
    backups.restore(Settings(tmp_path / "copy"), file)
    with Register(tmp_path / "copy") as copy:
        assert copy.cases.show(1) == first.cases.show(1) and copy.find("quok")
    receipt = client.run(Delete("again"))
    assert [one.kind for one in receipt.copies] == ["backup"]
    backups.backup(client.settings, tmp_path / "backups")
    backups.restore(Settings(tmp_path / "later"), file)
    marks = {b"Quokka", b"quokka", b"zigzag"}
    assert not found(marks, tmp_path / "later", client.settings.folder)


IDS = list("abcde")
ids = st.sampled_from(IDS)


class Verdicts(RuleBasedStateMachine):
    """Whatever is decided and undone, the queue asks each open question once."""

    folder = None

    def __init__(self):
        super().__init__()
        shutil.rmtree(self.folder, ignore_errors=True)
        self.store = Store(self.folder, create=True)
        self.store.db.execute("PRAGMA synchronous = OFF")
        self.register = Register(self.store)
        with self.store.write() as db:
            add_subjects(db, {id: [id.encode()] for id in IDS})
            opener = Opener(db, galleries.get(db, "default"), "test")
            for first, second in combinations(range(len(IDS)), 2):
                opener.duplicate(first, Ranked(second, 50, {}), "likely")

    def attempt(self, call, *given):
        try:
            call(*given)
        except (ConflictError, StoreError) as error:
            assert error.code != "not_found"

    @rule(case=st.integers(1, 10), verdict=st.sampled_from(["same", "different", "unsure"]))
    def decide(self, case, verdict):
        self.attempt(self.register.cases.decide, case, verdict)

    @rule(case=st.integers(1, 10))
    def reopen(self, case):
        self.attempt(self.register.cases.reopen, case)

    @rule(first=ids, second=ids, action=st.sampled_from(["merge", "mark_distinct"]))
    def command(self, first, second, action):
        self.attempt(getattr(self.register, action), first, second)

    @rule(id=ids)
    def unmerge(self, id):
        self.attempt(self.register.unmerge, id)

    @invariant()
    def each_pair_is_asked_once_or_told_apart(self):
        keeper = {id: self.register.subject(id).subject for id in IDS}
        people = {id: self.register.subject(id) for id in set(keeper.values())}
        assert sum(len(one.samples) for one in people.values()) == len(IDS)
        asked = [
            tuple(sorted((keeper[case.subject], keeper[case.candidates[0].subject])))
            for case in self.register.cases.list()
        ]
        pairs = combinations(sorted(people), 2)
        assert sorted(asked) == [(a, b) for a, b in pairs if b not in people[a].distinct]
        for case in self.register.cases.list(state="settled"):
            same = keeper[case.subject] == keeper[case.candidates[0].subject]
            assert same == (case.verdict == "same")

    def teardown(self):
        self.store.close()


def test_any_order_of_verdicts_keeps_the_queue_true(tmp_path):
    Verdicts.folder = tmp_path / "store"
    Verdicts.TestCase.settings = hypothesis_settings(
        max_examples=30, stateful_step_count=25, phases=[Phase.generate]
    )
    Verdicts.TestCase().runTest()
