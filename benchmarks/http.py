"""What HTTP adds to a search, many clients at once, and looking things up among a million."""

import json
import multiprocessing
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import closing
from functools import partial
from http.client import HTTPConnection
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import httpx2

from idsieve.biometrics.kernels.threads import CORES
from tests.support.deployment import Node, free_port, wait_for
from tests.support.serving import new_token, serving

from .enrollment import extract
from .galleries import PAGE, face_and_finger_gallery, planted
from .named_register import SUBJECTS, fields_of, named_register
from .results import Result, median_seconds

SIZE = 1000
CLIENTS, SEARCHES = 50, 400
GALLERY = "/v1/galleries/default"


class Line:
    """One connection of a bare client, which leaves the cores to the server."""

    def __init__(self, url: str, token: str) -> None:
        self._connection, self._token = HTTPConnection(urlsplit(url).netloc, timeout=300), token

    def ask(self, request: httpx2.Request) -> Any:
        headers = {**request.headers, "Authorization": f"Bearer {self._token}"}
        path = request.url.raw_path.decode()
        self._connection.request(request.method, path, request.read(), headers)
        response = self._connection.getresponse()
        answer = json.loads(response.read())
        assert response.status == 200 or "error" in answer, answer  # a refused sample is an answer
        return answer

    def close(self) -> None:
        self._connection.close()


def _request(method: str, path: str, **given: Any) -> httpx2.Request:
    return httpx2.Request(method, f"http://server{GALLERY}/{path}", **given)


def run() -> Iterator[Result]:
    with face_and_finger_gallery(SIZE) as node:
        token, port = new_token(node, "benchmark", "admin"), free_port()
        with serving(node) as url:
            yield from _searches(node, url, token, "serve")
        with node.up("--http", port):
            wait_for(lambda: "Ready" in node.log.read_text())
            yield from _searches(node, f"http://127.0.0.1:{port}", token, "up")
    with named_register() as node:
        token = new_token(node, "benchmark", "admin")
        with serving(node) as url, closing(Line(url, token)) as line:
            yield from _lookups(line)


def _searches(node: Node, url: str, token: str, how: str) -> Iterator[Result]:
    """Enrolled people's real samples. HTTP and Python take turns, with the same file."""
    for modality in ("face", "finger"):
        paths = [path for person in planted() for path in person.files[modality][1:]][:SEARCHES]
        data = paths[0].read_bytes()
        request = _request("POST", "search", files={modality: data})
        with node.client() as client, closing(Line(url, token)) as line:
            ours, python = median_seconds(
                partial(line.ask, request), partial(client.search, **{modality: data}), rounds=100
            )
        note = f"target; Python takes {1000 * python:.1f} ms"
        yield Result(f"http-adds-{how}-{modality}", 1000 * (ours - python), 5, "ms", note)
        rates = _rate_of_clients(url, token, modality, paths), _bare_rate(modality, paths)
        note = "bare extraction; target 0.9"
        yield Result(f"http-50-{how}-{modality}", *rates, "a second", note, lower_is_better=False)


def _rate_of_clients(url: str, token: str, modality: str, paths: list[Path]) -> float:
    requests = [_request("POST", "search", files={modality: path.read_bytes()}) for path in paths]

    def client(number: int) -> None:
        with closing(Line(url, token)) as line:
            for request in requests[number::CLIENTS]:
                line.ask(request)

    with ThreadPoolExecutor(CLIENTS) as pool:
        start = time.perf_counter()
        list(pool.map(client, range(CLIENTS)))
        return len(paths) / (time.perf_counter() - start)


def _bare_rate(modality: str, paths: list[Path]) -> float:
    with ProcessPoolExecutor(CORES, multiprocessing.get_context("spawn")) as pool:
        list(pool.map(partial(extract, modality), paths[:48]))
        start = time.perf_counter()
        list(pool.map(partial(extract, modality), paths, chunksize=8))
        return len(paths) / (time.perf_counter() - start)


def _lookups(line: Line) -> Iterator[Result]:
    name = fields_of(range(SUBJECTS - PAGE, SUBJECTS))[SUBJECTS - 1]["name"]
    requests = {
        "case-list": _request("GET", "cases"),
        "case-list-last-page": _request("GET", "cases", params={"skip": 9900}),
        "find-name": _request("POST", "subjects/find", json={"text": name}),
        "find-nobody": _request("POST", "subjects/find", json={"text": "qx"}),
        "find-many": _request("POST", "subjects/find", json={"text": name[:4]}),
    }
    assert line.ask(requests["find-name"])[0]["fields"]["name"] == name
    line.ask(_request("POST", "search", files={"face": planted()[0].files["face"][0].read_bytes()}))
    for what, request in requests.items():
        (seconds,) = median_seconds(partial(line.ask, request))
        yield Result(f"{what}-1m", 1000 * seconds, 100, "ms", "target")
