"""Users, tokens, sessions, and what each role may do below every interface."""

import time

import pytest

from idsieve.storage.errors import NotFoundError
from idsieve.storage.protection import accounts as stored
from idsieve.workers.admin import backups
from idsieve.workers.admin.accounts import TRIES_A_NAME
from idsieve.workers.callers import Caller, Role
from idsieve.workers.errors import USER_ERRORS, ForbiddenError, SignInError, TooManyError
from idsieve.workers.requests import Delete, Enroll
from idsieve.workers.service import Service
from tests.support.traces import contents

PASSWORD = "a long enough phrase"


@pytest.fixture
def service(node):
    with Service(node.settings) as service:
        yield service


def test_secrets_are_stored_hashed_and_removal_takes_at_once_and_outlasts_a_restore(service, node):
    accounts, door = service.accounts(Caller.local(), create=True), service.door()
    token = accounts.create_token("kiosk", Role.CLERK, ["staff"])
    accounts.add_user("Desk-1", Role.REVIEWER, PASSWORD)
    session = door.sign_in(" desk-1", PASSWORD, "here")
    assert door.by_token(token) == Caller("kiosk", Role.CLERK, ("staff",))
    assert door.by_session(session) == Caller("Desk-1", Role.REVIEWER)
    data = contents(node.store)
    assert b"$argon2id$" in data and not any(s.encode() in data for s in (token, PASSWORD, session))
    kept = accounts.create_token("kept", Role.ADMIN)
    file = backups.backup(node.settings, node.folder / "backup.db")
    accounts.remove("token", "kiosk")
    accounts.set_password("desk-1", PASSWORD[::-1])
    for check, secret in (door.by_token, token), (door.by_session, session), (door.by_token, ""):
        with pytest.raises(SignInError):
            check(secret)
    service.close()
    backups.restore(node.settings, file)
    with Service(node.settings) as restored:
        assert restored.door().by_token(kept).name == "kept" and not restored.door().has_users()
        with pytest.raises(SignInError):
            restored.door().by_token(token)


def test_guessing_is_throttled_and_sessions_end(service, monkeypatch):
    door = service.door()
    with pytest.raises(USER_ERRORS, match="password must have"):
        door.add_first_admin("first", "short")
    door.add_first_admin("first", PASSWORD)
    with pytest.raises(USER_ERRORS, match="already"):
        door.add_first_admin("second", PASSWORD)
    session = door.sign_in("first", PASSWORD, "here")
    for attempt in range(TRIES_A_NAME):
        with pytest.raises(SignInError):
            door.sign_in("FIRST", "a guess", f"address {attempt}")
    with pytest.raises(TooManyError):
        door.sign_in("first", PASSWORD, "here")
    now = time.time()
    for minutes in range(20, stored.SESSION_SECONDS // 60, 20):
        monkeypatch.setattr(time, "time", lambda minutes=minutes: now + 60 * minutes)
        assert door.by_session(session).name == "first"
    monkeypatch.setattr(time, "time", lambda: now + stored.SESSION_SECONDS + 1)
    with pytest.raises(SignInError):
        door.by_session(session)


def test_the_service_itself_checks_roles_galleries_and_whose_job_it_is(service, people):
    clerk, other = Caller("one", Role.CLERK, ("default",)), Caller("two", Role.REVIEWER)
    service.run(clerk, "default", Enroll(), people.listing([1]))
    (job,) = service.jobs(clerk, 10)
    assert (job.actor, service.jobs(other, 10)) == ("one", [])
    for call in (service.job, service.result, service.cancel, service.wait):
        with pytest.raises(NotFoundError):
            call(other, job.id)
    limited = Caller("three", Role.ADMIN, ("staff",))
    for call in (
        lambda: service.run(clerk, "staff", Enroll(), people.listing([1])),
        lambda: service.run(other, "default", Delete("P-0001")),
        lambda: service.register(clerk, "default").find("P"),
        lambda: service.register(limited, "default").image(1),
        lambda: service.accounts(limited),
    ):
        with pytest.raises(ForbiddenError):
            call()
    service.register(limited, "staff").configure()
    assert service.register(limited, "staff").image(1) is None
