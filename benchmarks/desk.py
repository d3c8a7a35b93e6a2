"""How long each of the desk's pages takes, among a million subjects and 10,000 open cases."""

import re
import secrets
from collections.abc import Iterator
from functools import partial
from itertools import count
from typing import Any

import httpx2

from idsieve.biometrics.formats.images import encode_image
from idsieve.biometrics.matchers.finger.synthetic_images import finger_image
from idsieve.biometrics.modalities import FINGER
from idsieve.web.site import COOKIE, CSRF_HEADER, csrf_token
from tests.support.serving import http_client, new_session, serving

from .galleries import planted
from .named_register import named_register
from .results import Result, median_seconds

TARGET_MS = 200
# Its subjects have pictures, which the large gallery's lack. Their pages' cost is the pictures'.
PICTURED = "pictured"


def run() -> Iterator[Result]:
    with named_register() as node, serving(node) as url:
        yield from pages(url, new_session(node, "desk benchmark", "admin"))


def pages(url: str, session: str) -> Iterator[Result]:
    """From the request to the last byte, for an admin. It adds a gallery, and settles cases."""
    with http_client(url, cookies={COOKIE: session}) as client:
        client.headers[CSRF_HEADER] = csrf_token(session)
        get, post = partial(_ask, client, "GET"), partial(_ask, client, "POST")
        face = {"face": planted()[0].files["face"][0].read_bytes()}
        finger = {"finger": encode_image(finger_image(0, 0), "PNG")}
        post("/v1/galleries/default/search", files=face)  # which waits until the gallery is loaded
        cases = [one["case"] for one in get("/v1/galleries/default/cases").json()]
        person = re.findall(r'href="(/people/\d+)', get("/people").text)[0]
        name = re.findall(r"<h1><bdi>(.*?)<", get(person).text)[0]
        pictured, turns = _pictured_case(client), count(1)

        def verdict() -> None:
            post(f"/cases/{cases[next(turns)]}/decide", data={"verdict": "different"})

        def identify() -> None:
            reply = post("/counter/identify", files=face, data={"key": secrets.token_hex()})
            assert "outcome" in reply.text, reply.text

        calls = {
            "counter": partial(get, "/"),
            "check-face": partial(post, "/counter/check", files=face),
            "check-finger": partial(post, "/counter/check", files=finger),
            "identify-face": identify,
            "cases": partial(get, "/cases"),
            "cases-last-page": partial(get, "/cases?skip=9975&show=free"),
            "cases-none-of-a-kind": partial(get, "/cases?kind=held"),
            "case": partial(get, f"/cases/{cases[0]}"),
            "case-ten-fingers": partial(get, f"/cases/{pictured}?g={PICTURED}"),
            "verdict-and-next-case": verdict,
            "people": partial(get, "/people"),
            "find-name": partial(post, "/people/find", data={"text": name}),
            "find-nobody": partial(post, "/people/find", data={"text": "qx"}),
            "person": partial(get, person),
            "person-ten-fingers": partial(get, f"/people/0?g={PICTURED}"),
            "add-sample": partial(get, f"{person}/samples"),
            "overview": partial(get, "/admin"),
            **{
                page: partial(get, f"/admin/{page}")
                for page in ("import", "workers", "accounts", "audit")
            },
            **{page: partial(get, f"/{page}") for page in ("account", "sign-in")},
        }
        for what, call in calls.items():
            yield Result(
                f"desk-{what}-1m", 1000 * median_seconds(call)[0], TARGET_MS, "ms", "target"
            )


def _ask(client: httpx2.Client, method: str, path: str, **given: Any) -> httpx2.Response:
    reply = client.request(method, path, follow_redirects=True, **given)
    assert reply.status_code == 200 and not reply.url.query.startswith(b"next"), path
    return reply


def _pictured_case(client: httpx2.Client) -> int:
    """One person under two ids, with a real face and ten generated fingers each."""
    for impression in (0, 1):
        files = {"face": planted()[0].files["face"][impression].read_bytes()}
        for number, position in enumerate(FINGER.positions):
            files[f"finger:{position}"] = encode_image(finger_image(number, impression), "PNG")
        path, form = f"/v1/galleries/{PICTURED}/enroll", {"subject": str(impression)}
        enrolled = _ask(client, "POST", path, data=form, files=files).json()
    return enrolled["duplicates"][0]["case"]
