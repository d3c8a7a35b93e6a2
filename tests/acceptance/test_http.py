"""The HTTP API, on a real server with no Redis."""

import base64
import io
import re
import socket
import ssl
import subprocess
import sys
import tempfile
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from types import SimpleNamespace
from urllib.parse import urlsplit

import anyio
import httpx2
import pytest
from fastapi import Request
from PIL import Image

from idsieve import Client
from idsieve.web import site as limits
from idsieve.web.forms import URL_ENCODED, read_form
from idsieve.workers.callers import Caller, Role
from idsieve.workers.errors import USER_ERRORS, ForbiddenError
from idsieve.workers.requests import Delete, Enroll, Search, Train
from idsieve.workers.service import Service
from idsieve.workers.shown import shown
from idsieve.workers.sources import Entry, Listing
from tests.support.deployment import Node, free_port, wait_for
from tests.support.people import name
from tests.support.serving import http_client, new_token, serving

G = "/v1/galleries/default"
ROLES = ["clerk", "reviewer", "admin"]
LOWEST_ROLE = {
    "clerk": """
        GET /v1/me, GET /v1/galleries, POST G/enroll, POST G/search, POST G/verify, GET /v1/jobs,
        GET /v1/jobs/{id}, POST /v1/jobs/{id}/cancel, POST /v1/jobs/{id}/retry""",
    "reviewer": """
        GET G/cases, GET G/cases/{number}, GET G/cases/{number}/probe/{place},
        POST G/cases/{number}/claim, POST G/cases/{number}/release, POST G/cases/{number}/decide,
        POST G/cases/{number}/reopen, POST G/merge, POST G/unmerge, POST G/distinct, POST G/dedup,
        POST G/subjects/find, POST G/subjects/show, POST G/subjects/set, POST G/subjects/rename,
        GET G/samples/{number}/picture""",
    "admin": """
        POST G/delete, DELETE G, POST G/export, GET G/audit, GET G/summary, GET /v1/status,
        GET /v1/users, POST /v1/users, POST /v1/users/remove,
        GET /v1/tokens, POST /v1/tokens, POST /v1/tokens/revoke""",
}


@pytest.fixture(scope="module")
def server(tmp_path_factory, people):
    folder = tmp_path_factory.mktemp("http")
    node = Node(folder, IDSIEVE_DEBUG="1")
    tokens = {role: new_token(node, role, role) for role in ROLES}
    with node.client() as client:
        for person in range(4):
            fields = {"name": f"Kestrel {person}", "site": "north" if person else "south"}
            client.enroll(name(person), palm=people.file(person), fields=fields)
    with serving(node) as url, ExitStack() as stack:
        clients = {role: stack.enter_context(http_client(url, tokens[role])) for role in ROLES}
        yield SimpleNamespace(node=node, url=url, tokens=tokens, **clients)
    log = node.log.read_text()
    assert not re.findall(".*(?:Kestrel|P-000|Traceback|request failed|idsieve_[\\w-]{20}).*", log)


def palm(people, person, impression=0, name="palm"):
    return {name: people.file(person, impression).read_bytes()}


def encoded(path):
    return base64.encodebytes(path.read_bytes()).decode()


def steady(answer):
    """Without what differs from one run to the next."""
    return {key: value for key, value in answer.items() if key not in ("job", "last_matched")}


def test_the_command_line_python_and_http_give_the_same_answers(server, people):
    node, url, token = server.node, server.url, server.tokens["clerk"]
    steps = [("enroll", "A", 10, 0), ("enroll", "B", 11, 0), ("enroll", "C", 10, 1)]
    steps += [("enroll", "B", 12, 0), ("search", None, 11, 1), ("search", None, 10, 2)]
    steps += [("search", None, 13, 0), ("verify", "B", 11, 1), ("verify", "A", 11, 1)]

    def by_command(kind, subject, file, gallery):
        words = {"enroll": ["--subject", subject], "search": [], "verify": [subject]}[kind]
        return node.json(kind, *words, "--palm", f"left={file}", "--gallery", gallery, status=None)

    def by_python(kind, subject, file, gallery, store=node.settings, token=None):
        with Client(store, gallery, token=token) as client:
            return shown(getattr(client, kind)(*filter(None, [subject]), palm={"left": file}))

    def by_url(*given):
        return by_python(*given, url, token)

    def by_form(kind, subject, file, gallery):
        data, files = {"subject": subject} if subject else {}, {"palm:left": file.read_bytes()}
        return server.clerk.post(f"/v1/galleries/{gallery}/{kind}", data=data, files=files).json()

    def by_json(kind, subject, file, gallery):
        body = ({"subject": subject} if subject else {}) | {"palm:left": encoded(file)}
        return server.clerk.post(f"/v1/galleries/{gallery}/{kind}", json=body).json()

    def answers(way):
        found = [way(kind, id, people.file(p, n), way.__name__) for kind, id, p, n in steps]
        for one in (*found[2]["duplicates"], *found[3]["held"]):  # numbered across galleries
            assert one.pop("case") and one.pop("sample", 1) and one.pop("file", 1)
        return list(map(steady, found))

    first, *others = map(answers, (by_command, by_python, by_url, by_form, by_json))
    decisions = [one.get("decision") for one in first[4:]]
    assert decisions == ["match", "review", "no_match", "match", "no_match"]
    assert others == [first] * 4


