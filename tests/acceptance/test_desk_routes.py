"""Who may ask the desk for what, and what its replies carry. No browser is needed for this."""

import re
from contextlib import ExitStack
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from idsieve.storage.database import Store
from idsieve.storage.protection.accounts import IDLE_SECONDS
from idsieve.web.desk import mounting
from idsieve.web.site import COOKIE, CSRF_HEADER, csrf_token
from idsieve.workers.pictures import RECENT_SECONDS
from tests.support.deployment import Node
from tests.support.faults import query
from tests.support.people import name
from tests.support.serving import PASSWORD, http_client, new_session, new_token, serving
from tests.support.traces import found, fragments, template_marks

ROLES = ["anyone", "clerk", "reviewer", "admin"]
LOWEST_ROLE = {
    "anyone": """
        GET /static/{version}/{name}, GET /sign-in, POST /sign-in, GET /setup, POST /setup""",
    "clerk": """
        GET /, POST /counter/check, POST /counter/identify, POST /counter/enroll, GET /jobs/{id},
        POST /jobs/{id}/cancel, GET /account, POST /account/password, POST /sign-out""",
    "reviewer": """
        GET /cases, POST /cases/next, POST /cases/find, GET /cases/{number},
        POST /cases/{number}/claim, POST /cases/{number}/release, POST /cases/{number}/skip,
        POST /cases/{number}/decide, POST /cases/{number}/reopen,
        GET /people, POST /people/find, GET /people/{number}, POST /people/{number}/fields,
        POST /people/{number}/rename, POST /people/{number}/unmerge,
        GET /people/{number}/samples, POST /people/{number}/samples""",
    "admin": """
        POST /people/{number}/export, POST /people/{number}/erase, POST /jobs/{id}/retry,
        GET /admin, GET /admin/status, POST /admin/settings, GET /admin/import, POST /admin/import,
        GET /admin/workers, GET /admin/audit, GET /admin/accounts, POST /admin/accounts/add,
        POST /admin/accounts/password, POST /admin/accounts/remove""",
}
KNOWN = {
    tuple(route.split()): role
    for role, listed in LOWEST_ROLE.items()
    for route in listed.split(",")
}
INPUTS = (
    "name password subject text verdict note dpi sample role kind new field:x new_name key next"
)
QUERIES = "g kind show skip with passed done case desk next"


def signed_in(url, session):
    client = http_client(url, cookies={COOKIE: session})
    client.headers.update({CSRF_HEADER: csrf_token(session), "X-Desk": "1"})
    return client


