"""A real `idsieve serve`, and clients of it."""

import json
from collections.abc import Iterator
from contextlib import contextmanager

import httpx2

from idsieve.workers.callers import Caller, Role
from idsieve.workers.service import Service
from tests.support.deployment import Node, wait_for

PASSWORD = "a long pass phrase"


@contextmanager
def serving(node: Node, *words: object) -> Iterator[str]:
    """The server's URL, while it runs."""
    seen = len(_urls(node))
    with node.process("serve", "--port", 0, "--json", *words) as process:
        wait_for(lambda: process.poll() is not None or len(_urls(node)) > seen)
        if process.poll() is not None:
            raise AssertionError(node.log.read_text())
        yield _urls(node)[-1]


def _urls(node: Node) -> list[str]:
    lines = node.log.read_text().splitlines(keepends=True) if node.log.exists() else []
    return [json.loads(one)["url"] for one in lines if one.startswith('{"ready"') and "\n" in one]


def new_token(node: Node, name: str, role: str, *galleries: str) -> str:
    with Service(node.settings) as service:
        accounts = service.accounts(Caller.local(), create=True)
        return accounts.create_token(name, Role(role), galleries)


def new_session(node: Node, name: str, role: str, *galleries: str) -> str:
    with Service(node.settings) as service:
        service.accounts(Caller.local(), create=True).add_user(
            name, Role(role), PASSWORD, galleries
        )
        return service.door().sign_in(name, PASSWORD, "here")


def http_client(url: str, token: str | None = None, **options: object) -> httpx2.Client:
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    return httpx2.Client(base_url=url, headers=headers, timeout=300, trust_env=False, **options)