def test_every_route_takes_its_role_and_none_is_unknown(server):
    with http_client(server.url) as nobody, http_client(server.url, "idsieve_guess") as guesser:
        paths = nobody.get("/openapi.json").json()["paths"]
        served = {(method.upper(), path) for path, methods in paths.items() for method in methods}
        known = {
            (method, re.sub("^G", "/v1/galleries/{gallery}", path)): role
            for role, listed in LOWEST_ROLE.items()
            for method, path in map(str.split, listed.split(","))
        }
        assert served == set(known)
        elsewhere = new_token(server.node, "elsewhere", "admin", "another")
        for (method, template), lowest in known.items():
            path = template.format(gallery="absent", id="0", number=1, place=0)
            for outsider in (nobody, guesser):
                refused = outsider.request(method, path)
                assert (refused.status_code, refused.json()["code"]) == (401, "not_signed_in")
                assert refused.headers["Content-Type"] == "application/problem+json"
            for role in ROLES:
                status = getattr(server, role).request(method, path).status_code
                too_low = ROLES.index(role) < ROLES.index(lowest)
                assert status == 403 if too_low else status in (200, 404, 422), (role, path)
            if "{gallery}" in template or (lowest, method) == ("admin", "GET"):
                headers = {"Authorization": f"Bearer {elsewhere}"}
                assert nobody.request(method, path, headers=headers).status_code == 403, path


def test_the_desks_cookie_works_only_with_its_csrf_token(server):
    with Service(server.node.settings) as service:
        service.accounts(Caller.local()).add_user("desk", Role.REVIEWER, "a long phrase")
        session = service.door().sign_in("desk", "a long phrase", "here")
    with http_client(server.url, cookies={limits.COOKIE: session}) as browser:
        assert browser.get("/v1/me").json()["name"] == "desk"
        assert browser.post(f"{G}/subjects/find").json()["code"] == "bad_csrf"
        headers = {limits.CSRF_HEADER: limits.csrf_token(session)}
        found = browser.post(f"{G}/subjects/find", json={"text": "kestrel 2"}, headers=headers)
    assert found.json()[0]["subject"] == name(2) and found.headers["Cache-Control"] == "no-store"


def test_a_key_makes_a_retry_the_same_job_and_a_clerk_sees_only_their_own(server, people):
    def search(client, person=1, **headers):
        headers |= {"Idempotency-Key": "visit 1"}
        return client.post(f"{G}/search", files=palm(people, person, 3), headers=headers)

    with ThreadPoolExecutor(4) as pool:
        first, *again = (one.json() for one in pool.map(search, [server.clerk] * 4))
    assert again == [first] * 3 and first["decision"] == "match"
    assert search(server.clerk, 2).json()["code"] == "key_reused"
    other = search(server.reviewer, Prefer="respond-async")
    assert other.status_code == 202 and other.json()["job"] != first["job"]
    job = other.headers["Location"]
    done = wait_for(lambda: server.reviewer.get(job).json()["result"])
    assert done["candidates"][0]["fields"]["name"] == "Kestrel 1"
    assert [one.get(job).status_code for one in (server.clerk, server.admin)] == [404, 200]
    assert {one["actor"] for one in server.clerk.get("/v1/jobs").json()} == {"clerk"}