@pytest.fixture(scope="module")
def server(tmp_path_factory, people):
    node = Node(tmp_path_factory.mktemp("routes"))
    with node.client() as client, node.client("another") as other:
        for person in range(4):
            client.enroll(name(person), palm=people.file(person % 3, person // 3))
        other.enroll("elsewhere", palm=people.file(9))
    sessions = {role: new_session(node, role, role) for role in ROLES[1:]}
    with serving(node) as url, ExitStack() as stack:
        clients = {role: stack.enter_context(signed_in(url, one)) for role, one in sessions.items()}
        anyone = stack.enter_context(http_client(url))
        yield SimpleNamespace(node=node, url=url, anyone=anyone, **clients)
    assert not re.search("P-000|Traceback|request failed|/setup#", node.log.read_text())


def identify(client, file, **query):
    reply = client.post("/counter/identify", files={"palm": file.read_bytes()}, params=query)
    while reply.status_code == 202:
        reply = client.get(reply.headers["Location"])
    return reply.text


def path_of(template, number=999):
    return template.format(version=0, name="desk.js", id="0", number=number)


def test_every_page_takes_its_role_and_none_is_unknown(server):
    assert {(page.method, page.path) for page in mounting.PAGES} == set(KNOWN)
    token = {"Authorization": f"Bearer {new_token(server.node, 'program', 'admin')}", "X-Desk": "1"}
    with signed_in(server.url, new_session(server.node, "limited", "admin", "another")) as limited:
        for (method, template), lowest in KNOWN.items():
            if lowest == "anyone":
                continue
            path = path_of(template)
            refused = server.anyone.request(method, path)
            assert (refused.status_code, refused.headers["Location"][:8]) == (303, "/sign-in")
            assert server.anyone.request(method, path, headers=token).status_code == 401
            if method == "POST":
                forged = server.admin.post(path, headers={CSRF_HEADER: ""})
                assert forged.headers["X-Code"] == "bad_csrf", path
            if path == "/sign-out":
                continue
            for role in ROLES[1:]:
                status = getattr(server, role).request(method, path).status_code
                too_low = ROLES.index(role) < ROLES.index(lowest)
                assert status == 403 if too_low else status in (200, 204, 401, 404, 422, 429), path
            if "/account/" not in path:
                status = limited.request(method, path, params={"g": "default"}).status_code
                assert status in (403, 404, 422), path
        assert limited.get("/admin/accounts").status_code == 403
        assert name(0) not in limited.get("/people").text
        assert "elsewhere" in limited.get("/people/0").text


def test_the_desk_opens_on_a_gallery_with_people_and_warns_of_an_empty_one(node, people):
    with node.client("clinic") as client:
        client.enroll(name(1), palm=people.file(1))
    with serving(node) as url, signed_in(url, new_session(node, "me", "clerk")) as clerk:
        assert 'action="/counter/identify?g=clinic"' in clerk.get("/").text
        assert "Only the empty gallery" in identify(clerk, people.file(1, 1), g="default")


def test_pages_are_not_cached_and_may_load_only_the_desks_own_files(server):
    for path in (path_of(path, 1) for method, path in KNOWN if method == "GET"):
        reply = server.admin.get(path)
        if reply.headers.get("Content-Type", "").startswith("text/html"):
            policy = reply.headers["Content-Security-Policy"]
            assert "default-src 'none'; script-src 'self';" in policy and "unsafe" not in policy
            assert reply.headers["Cache-Control"] == "no-store"
            assert not re.search("<title>[^<]*P-000|https?://", reply.text)


def test_signing_in_sets_a_guarded_cookie_and_leads_only_to_the_desk(server):
    def sign_in(back, **headers):
        with http_client(server.url) as client:
            form = {"name": "reviewer", "password": PASSWORD, "next": back}
            return client.post("/sign-in", data=form, headers=headers)

    assert re.search("HttpOnly.*SameSite=lax", sign_in("/").headers["Set-Cookie"])
    for back in ("//example.org", "/\\example.org", "https://example.org", "/\r\nX: y"):
        assert sign_in(back).headers["Location"] == "/"
    assert sign_in("/", **{"Sec-Fetch-Site": "cross-site"}).status_code == 403


def test_the_first_admins_link_lasts_half_an_hour(node):
    with serving(node) as url, http_client(url) as client:
        (secret,) = re.findall(r'/setup#([^"]+)', node.log.read_text())
        assert client.get("/", headers={"Cookie": f"{COOKIE}={secret}"}).status_code == 303
        form = {"invitation": secret, "name": "me", "password": PASSWORD, "again": PASSWORD}
        for age, status in ((IDLE_SECONDS, 403), (-IDLE_SECONDS, 303), (0, 403)):
            with Store(node.store) as store, store.write() as db:
                db.execute("UPDATE sessions SET used = used - ?", (age,))
            assert client.post("/setup", data=form).status_code == status


def test_a_clerk_sees_only_whom_their_own_recent_search_named(server, people):
    assert not re.search("data:image|P-000", identify(server.clerk, people.file(60)))
    answer = identify(server.clerk, people.file(1, 2))
    assert answer.count("data:image") == 1 and set(re.findall(r"P-\d+", answer)) == {name(1)}
    ((job,),) = query(server.node, "SELECT id FROM jobs ORDER BY created DESC LIMIT 1")
    assert "data:image" in server.clerk.get(f"/jobs/{job}").text
    assert server.reviewer.get(f"/jobs/{job}").status_code == 404
    assert "data:image" not in server.admin.get(f"/jobs/{job}").text
    with Store(server.node.store) as store, store.write() as db:
        db.execute("UPDATE jobs SET touched = touched - ?", (RECENT_SECONDS,))
    assert "data:image" not in server.clerk.get(f"/jobs/{job}").text


def test_checking_a_capture_leaves_nothing_in_the_store(server, people):
    data = people.file(61).read_bytes()
    assert "Good" in server.clerk.post("/counter/check", files={"palm": data}).text
    assert not found(fragments(data) | template_marks(people, 61, 0), server.node.store)


def texts(names):
    odd = st.sampled_from(["", "0", "1", "-1", "9" * 30, "same", "held", "settled", "\0", "٣"])
    return st.dictionaries(st.sampled_from(names.split()), odd | st.text(max_size=300), max_size=4)


@settings(max_examples=20)
@given(texts(INPUTS), texts(QUERIES))
def test_no_input_gives_an_error_of_the_servers_own(server, form, parameters):
    for method, template in KNOWN:
        if not re.search("sign-|password|erase|/admin/status|cases/find", template):
            data = form if method == "POST" else None
            reply = server.admin.request(method, path_of(template, 1), data=data, params=parameters)
            assert reply.status_code < 500, template