def test_a_case_goes_from_the_counter_to_a_verdict_an_export_and_an_erasure(server, people):
    g, odd = "/v1/galleries/cases", "a/b ?#<i>\u00e9"
    for id, impression in ("first", 0), (odd, 1):
        data = {"subject": id, "fields": ["Name=Kestrel 9", "site=east"]}
        done = server.clerk.post(f"{g}/enroll", data=data, files=palm(people, 9, impression)).json()
    data = {"case": "true", "where": "site=east"}
    case = server.clerk.post(f"{g}/search", data=data, files=palm(people, 9, 2)).json()["case"]
    assert len(server.reviewer.get(f"{g}/cases").json()) == 2
    assert Image.open(io.BytesIO(server.reviewer.get(f"{g}/cases/{case}/probe/0").content)).width
    decide, verdict = f"{g}/cases/{done['duplicates'][0]['case']}/decide", {"verdict": "same"}
    assert (
        server.reviewer.post(decide, json=verdict | {"subject": odd}).json()["state"] == "settled"
    )
    assert server.admin.post(decide, json=verdict).status_code == 409
    archive = server.admin.post(f"{g}/export", json={"subject": odd}).content
    assert b"Kestrel 9" in zipfile.ZipFile(io.BytesIO(archive)).read("subject.json")
    log = {(one["actor"], one["action"]) for one in server.admin.get(f"{g}/audit").json()}
    assert log >= {("clerk", "review"), ("reviewer", "picture"), ("reviewer", "verdict: same")}
    lost = server.admin.post(f"{g}/delete", data={"subject": odd, "sample": "null"})
    typed = {"content": "text=#<i>\u00e9", "headers": {"Content-Type": URL_ENCODED}}
    assert lost.status_code == 422 and server.admin.post(f"{g}/subjects/find", **typed).json()
    receipt = server.admin.post(f"{g}/delete", data={"subject": odd}).json()
    assert (receipt["samples"], receipt["copies"][0]["by"]) == (2, "admin")
    assert server.admin.delete(g).status_code == 200


@pytest.mark.parametrize(
    ("given", "status", "code"),
    [
        ({"files": {"palm": b"not an image"}}, 422, None),
        ({"files": {"palm:upper": b"x"}}, 422, "bad_sample"),
        ({"files": {"plam": b"x"}}, 422, "no_matcher"),
        ({"json": {"subject": "a", "plam": "eA=="}}, 422, "bad_request"),
        ({"json": {"subject": "a", "palm": "\u00e9"}}, 422, "bad_request"),
        ({"json": {"subject": "a"}}, 422, "no_samples"),
        ({"json": [1]}, 422, "bad_request"),
        ({"files": {"palm": b"x"}, "params": {"duplicates": "refuse"}}, 422, "bad_request"),
        ({"content": b"{", "headers": {"Content-Type": "application/json"}}, 400, "malformed"),
        ({"content": b"x", "headers": {"Content-Type": "multipart/form-data"}}, 400, "malformed"),
        ({"content": b"x", "headers": {"Content-Type": "image/png"}}, 415, "wrong_type"),
    ],
)
def test_what_cannot_be_used_is_a_problem_with_a_code(server, given, status, code):
    data = {"data": {"subject": "a"}} if "files" in given else {}
    answer = server.clerk.post(f"{G}/enroll", **given, **data)
    assert answer.status_code == answer.json()["status"] == status
    assert answer.json()["code"] == (code or answer.json()["rejected"][0]["code"])


def test_bare_pixels_take_a_width_and_a_large_file_is_read(server, people):
    with Image.open(people.file(2, 1)) as image:
        files, data = {"palm": image.tobytes()}, {"width": image.width}
    found = server.clerk.post(f"{G}/search", files=files, data=data).json()
    assert found["candidates"][0]["subject"] == name(2)
    padded = people.file(2, 1).read_bytes() + bytes(5 * 10**6)
    assert server.clerk.post(f"{G}/search", files={"palm": padded}).json()["decision"] == "match"


def test_an_upload_is_never_spooled_to_a_file(monkeypatch):
    monkeypatch.setattr(tempfile, "TemporaryFile", None)
    sent = httpx2.Request("POST", "http://here", files={"palm": bytes(5 * 10**6)})
    headers = [(name.lower(), value) for name, value in sent.headers.raw]
    form = anyio.run(read_form, Request({"type": "http", "headers": headers}), sent.read())
    assert len(form.uploads[0].data) == 5 * 10**6


def begin_request(server, length):
    address = urlsplit(server.url)
    line = socket.create_connection((address.hostname, address.port))
    head = f"Authorization: Bearer {server.tokens['clerk']}\r\nContent-Length: {length}"
    line.sendall(f"POST {G}/search HTTP/1.1\r\nHost: here\r\n{head}\r\n\r\n".encode())
    return closing(line)


def test_size_and_waiting_requests_have_limits(server):
    with begin_request(server, limits.MAX_BODY + 1) as line:
        assert line.recv(100).startswith(b"HTTP/1.1 413")
    unannounced = iter([bytes(600_000)] * 2)
    assert server.admin.post(f"{G}/delete", content=unannounced).status_code == 413
    with ExitStack() as waiting:
        for _ in range(limits.MAX_WAITING + 2):
            waiting.enter_context(begin_request(server, 10))
        wait_for(lambda: server.clerk.get("/v1/me").status_code == 429)
    wait_for(lambda: server.clerk.get("/v1/me").status_code == 200)


def test_the_python_client_takes_a_url(server, people, tmp_path):
    with Client(server.url, "remote", token=server.tokens["admin"], timeout=200) as client:
        listing = people.listing([20, 21], (0, 1))
        listing.entries.append(Entry("lost", tmp_path / "missing.png", "palm"))
        done = client.run(Enroll(), listing)
        assert (done.subjects, done.samples, done.rejected[0].subject) == (2, 4, "lost")
        probes = Listing([people.entry(21, 2), Entry("bad", "b", "palm", data=b"x")], [])
        searched = client.run(Search(), probes)
        assert (searched.found[0].probe, searched.refused[0].probe) == (name(21), "bad")
        job = client.detach(Search(), people.listing([20], [2]))
        assert client.wait(job).found[0].decision == "match" and client.jobs(1)[0].id == job
        assert client.run(Delete(name(20))).samples == 2 and client.status().subjects == 1
        for call in (lambda: client.run(Train()), lambda: client.verify("x", palm=people.file(1))):
            with pytest.raises(USER_ERRORS):
                call()
    with Client(server.url, token=server.tokens["clerk"]) as clerk, pytest.raises(ForbiddenError):
        clerk.status()


def test_seeded_fuzzing_finds_no_500_and_no_reply_outside_the_description(server, people):
    with server.node.client("fuzzed") as client:
        for id in ("0", "1"):
            client.enroll(id, palm=people.file(30, int(id)), fields={"0": "0"})
    settings = server.node.folder / "schemathesis.toml"
    settings.write_text('[parameters]\n"path.gallery" = "fuzzed"\n')
    checks = "not_a_server_error,status_code_conformance,content_type_conformance"
    command = [sys.executable, "-m", "schemathesis.cli", "--config-file", settings, "run"]
    command += [f"{server.url}/openapi.json", "--seed", "1", "--max-examples", "12"]
    command += ["--phases", "fuzzing", "--checks", f"{checks},response_schema_conformance"]
    command += ["--header", f"Authorization: Bearer {server.tokens['admin']}", "--no-shrink"]
    command += ["--suppress-health-check", "all", "--generation-database", "none"]
    for which in ("--exclude-method", "--include-method"):
        words = [*command, which, "DELETE"]
        run = subprocess.run(words, cwd=server.node.folder, capture_output=True, text=True)
        assert run.returncode == 0, run.stdout + run.stderr


def test_beyond_loopback_it_takes_tls_or_a_named_proxy(node):
    for words in (["--host", "0.0.0.0"], ["--host", "0.0.0.0", "--proxy", "0.0.0.0/0"]):
        assert "proxy" in node.run("serve", *words, status=2).stderr
    assert not node.store.exists()
    files = ["-keyout", node.folder / "key.pem", "-out", node.folder / "cert.pem"]
    names = ["-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1"]
    make = ["openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", *files, *names]
    subprocess.run(make, check=True, capture_output=True)
    token, trust = new_token(node, "t", "clerk"), ssl.create_default_context(cafile=files[3])
    trust.verify_flags &= ~ssl.VERIFY_X509_STRICT
    with (
        serving(node, "--tls-cert", files[3], "--tls-key", files[1], "--rate", 2) as url,
        http_client(url, token, verify=trust) as client,
    ):
        answers = [client.get("/v1/me") for _ in range(3)]
    assert url.startswith("https://") and [one.status_code for one in answers] == [200, 200, 429]
    assert 0 < int(answers[2].headers["Retry-After"]) <= 60


def test_up_serves_beside_the_workers_and_replaces_a_killed_server(node, people):
    port, token = free_port(), new_token(node, "t", "clerk")
    with node.up("--http", port) as up, Client(f"http://127.0.0.1:{port}", token=token) as client:
        wait_for(lambda: "Ready" in node.log.read_text())
        client.enroll("A", palm=people.file(1))
        (web,) = (one for one in up.children() if "idsieve.web.server" in one.cmdline())
        web.kill()
        with http_client(f"http://127.0.0.1:{port}") as probe:
            wait_for(lambda: _answers(probe))
        assert client.search(palm=people.file(1, 1)).decision == "match"


def _answers(client):
    try:
        return client.get("/openapi.json").is_success
    except httpx2.TransportError:
        return False
